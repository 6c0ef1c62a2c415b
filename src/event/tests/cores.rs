use std::collections::BTreeSet;

use super::{Root, intel};
use crate::event::{EventKind, PmuKind};

const C908_CPUINFO: &str =
    "processor\t: 0\nmvendorid\t: 0x5b7\nmarchid\t\t: 0x8000000009140d00\nmimpid\t\t: 0x50000\n\n";

fn hybrid() -> Root {
    let slots = [
        ("cpus", "0-3"),
        ("events/slots", "event=0,umask=4"),
        ("events/topdown-retiring", "event=0,umask=0x80"),
    ];
    let atom = [("cpus", "4-7"), ("events/topdown-retiring", "event=0xc2")];
    Root::new()
        .intel_core("cpu_core", "4")
        .pmu("cpu_core", &slots)
        .intel_core("cpu_atom", "10")
        .pmu("cpu_atom", &atom)
}

fn sbi() -> Root {
    Root::new().pmu(
        "cpu",
        &[("type", "4"), ("format/event", "config:0-47"), ("format/firmware", "config:63")],
    )
}

fn thead() -> Root {
    Root::new().pmu("thead_xt_pmu", &[("type", "4")])
}

fn k230_kernels() -> [Root; 2] {
    [
        sbi().file("proc/cpuinfo", C908_CPUINFO),
        thead().file("proc/device-tree/compatible", "kendryte,k230\0"),
    ]
}

#[test]
fn generic_names_resolve_without_a_pmu() {
    let root = Root::new();
    let cache = &root.encodings("LLC-load-misses")[0];
    assert_eq!(
        (&*cache.pmu, cache.kind, cache.type_id, cache.config[0]),
        ("cpu", PmuKind::Core, 3, 0x10002)
    );
    assert_eq!(root.encodings("faults")[0].kind, PmuKind::Software);
    assert!(!root.machine().has_core_pmu() && intel().machine().has_core_pmu());
    assert!(root.machine().list().unwrap().iter().all(|listed| listed.kind != EventKind::Hardware));
}

#[test]
fn a_hybrid_counts_on_each_core_type() {
    let root = hybrid();
    assert_eq!(root.codes("instructions"), [(0, 4 << 32 | 1), (0, 10 << 32 | 1)]);
    assert_eq!(root.codes("r1a"), [(4, 0x1a), (10, 0x1a)]);
    assert_eq!(root.codes("cpu_atom/L1-dcache-loads/"), [(3, 10 << 32)]);
    let raw: Vec<_> = root.encodings("instructions").iter().map(|e| e.raw_equivalent).collect();
    assert_eq!(raw, [Some((4, 0xc0)), Some((10, 0xc0))]);
    root.assert_refused("cpu/event=1/", "cpu_core, cpu_atom");
}

#[test]
fn a_broken_core_type_is_not_left_out_of_a_sum() {
    let root = hybrid().pmu("cpu_atom", &[("type", "ten")]);
    root.assert_refused("cycles", "`ten` is not a PMU type");
    assert_eq!(root.codes("slots"), [(4, 0x400)]);
    assert_eq!(root.codes("cpu_core/instructions/"), [(4, 0xc0)]);
}

#[test]
fn intel_metrics_are_led_by_slots() {
    let root = hybrid();
    let [big, small] = &root.encodings("topdown-retiring")[..] else { panic!() };
    let slots = root.encodings("slots").remove(0);
    assert!(big.page_misleads && slots.page_misleads && !small.page_misleads);
    assert_eq!((&slots.leader, &small.leader), (&None, &None));
    assert_eq!(big.leader.as_deref(), Some(&slots));
    assert_eq!(root.encodings("r8000")[0], *big);
}

#[test]
fn firmware_events_have_no_register() {
    let misleads = |root: Root, text| root.encodings(text)[0].page_misleads;
    assert!(misleads(sbi(), "r8000000000000005") && misleads(sbi(), "cpu/event=5,firmware/"));
    assert!(!misleads(sbi(), "r5") && !misleads(intel(), "r8000000000000005"));
}

#[test]
fn the_c908_has_its_names_on_both_drivers() {
    for root in k230_kernels() {
        let machine = root.machine();
        let list =
            machine.list().unwrap().into_iter().filter(|listed| listed.kind == EventKind::Vendor);
        let codes: BTreeSet<_> = list.flat_map(|listed| root.codes(&listed.name)).collect();
        assert_eq!(codes.len(), 165);
        assert!(codes.iter().all(|&(type_id, code)| type_id == 4 && (1..=0xb4).contains(&code)));
        assert_eq!(root.codes("USER_CYCLES"), [(4, 0x2d)]);
        assert_eq!(root.codes("branch"), [(4, 0x36)]);
    }
    sbi().assert_refused("user_cycles", "unknown event");
}

#[test]
fn generic_names_get_the_c908s_own_codes() {
    for root in k230_kernels() {
        for (name, code) in [
            ("cache-misses", 0xa6),
            ("branches", 0x36),
            ("branch-misses", 0x38),
            ("dTLB-load-misses", 0xa4),
            ("0:2", 0xa5),
        ] {
            assert_eq!(root.codes(name), [(4, code)], "{name}");
        }
        assert_eq!(root.codes("cycles"), [(0, 0)]);
        assert!(root.encodings("cycles")[0].ignores_scope);
        root.assert_refused("ref-cycles", "no such generic event");
    }
    assert!(!sbi().encodings("cycles")[0].ignores_scope);
}

#[test]
fn nothing_resolves_that_corrupts_theads_driver() {
    let root = thead();
    for text in ["branches", "0:3", "thead_xt_pmu/cache-misses/", "r0", "4:0", "thead_xt_pmu//"] {
        root.assert_refused(text, "corrupt");
    }
    root.assert_refused("0:0x400000003", "type 0");
    assert_eq!(root.codes("instructions"), [(0, 1)]);
}

#[test]
fn cpus_are_identified() {
    let x86 = "processor\t: 0\nvendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 17\nmodel name\t: X\nstepping\t: 1\n\n";
    assert_eq!(
        intel().file("proc/cpuinfo", x86).machine().cpu().unwrap().to_string(),
        "AuthenticAMD-25-11-1"
    );

    let midr = |cpu| format!("sys/devices/system/cpu/cpu{cpu}/regs/identification/midr_el1");
    let root = Root::new()
        .pmu("armv8_pmuv3_0", &[("type", "8"), ("cpus", "0-3")])
        .pmu("armv8_pmuv3_1", &[("type", "9"), ("cpus", "4-7"), ("caps/slots", "0x00000008")])
        .file(&midr(0), "0x00000000412fd050\n")
        .file(&midr(4), "0x00000000414fd0b0\n");
    let machine = root.machine();
    let cores = machine.core_pmus().unwrap();
    let ids: Vec<_> = cores.iter().map(|pmu| machine.cpu_of(pmu).unwrap().to_string()).collect();
    assert_eq!(ids, ["0x00000000412fd050", "0x00000000414fd0b0"]);
    assert_eq!(cores[1].numeric_capability("slots"), Some(8));
}
