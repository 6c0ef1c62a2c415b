//! The CPU's timer in nanoseconds: whether it can be trusted, and its rate.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::{Descriptor, Page, Place, Request, os, os_nanos};

/// Where the timer's rate came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RateSource {
    /// `timebase-frequency`, or the Arm timer's `clock-frequency`.
    DeviceTree,
    /// `cpuid` or `cntfrq_el0`.
    Cpu,
    /// `time_mult` and `time_shift` of a perf page.
    Page,
    /// Nothing stated it rightly, so it was measured against the OS clock.
    Measured,
}

impl RateSource {
    const IN_ORDER: [Self; 4] = [Self::DeviceTree, Self::Cpu, Self::Page, Self::Measured];
}

impl fmt::Display for RateSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DeviceTree => "from the device tree",
            Self::Cpu => "from the CPU",
            Self::Page => "from the perf page",
            Self::Measured => "measured",
        })
    }
}

/// Proof that the timer is usable, and its rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Timer {
    /// With 32 bits of fraction.
    nanos_per_tick: u64,
}

/// Long enough to tell a crystal's rate from the timer's, as 24 from 27 MHz.
const CHECK_NANOS: u64 = 100_000;
/// Long enough for about ten parts in a million, where the OS clock is read without a system call.
const MEASURE_NANOS: u64 = 1_000_000;
/// Where it is slow to read, as under an emulator, the measurement goes on for up to this long.
const LONGEST_NANOS: u64 = 3_000_000;

impl Timer {
    /// The process's timer, or `None` where it cannot be trusted.
    pub fn get() -> Option<(Self, RateSource)> {
        // Not a `OnceLock`, which a `fork` during its first use would leave locked for ever.
        static FOUND: AtomicU64 = AtomicU64::new(UNKNOWN);
        const UNKNOWN: u64 = 0;
        const UNTRUSTED: u64 = 1;

        if FOUND.load(Relaxed) == UNKNOWN {
            let found = Self::find()
                .map_or(UNTRUSTED, |(timer, source)| timer.nanos_per_tick << 2 | source as u64);
            // The first answer stands, so that all clocks agree.
            let _ = FOUND.compare_exchange(UNKNOWN, found, Relaxed, Relaxed);
        }
        let found = FOUND.load(Relaxed);
        let source = RateSource::IN_ORDER[found as usize & 3];
        (found != UNTRUSTED).then_some((Self { nanos_per_tick: found >> 2 }, source))
    }

    fn find() -> Option<(Self, RateSource)> {
        if !(pmcount_arch::HAS_TIMER && pmcount_arch::timer_is_steady() && os::trusts_timer()) {
            return None;
        }
        let start = Moment::now();
        RateSource::IN_ORDER.into_iter().find_map(|source| {
            let stated = match source {
                RateSource::DeviceTree => Self::ratio(1_000_000_000, os::device_tree_timer_hz()?),
                RateSource::Cpu => Self::ratio(1_000_000_000, pmcount_arch::timer_hz()?),
                RateSource::Page => os::page_may_state_rate().then(Self::from_page)?,
                RateSource::Measured => return Some((start.measure_rate()?, source)),
            }?;
            // Firmware has been known to state a wrong rate.
            let seen = start.rate_after(CHECK_NANOS)?.nanos_per_tick;
            (stated.nanos_per_tick.abs_diff(seen) < seen / 32).then_some((stated, source))
        })
    }

    fn from_page() -> Option<Self> {
        let descriptor = Descriptor::open(&Request::dummy(), Place::OwnThread, None).ok()?;
        let (mult, shift) = Page::map(&descriptor, None).ok()?.time_scale()?;
        Self::ratio(mult.into(), 1u64.checked_shl(shift)?)
    }

    fn ratio(nanos: u64, ticks: u64) -> Option<Self> {
        let scaled = (u128::from(nanos) << 32).checked_div(ticks.into())?;
        (1..1 << 62).contains(&scaled).then_some(Self { nanos_per_tick: scaled as u64 })
    }

    #[inline(always)]
    pub fn nanos(self) -> u64 {
        self.to_nanos(pmcount_arch::timer())
    }

    #[inline(always)]
    pub fn to_nanos(self, ticks: u64) -> u64 {
        ((u128::from(ticks) * u128::from(self.nanos_per_tick)) >> 32) as u64
    }

    pub fn hz(self) -> f64 {
        1e9 * (1u64 << 32) as f64 / self.nanos_per_tick as f64
    }
}

/// The timer and the OS clock, read together.
#[derive(Clone, Copy)]
struct Moment {
    ticks: u64,
    nanos: u64,
    /// The ticks that reading the OS clock took.
    spread: u64,
}

impl Moment {
    /// The tightest of some tries, since an interrupt or a cold cache can spoil any one of them.
    fn now() -> Self {
        (0..16).map(|_| Self::once()).min_by_key(|moment| moment.spread).expect("there are tries")
    }

    /// Out of line, so that the first try warms the code for the rest.
    #[inline(never)]
    fn once() -> Self {
        let fenced = || {
            pmcount_arch::fence();
            pmcount_arch::timer()
        };
        let (before, nanos, after) = (fenced(), os_nanos(), fenced());
        let spread = after.wrapping_sub(before);
        Self { ticks: before.wrapping_add(spread / 2), nanos, spread }
    }

    fn measure_rate(self) -> Option<Timer> {
        let uncertainty = self.rate_after(MEASURE_NANOS)?.to_nanos(self.spread);
        self.rate_after(uncertainty.saturating_mul(10_000).min(LONGEST_NANOS))
    }

    /// The rate from this moment until at least `nanos` after it.
    fn rate_after(self, nanos: u64) -> Option<Timer> {
        while os_nanos().saturating_sub(self.nanos) < nanos {}
        let end = Self::now();
        Timer::ratio(end.nanos - self.nanos, end.ticks.checked_sub(self.ticks)?)
    }
}

#[cfg(test)]
mod tests {
    use super::Timer;

    #[test]
    fn a_year_of_ticks_converts_to_within_a_part_in_a_hundred_million() {
        const YEAR: u64 = 365 * 24 * 3600;
        for hz in [32_768, 24_000_000, 27_000_000, 1_000_000_000, 5_700_000_000] {
            let nanos = Timer::ratio(1_000_000_000, hz).unwrap().to_nanos(hz * YEAR);
            assert!(nanos.abs_diff(YEAR * 1_000_000_000) < YEAR * 10, "{hz} Hz: {nanos}");
        }
    }

    #[test]
    fn a_timer_that_stands_still_has_no_rate() {
        assert_eq!(Timer::ratio(1_000_000, 0), None);
    }
}
