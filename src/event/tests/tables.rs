use super::{Root, intel};

const MAPFILE: &str = "Family-model,Version,Filename,EventType\nGenuineIntel-6-55-[5-9A-F],v1,new,core\nGenuineIntel-6-(4E|55),v1,old,core\n";
const EVENTS: &str = r#"[
    {"EventName": "L2.MISS", "EventCode": "0x24", "UMask": "0x3f", "BriefDescription": "Misses"},
    {"EventName": "LINES.S", "EventCode": "0x24", "UMask": 2},
    {"EventName": "OCR.READ.ANY", "EventCode": "0xB7, 0xBB", "UMask": "1", "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x10001"},
    {"EventName": "INST_RETIRED.ANY", "UMask": "0x1"},
    {"EventName": "BAD", "EventCode": "zero"},
    {"EventName": "UNC_C_READS", "EventCode": "3", "Unit": "CBO", "PerPkg": "1", "ScaleUnit": "6.4E1Bytes"}
]"#;

fn with_stepping(stepping: u32) -> Root {
    let cpuinfo =
        format!("vendor_id: GenuineIntel\ncpu family: 6\nmodel: 85\nstepping: {stepping}\n");
    intel()
        .file("proc/cpuinfo", cpuinfo)
        .file("tables/x86/mapfile.csv", MAPFILE)
        .file("tables/x86/old/a.json", EVENTS)
}

#[test]
fn vendor_names_in_perfs_and_libpfms_spelling() {
    let root = with_stepping(4);
    for text in ["L2.MISS", "l2.miss:u", "L2:MISS:u=1", "cpu/l2.miss/"] {
        assert_eq!(root.codes(text), [(4, 0x3f24)], "{text}");
    }
    assert_eq!(root.codes("LINES:S"), [(4, 0x224)]);
    assert_eq!(root.codes("L2:MISS:c=2:i=1"), root.codes("l2.miss/cmask=2,inv/"));
    assert_eq!(root.codes("inst_retired.any"), [(4, 0xc0)]);
    assert_eq!(root.encodings("OCR:READ:ANY")[0].config, [0x1b7, 0x10001, 0, 0]);
    root.assert_refused("L2:MISSS", "did you mean `l2.miss`");
    root.assert_refused("bad", "EventCode `zero` is not a number");
}

#[test]
fn uncore_names_open_on_their_units_boxes() {
    let root = with_stepping(4)
        .uncore_box("uncore_cbox_0", "20")
        .uncore_box("uncore_cbox_1", "21")
        .uncore_box("uncore_ha", "22");
    with_stepping(4).assert_refused("UNC_C_READS", "for the unit `CBO`");
    assert_eq!(root.codes("UNC_C_READS"), [(20, 3), (21, 3)]);
    let first = &root.encodings("UNC_C_READS")[0];
    assert_eq!(
        (first.scale, first.unit.as_deref(), first.per_package),
        (64.0, Some("Bytes"), true)
    );
}

#[test]
fn the_stepping_chooses_the_table() {
    let root = with_stepping(7).file("tables/x86/new/a.json", EVENTS.replace("0x3f", "0x1f"));
    assert_eq!(root.codes("l2.miss"), [(4, 0x1f24)]);
    root.file("tables/x86/mapfile.csv", "")
        .assert_refused("l2.miss", "no table for the CPU GenuineIntel-6-55-7");
    intel().assert_refused("l2.miss", "PMCOUNT_EVENT_TABLES");
}

#[test]
fn each_arm_core_type_has_its_own_table_and_devices_theirs() {
    let midr = |cpu| format!("sys/devices/system/cpu/cpu{cpu}/regs/identification/midr_el1");
    let event = ("format/event", "config:0-15");
    let root = Root::new()
        .pmu("little", &[("type", "8"), ("cpus", "0"), event])
        .pmu("big", &[("type", "9"), ("cpus", "1"), event])
        .uncore_box("hisi_sccl3_ddrc1", "20")
        .uncore_box("imx8_ddr0", "21")
        .pmu("imx8_ddr0", &[("identifier", "i.MX8MM")])
        .file(&midr(0), "0x412fd050")
        .file(&midr(1), "0x414fd0b1")
        .file("tables/arm64/mapfile.csv", "# Arm\n0x410fd050,v1,arm/a55,core\n0x410fd0b0,v1,arm/a76,core\n")
        .file("tables/arm64/common.json", r#"[{"EventName": "LD", "EventCode": "0x06"}]"#)
        .file("tables/arm64/arm/a55/a.json", r#"[{"ArchStdEvent": "LD"}, {"EventName": "flux", "ConfigCode": "7", "Unit": "hisi_sccl,ddrc"}]"#)
        .file("tables/arm64/arm/a76/a.json", r#"[{"EventName": "ld", "EventCode": "0x70"}]"#)
        .file(
            "tables/arm64/nxp/imx8/sys/ddr.json",
            r#"[{"EventName": "rd", "EventCode": "1", "Unit": "imx8_ddr", "Compat": "i.MX8MP"},
                {"EventName": "rd", "EventCode": "2", "Unit": "imx8_ddr", "Compat": "i.MX8MM"}]"#,
        );
    assert_eq!(root.codes("ld"), [(8, 6), (9, 0x70)]);
    assert_eq!(root.codes("flux"), [(20, 7)]);
    assert_eq!(root.codes("rd"), [(21, 2)]);
}

#[test]
fn files_saved_on_windows_read_the_same() {
    let utf16: Vec<u8> =
        format!("\u{feff}{EVENTS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mapfile = format!("\u{feff}{}", MAPFILE.replace('\n', "\r\n").replace(',', " , "));
    let root = with_stepping(4)
        .file("tables/x86/old/a.json", utf16)
        .file("tables/x86/mapfile.csv", mapfile);
    assert_eq!(root.codes("l2.miss"), [(4, 0x3f24)]);
}

#[test]
fn a_bad_table_is_named_and_spoils_no_other_kind_of_event() {
    for (file, content, cause) in [
        ("old/a.json", "[".repeat(100_000), "a.json: invalid type: sequence"),
        (
            "old/a.json",
            format!(r#"[{{"Note": {}"#, "[".repeat(100_000)),
            "do not nest at line 1 column 11",
        ),
        ("old/a.json", " ".repeat((16 << 20) + 1), "limit of 16384 KiB"),
        ("mapfile.csv", MAPFILE.replace(',', ";"), "mapfile.csv:1: expected"),
        ("mapfile.csv", MAPFILE.replace("old", "gone"), "missing"),
    ] {
        let root = with_stepping(4).file(&format!("tables/x86/{file}"), content);
        root.assert_refused("l2.miss", cause);
        assert_eq!(root.codes("mem-loads"), [(4, 0x1cd)]);
        assert_eq!(root.codes("cpu/r1a/"), [(4, 0x1a)]);
    }
}
