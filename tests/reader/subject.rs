//! Each kind of event under each way of reading it.

use pmcount::{Builder, Counter, Reader, Way};

use crate::support::lane::{has_perf, require_perf, require_pmu};
use crate::support::work::{FreshPages, nap, switches, two_instruction_loop};
use crate::support::{Lane, Skip, process};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Default,
    Syscall,
    NoPerf,
}

#[derive(Clone, Copy, Debug)]
pub struct Subject {
    pub event: &'static str,
    pub mode: Mode,
}

pub const HARDWARE: [&str; 2] = ["instructions", "cycles"];
pub const SOFTWARE: [&str; 4] = ["time", "task-clock", "page-faults", "context-switches"];

impl Subject {
    pub fn all() -> impl Iterator<Item = Self> {
        let in_modes = |events: &'static [&'static str], modes: &'static [Mode]| {
            events
                .iter()
                .flat_map(move |&event| modes.iter().map(move |&mode| Self { event, mode }))
        };
        in_modes(&HARDWARE, &[Mode::Default, Mode::Syscall])
            .chain(in_modes(&SOFTWARE, &[Mode::Default, Mode::Syscall]))
            .chain(in_modes(&SOFTWARE[1..], &[Mode::NoPerf]))
    }

    pub fn of(event: &'static str) -> Self {
        Self { event, mode: Mode::Default }
    }

    pub fn is_hardware(self) -> bool {
        HARDWARE.contains(&self.event)
    }

    /// Whether its counts are few and exact, and not a flow of nanoseconds or instructions.
    pub fn is_discrete(self) -> bool {
        matches!(self.event, "page-faults" | "context-switches")
    }

    /// Sets the process up for this subject, or says why it cannot run here.
    pub fn prepare(self) -> Result<Self, Skip> {
        match self.mode {
            _ if self.is_hardware() => require_pmu()?,
            Mode::Syscall if self.event != "time" => require_perf()?,
            Mode::NoPerf => process::deny_perf(),
            _ => {}
        }
        Ok(self)
    }

    pub fn builder(self) -> Builder {
        if self.mode == Mode::Syscall { Builder::new().force_syscall() } else { Builder::new() }
    }

    /// The way that this lane is there to test.
    pub fn way(self) -> Option<Way> {
        let lane = Lane::current();
        // Whether a host's timer can be trusted is the host's matter.
        let timed = |way| {
            (lane != Lane::Host || pmcount::Clock::new().unwrap().rate().is_some()).then_some(way)
        };
        match (self.event, self.mode) {
            ("time", Mode::Syscall) => Some(Way::OsClock),
            ("time", _) => timed(Way::Timer),
            (_, Mode::NoPerf) | ("context-switches", Mode::Syscall) => Some(Way::NoPerf),
            (_, Mode::Syscall) => Some(Way::Syscall),
            _ if self.is_hardware() => lane.hardware_way(),
            _ if !lane.is_guest() && !has_perf() => Some(Way::NoPerf),
            ("task-clock", _) => timed(Way::Anchored),
            _ => Some(Way::Ring),
        }
    }

    /// Opens it, and fails if it took another way.
    pub fn open(self) -> Counter {
        let counter = self.builder().counter(self.event).unwrap();
        self.assert_way(&counter);
        counter
    }

    #[track_caller]
    pub fn assert_way(self, counter: &Counter) {
        let access = counter.access();
        assert!(self.way().is_none_or(|way| access.events()[0].way == way), "{access}");
    }

    /// The same event as the kernel gives it to a system call.
    pub fn oracle(self) -> Counter {
        Builder::new().force_syscall().counter(self.event).unwrap()
    }

    /// Does some work, and gives the least that it must count as.
    pub fn work(self, pages: &FreshPages) -> u64 {
        match self.event {
            "page-faults" => {
                pages.touch(5);
                5
            }
            "context-switches" => {
                let before = switches();
                while switches() == before {
                    nap();
                }
                1
            }
            _ => {
                two_instruction_loop(100_000);
                // No CPU runs more than a few dependent turns in a cycle or ten in a nanosecond.
                if self.event == "instructions" { 200_000 } else { 10_000 }
            }
        }
    }
}

/// Fails unless `counter` moves as `oracle` does over `work`: by no less than the oracle does
/// inside the two reads, and by no more than it does around them.
#[track_caller]
pub fn assert_agrees(counter: &Counter, oracle: &Counter, work: impl FnOnce()) -> u64 {
    agreement(counter, oracle, work).unwrap()
}

/// [`assert_agrees`], where a read may fail.
#[track_caller]
pub fn agreement(counter: &Counter, oracle: &Counter, work: impl FnOnce()) -> pmcount::Result<u64> {
    let is_anchored = counter.access().events()[0].way == Way::Anchored;
    // Two events of one clock are switched one after the other, so an anchor is held to its own.
    let kernels = || if is_anchored { Ok(counter.parts()?[0].count) } else { oracle.read() };
    let read_between = || Ok::<_, pmcount::Error>((kernels()?, counter.start()?, kernels()?));
    let switches_before = switches();
    let start = read_between()?;
    work();
    let end = read_between()?;
    let (inner, counted, outer) = (end.0 - start.2, end.1 - start.1, end.2 - start.0);
    let is_clock = counter.event().unit() == Some("ns");
    // An anchor lags by part of a system call.
    let mut slack = if is_anchored || is_clock { 20_000 + outer / 1000 } else { 0 };
    if counter.event().name() == "task-clock"
        && switches() != switches_before
        && !Lane::current().is_guest()
    {
        // On a busy host, the kernel's count can lose a tenth of a millisecond at a switch, against
        // the timer and the thread's CPU clock alike.
        slack += 1_000_000;
    }
    assert!(
        (inner.saturating_sub(slack)..=outer + slack).contains(&counted),
        "{}: counted {counted}, against {inner} to {outer}, from {start:?} to {end:?}",
        counter.access(),
    );
    Ok(counted)
}
