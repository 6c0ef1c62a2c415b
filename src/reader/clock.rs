//! Wall time.

use pmcount_arch::fence;

use super::choose::UNTRUSTED_TIMER;
use super::{Access, EventAccess, Reader, Value, Way, between};
use crate::event::{Event, Scope};
use crate::sys::{self, Timer};
use crate::{RateSource, Result};

/// Nanoseconds since some moment in the past, from `rdtsc`, `rdtime` or `cntvct_el0`, or from the
/// OS clock where the timer cannot be trusted.
///
/// All clocks of a process agree. Unlike other readers, a clock may go to other threads, and works
/// on after `fork`. Its reads never fail.
///
/// ```
/// use pmcount::{Clock, Reader};
///
/// let pause = std::time::Duration::from_millis(2);
/// let ((), nanos) = Clock::new()?.measure(|| std::thread::sleep(pause))?;
/// assert!(nanos > 1_900_000);
/// # Ok::<(), pmcount::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Clock {
    timer: Option<Timer>,
    event: Event,
}

impl Clock {
    /// The first call in a process finds the timer's rate, in a few milliseconds at most.
    pub fn new() -> Result<Self> {
        Ok(Self { timer: Timer::get().map(|(timer, _)| timer), event: Event::time() })
    }

    /// The timer's rate in hertz and where that came from, unless the OS clock is in use.
    pub fn rate(&self) -> Option<(f64, RateSource)> {
        Timer::get().map(|(timer, source)| (timer.hz(), source))
    }
}

#[cold]
fn os_nanos() -> u64 {
    sys::os_nanos()
}

impl Reader for Clock {
    type Value = u64;

    #[inline(always)]
    fn read(&self) -> Result<u64> {
        Ok(self.timer.map_or_else(os_nanos, Timer::nanos))
    }

    /// Converts only the difference, so that no multiplication is timed.
    #[inline(always)]
    fn measure<T>(&self, work: impl FnOnce() -> T) -> Result<(T, u64)> {
        let fenced = || {
            fence();
            if self.timer.is_some() { pmcount_arch::timer() } else { os_nanos() }
        };
        let start = || {
            let start = fenced();
            fence();
            Ok(start)
        };
        let (output, span) = between(start, work, |start| Ok(fenced().since(start)))?;
        Ok((output, self.timer.map_or(span, |timer| timer.to_nanos(span))))
    }

    fn access(&self) -> Access {
        let (way, hint) = match self.timer {
            Some(_) => (Way::Timer, None),
            None => (Way::OsClock, Some(UNTRUSTED_TIMER.to_owned())),
        };
        Access {
            events: vec![EventAccess {
                name: self.event.name().to_owned(),
                way,
                scope: Scope::ALL,
                hint,
            }],
        }
    }

    fn events(&self) -> &[Event] {
        std::slice::from_ref(&self.event)
    }
}
