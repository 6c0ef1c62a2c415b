use super::intel;
use crate::event::PmuKind;

#[test]
fn a_unit_is_its_numbered_boxes() {
    let root = intel()
        .uncore_box("uncore_imc_10", "30")
        .uncore_box("uncore_imc_1", "21")
        .uncore_box("uncore_imc_2", "22")
        .uncore_box("uncore_imc_free_running_0", "40")
        .uncore_box("amd_df", "50");
    for text in ["uncore_imc/ticks/", "IMC/ticks/", "uncore_imc_[0-9]*/ticks/"] {
        assert_eq!(root.codes(text), [(21, 1), (22, 1), (30, 1)], "{text}");
    }
    assert_eq!(root.codes("imc_1/ticks/"), [(21, 1)]);
    assert_eq!(root.encodings("ticks").len(), 5);
    assert_eq!(root.encodings("amd_df/ticks/")[0].kind, PmuKind::Uncore);
    root.assert_refused("amd/ticks/", "unknown PMU");
}

#[test]
fn side_files_describe_an_event_and_are_none_themselves() {
    let sides = [
        ("events/ticks.scale", "0.5"),
        ("events/ticks.unit", "MiB"),
        ("events/ticks.per-pkg", "1"),
        ("events/ticks.snapshot", "1"),
    ];
    let root = intel().uncore_box("a", "20").pmu("a", &sides).uncore_box("b", "21");
    let event = root.machine().resolve("a/ticks/").unwrap();
    assert_eq!((event.scale(), event.unit()), (0.5, Some("MiB")));
    assert!(event.encodings[0].per_package && event.encodings[0].snapshot);
    root.assert_refused("a/ticks.scale/", "ticks.scale");
    root.assert_refused("ticks", "different ways");
}

#[test]
fn a_core_event_hides_a_boxs_event_of_that_name() {
    let root = intel().uncore_box("dsu_0", "20").pmu("cpu", &[("events/ticks", "event=2")]);
    assert_eq!(root.codes("ticks"), [(4, 2)]);
}

#[test]
fn a_broken_directory_spoils_only_what_needs_it() {
    for (file, text) in [
        ("type", "-1"),
        ("cpumask", "all"),
        ("format/event", "config:64"),
        ("events/ticks", ""),
        ("events/ticks.scale", "NaN"),
    ] {
        let root = intel()
            .uncore_box("box_0", "20")
            .uncore_box("box_1", "21")
            .pmu("box_1", &[(file, text)]);
        assert_eq!(root.codes("box_0/ticks/"), [(20, 1)]);
        assert_eq!(root.codes("mem-loads"), [(4, 0x1cd)]);
        root.assert_refused("box/ticks/", "box_1");
        assert!(root.machine().list().unwrap().iter().any(|listed| listed.name == "box/ticks/"));
    }
}

#[test]
fn an_offline_box_is_left_out() {
    let root = intel()
        .uncore_box("box_0", "20")
        .uncore_box("box_1", "21")
        .pmu("box_0", &[("cpumask", "")]);
    assert_eq!(root.codes("box/ticks/"), [(21, 1)]);
    root.assert_refused("box_0/ticks/", "no CPU online");
}
