//! The clock and the cache slices that a chip's cores share.

use crate::event::{Machine, Pmu};
use crate::{Builder, Clock, Counter, Error, ErrorKind, Part, Reader, Result};

/// Events that count the uncore's clock once in each domain. The first that opens is taken.
const CLOCKS: [&str; 7] = [
    "uncore_clock/clockticks/",
    "uncore_cncu/clockticks/",
    // Older clients show their one fixed counter on the first slice.
    "uncore_cbox_0/clockticks/",
    // 0xff asks for a box's fixed counter, and the kernel refuses it where there is none.
    "uncore_ubox/event=0xff/",
    // The code differs between models, so only a vendor table can give it.
    "uncore_cha_0/UNC_CHA_CLOCKTICKS/",
    "arm_cmn/dtc_cycles/",
    "arm_dsu/cycles/",
];

/// The PMU of each slice of the last-level cache (Intel's CHA or C-box), in order. Each stands for
/// that slice on every socket. Machines that show no slices give none.
pub fn cache_slices(machine: &Machine) -> Result<Vec<Pmu>> {
    let slices = machine.boxes("uncore_cha")?;
    Ok(if slices.is_empty() { machine.boxes("uncore_cbox")? } else { slices })
}

/// The clock of the shared cache and the interconnect.
///
/// It needs `kernel.perf_event_paranoid` at 0 or less.
#[derive(Debug)]
pub struct UncoreClock {
    ticks: Counter,
    wall: Clock,
}

/// The mean rate of one socket's or one cluster's uncore clock.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClockRate {
    /// The PMU that counted it.
    pub pmu: String,
    /// A CPU of that socket or cluster.
    pub cpu: Option<u32>,
    /// Ticks in a second of wall time. The clock may stop while the package sleeps.
    pub hertz: f64,
}

impl UncoreClock {
    /// Starts counting this machine's uncore clock.
    pub fn open() -> Result<Self> {
        Self::open_with(&Builder::new())
    }

    /// Like [`open`](Self::open), for the builder's machine.
    pub fn open_with(builder: &Builder) -> Result<Self> {
        let is_absent =
            |error: &Error| matches!(error.kind(), ErrorKind::BadEvent | ErrorKind::Unsupported);
        let has_unit = |event: &&str| {
            let unit = event.split('/').next().unwrap_or(event);
            !builder.machine.boxes(unit).is_ok_and(|boxes| boxes.is_empty())
        };
        for event in CLOCKS.into_iter().filter(has_unit) {
            match builder.counter(event) {
                Err(error) if is_absent(&error) => {}
                ticks => return Ok(Self { ticks: ticks?, wall: Clock::new()? }),
            }
        }
        let remedy = if has_unit(&"uncore_cha") {
            "; set PMCOUNT_EVENT_TABLES to vendor tables that have UNC_CHA_CLOCKTICKS"
        } else {
            ""
        };
        let text = format!("cannot count the uncore clock: no PMU in sysfs offers it{remedy}");
        Err(Error::new(ErrorKind::Unsupported, text))
    }

    /// Runs `work`, and gives its result and each clock's rate meanwhile.
    pub fn measure<T>(&self, work: impl FnOnce() -> T) -> Result<(T, Vec<ClockRate>)> {
        let read = || Ok((self.ticks.parts()?, self.wall.read()?));
        super::between(read, work, |(earlier, start): &(Vec<Part>, u64)| {
            let (later, end) = read()?;
            let seconds = end.saturating_sub(*start) as f64 / 1e9;
            let rates = later.into_iter().zip(earlier).map(|(later, earlier)| {
                let ticks = self.ticks.quantity(later.count.saturating_sub(earlier.count)).value;
                ClockRate { pmu: later.pmu, cpu: later.cpu, hertz: ticks / seconds }
            });
            Ok(rates.collect())
        })
    }
}
