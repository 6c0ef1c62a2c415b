//! What a report needs to say about the machine. Nothing here names the host or its user.

use std::fs;

use pmcount::Clock;
use pmcount::event::{Machine, Pmu};

/// The text of `/proc/sys/kernel/NAME`, where the kernel has it.
pub fn sysctl(name: &str) -> Option<String> {
    Some(fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().into())
}

pub fn facts(machine: &Machine) -> Vec<(&'static str, String)> {
    let list = |items: Vec<String>| (!items.is_empty()).then(|| items.join(", "));
    let cores = machine.core_pmus().unwrap_or_default();
    let core = |pmu: &Pmu| {
        let cpus = pmu.cpus().map(|cpus| format!(" on CPUs {cpus}"));
        format!("{}{}", pmu.name(), cpus.unwrap_or_default())
    };
    let pmus = machine.pmus();
    let others = pmus.iter().flatten().map(Pmu::name);
    let others = others.filter(|name| cores.iter().all(|core| core.name() != *name));
    let broken = pmus.iter().filter_map(|pmu| Some(pmu.as_ref().err()?.to_string()));
    let rate = Clock::new().ok().and_then(|clock| clock.rate());
    // SAFETY: takes no pointer.
    let is_root = unsafe { libc::geteuid() } == 0;

    let facts = [
        ("pmcount", Some(format!("{} for {}", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH))),
        ("kernel", sysctl("osrelease")),
        ("board", list(machine.compatible())),
        ("CPU", machine.cpu().map(|cpu| cpu.to_string())),
        ("core PMUs", list(cores.iter().map(core).collect()).or(Some("none".into()))),
        ("other PMUs", list(units(others))),
        ("unusable PMUs", list(broken.collect())),
        ("timer", rate.map(|(hertz, source)| format!("{:.3} MHz, {source}", hertz / 1e6))),
        ("user", Some(if is_root { "root" } else { "not root" }.into())),
        ("perf_event_paranoid", sysctl("perf_event_paranoid")),
        ("perf_user_access", sysctl("perf_user_access")),
    ];
    facts.into_iter().filter_map(|(name, fact)| Some((name, fact?))).collect()
}

/// A server has hundreds of boxes, so those of one unit show as one.
fn units<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let names: Vec<_> = names.collect();
    let unit = |name: &'a str| name.trim_end_matches(|c: char| c.is_ascii_digit());
    let runs = names.chunk_by(|first, second| unit(first) == unit(second));
    runs.map(|run| match run {
        [only] => (*only).into(),
        _ => format!("{}N ({})", unit(run[0]), run.len()),
    })
    .collect()
}
