use super::{Root, intel};
use crate::event::{CpuId, CpuList, Event, Modifiers, Scope};

#[test]
fn lists_keep_their_groups_and_names() {
    let text = "{cycles, cpu/event=1,name='a,b'/}:u,, cs\r\nduration_time ,";
    let groups = intel().machine().resolve_list(text).unwrap();
    let names: Vec<Vec<_>> =
        groups.iter().map(|group| group.iter().map(Event::name).collect()).collect();
    assert_eq!(names, [vec!["cycles", "a,b"], vec!["cs"], vec!["duration_time"]]);
    assert!(groups[0].iter().all(|event| event.modifiers.scope == Some(Scope::USER)));
    assert_eq!(groups[1][0].modifiers, Modifiers::default());
    assert_eq!((groups[2][0].encodings(), groups[2][0].unit()), (&[][..], Some("ns")));
}

#[test]
fn resolve_takes_exactly_one_event() {
    let error = intel().machine().resolve("cycles,cs").unwrap_err();
    assert_eq!(error.message(), "expected one event, found 2");
}

#[test]
fn modifiers() {
    let root = intel();
    let of = |text| root.machine().resolve(text).unwrap().modifiers;
    let none = Modifiers::default();
    assert_eq!(of("cycles:ukh").scope, Some(Scope::ALL));
    assert_eq!(of("{cycles:K}:hu").scope, Some(Scope::ALL));
    assert_eq!(of("cpu/event=1/u"), of("cpu/event=1/:u"));
    assert_eq!(of("cycles:pppPSDWb"), none);
    assert_eq!(of("cycles:GH"), none);
    assert_eq!(of("cycles:G"), Modifiers { exclude_host: true, ..none });
    assert_eq!(of("cycles:HI"), Modifiers { exclude_guest: true, exclude_idle: true, ..none });
    root.assert_refused("cycles:e", "exclusive");
    root.assert_refused("cycles:R", "sampling");
    root.assert_refused("cycles:uz", "`z` is unknown");
}

#[test]
fn the_users_terms_replace_the_events_in_any_order() {
    let root = intel();
    for text in [
        "cpu/mem-loads,ldlat=4/",
        "cpu/LDLAT=4,Mem-Loads/",
        "mem-loads/config1=4/",
        "cpu/event=mem-loads,ldlat=9,ldlat=4/",
    ] {
        assert_eq!(root.encodings(text)[0].config, [0x1cd, 4, 0, 0], "{text}");
    }
    assert_eq!(root.encodings("cpu/config3=7,period=9,call-graph=fp/")[0].config, [0, 0, 0, 7]);
    root.assert_refused("cycles/cmask=1/", "generic event has no fields");
    root.assert_refused("cs/event=1/", "takes no term `event`");
    root.assert_refused("cpu/mem-loads,instructions/", "only one can be the event");
}

#[test]
fn errors_point_at_the_fault_and_offer_near_names() {
    let root = intel().uncore_box("uncore_imc_0", "9");
    let error = |text| root.machine().resolve_list(text).unwrap_err();
    assert_eq!(
        error("cs,cylces:u").to_string(),
        "unknown event `cylces`; did you mean `cycles`?\n  cs,cylces:u\n     ^^^^^^"
    );
    for (text, fault, nearest) in [
        ("cpu/event=1,umsak=2/", "umsak", Some("umask")),
        ("cpu/mem-load/", "mem-load", Some("mem-loads")),
        ("uncore_imx/ticks/", "uncore_imx", Some("uncore_imc")),
        ("cpu/event=0x100/", "0x100", None),
        ("cpu/event=1c/", "1c", None),
        ("cycles;cs", ";", None),
        ("cycles\u{2013}u", "\u{2013}", None),
        ("cpu/event=1", "", None),
    ] {
        let error = error(text);
        assert_eq!(&text[error.span().unwrap()], fault);
        assert_eq!(error.suggestions().first().map(String::as_str), nearest, "{error}");
    }
}

#[test]
fn limits() {
    let root = intel();
    root.assert_refused(&"cs,".repeat(22_000), "limit of 64 KiB");
    root.assert_refused(&"cs,".repeat(4097), "limit of 4096 events");
    root.assert_refused(&"{".repeat(60_000), "do not nest");
    root.assert_refused(&"x".repeat(256), "limit of 255 bytes");
    root.assert_refused(&format!("cpu/{}/", "inv,".repeat(65)), "limit of 64 terms");
    root.assert_refused(&format!("cs{}", ":u".repeat(17)), "limit of 16 colons");
    root.assert_refused(" ,\n", "no event");
    root.assert_refused("{}", "empty");
    root.pmu("cpu", &[("events/huge", &"inv,".repeat(20_000))])
        .assert_refused("huge", "limit of 64 KiB");
}

#[test]
fn tracepoints() {
    Root::new().assert_refused("sched:sched_switch", "not mounted");
    let id = |name| format!("sys/kernel/tracing/events/sched/{name}/id");
    let root = Root::new().file(&id("sched_switch"), "316\n").file(&id("sched_wakeup"), "318\n");
    let root = root.file("sys/kernel/tracing/events/sched/enable", "0\n");
    assert_eq!(root.codes("SCHED:Sched_Switch:k"), [(2, 316)]);
    let all = root.machine().resolve_list("sched:*").unwrap().concat();
    assert_eq!(
        all.iter().map(Event::name).collect::<Vec<_>>(),
        ["sched:sched_switch", "sched:sched_wakeup"]
    );
    root.assert_refused("sched:sched_swich", "did you mean `sched:sched_switch`");
    root.assert_refused(&"*:*,".repeat(2049), "limit of 4096 events");
}

#[test]
fn breakpoints() {
    let root = Root::new();
    let watch = |text| {
        root.encodings(text).iter().map(|e| (e.type_id, e.bp_type, e.config)).collect::<Vec<_>>()
    };
    assert_eq!(watch("mem:0x1000:u"), [(5, 3, [0, 0x1000, 4, 0])]);
    assert_eq!(watch("mem:0x1000/8:w/name=x/u"), [(5, 2, [0, 0x1000, 8, 0])]);
    root.assert_refused("mem:0x1000:wx", "either data");
    root.assert_refused("mem:0x1000/9", "1 to 8 bytes");
}

#[test]
fn cpu_lists_print_as_sysfs_does() {
    let list: CpuList = " 8, 2-3,0-2,,9\n".parse().unwrap();
    assert_eq!(list.to_string(), "0-3,8-9");
    assert!(list.iter().eq([0, 1, 2, 3, 8, 9]) && list.contains(8) && !list.contains(4));
    for text in ["3-1", "1-", "a", "0-4294967295"] {
        assert!(text.parse::<CpuList>().is_err(), "{text}");
    }
}

#[test]
fn cpu_ids_print_as_they_parse() {
    for text in ["GenuineIntel-6-8F-4", "0x00000000410fd0c0", "0x5b7-0x8000000009140d00-0x50000"] {
        assert_eq!(text.to_lowercase().parse::<CpuId>().unwrap().to_string(), text);
    }
    assert!("skylake".parse::<CpuId>().is_err());
}
