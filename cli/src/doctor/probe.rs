//! Trying each thing, since only the kernel's answer shows what works.

use std::hint::black_box;
use std::time::{Duration, Instant};

use pmcount::event::{EventKind, Machine, Scope};
use pmcount::metric::{Memory, TopDown, UncoreClock, cache_slices};
use pmcount::{Builder, Counter, Reader, Way};

use super::machine::sysctl;
use crate::output;

const EVENTS: [&str; 11] = [
    "time",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "cycles",
    "instructions",
    "branches",
    "branch-misses",
    "cache-references",
    "cache-misses",
];

/// Long enough to hide the clock's own cost, and short enough to escape interruption.
const SHORTEST_BATCH: Duration = Duration::from_micros(50);
const BATCHES: usize = 10;

pub struct Probe {
    pub event: &'static str,
    pub reading: Option<Reading>,
    /// Why it is off, or no faster.
    pub note: Option<String>,
}

pub struct Reading {
    pub way: Way,
    pub scope: Scope,
    pub nanos: f64,
}

pub struct Feature {
    pub name: &'static str,
    /// A detail, or the cause and the remedy.
    pub state: Result<String, String>,
}

pub fn events(builder: &Builder) -> Vec<Probe> {
    let probe = |event| {
        let counter = builder.counter(event)?;
        let nanos = nanos_per_read(&counter)?;
        let access = counter.access().events()[0].clone();
        let reading = Reading { way: access.way, scope: access.scope, nanos };
        Ok(Probe { event, reading: Some(reading), note: access.hint })
    };
    let off = |event, error| Probe { event, reading: None, note: Some(output::cause(&error)) };
    EVENTS.into_iter().map(|event| probe(event).unwrap_or_else(|error| off(event, error))).collect()
}

/// The best of several batches, with the loop's own cost.
fn nanos_per_read(counter: &Counter) -> pmcount::Result<f64> {
    let batch = |reads: u32| {
        let start = Instant::now();
        for _ in 0..reads {
            black_box(counter.read()?);
        }
        Ok::<_, pmcount::Error>(start.elapsed())
    };
    let mut reads = 16;
    while batch(reads)?.min(batch(reads)?) < SHORTEST_BATCH && reads < 1 << 20 {
        reads *= 2;
    }
    let best =
        (0..BATCHES).try_fold(Duration::MAX, |best, _| batch(reads).map(|it| best.min(it)))?;
    Ok(best.as_nanos() as f64 / f64::from(reads))
}

pub fn features(machine: &Machine, builder: &Builder) -> Vec<Feature> {
    let feature = |name, result: pmcount::Result<String>| Feature {
        name,
        state: result.map_err(|error| output::cause(&error)),
    };
    // With `inherit` there is no stand-in, so a refusal shows.
    let opens = |builder: Builder| builder.inherit().counter("page-faults").map(|_| String::new());
    let memory = Memory::open_with(builder).map(|memory| memory.events()[0].name().to_owned());
    let mut features = vec![
        feature("perf events", opens(builder.clone())),
        feature("counting the kernel", opens(builder.clone().include_kernel())),
        feature("counting whole CPUs", opens(builder.clone().all_cpus())),
        feature("top-down", top_down(builder)),
        feature("memory bandwidth", memory),
        feature("uncore clock", uncore_clock(builder)),
        Feature { name: "vendor event names", state: vendor_names(machine) },
    ];
    let slices = cache_slices(machine).map(|slices| slices.len());
    if slices != Ok(0) {
        features.push(feature("cache slices", slices.map(|count| count.to_string())));
    }
    if sysctl("nmi_watchdog").is_some_and(|setting| setting != "0") {
        let remedy = "the NMI watchdog holds one; run `sysctl kernel.nmi_watchdog=0` as root";
        features.push(Feature { name: "use of every counter", state: Err(remedy.into()) });
    }
    features
}

fn top_down(builder: &Builder) -> pmcount::Result<String> {
    let access = TopDown::open_with(builder)?.access();
    let way = if access.is_direct() { "read directly" } else { "through read(2)" };
    Ok(format!("{} events, {way}", access.events().len()))
}

fn uncore_clock(builder: &Builder) -> pmcount::Result<String> {
    // A package that sleeps stops its clock.
    let busy = || pmcount_arch::two_instruction_loop(2_000_000);
    let (_, rates) = UncoreClock::open_with(builder)?.measure(busy)?;
    let rates: Vec<_> = rates.iter().map(|rate| format!("{:.0} MHz", rate.hertz / 1e6)).collect();
    Ok(rates.join(", "))
}

fn vendor_names(machine: &Machine) -> Result<String, String> {
    let list = machine.list().map_err(|error| error.message().to_owned())?;
    match list.iter().filter(|event| event.kind == EventKind::Vendor).count() {
        0 if machine.core_pmus().is_ok_and(|pmus| pmus.is_empty()) => {
            Err("they need a hardware PMU".into())
        }
        0 => Err("no table for this CPU is named; with the Linux source in DIR, run `export \
                  PMCOUNT_EVENT_TABLES=DIR/tools/perf/pmu-events/arch`"
            .into()),
        names => Ok(format!("{names} names")),
    }
}
