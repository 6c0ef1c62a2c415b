//! More events than counters, and the estimates that they give.

use std::ops::Deref;

use arrayvec::ArrayVec;

use super::set::{Set, is_level};
use super::{Access, Builder, Reader, Value};
use crate::error::Fault;
use crate::event::{Event, PmuKind};
use crate::sys::Cache;
use crate::{ErrorKind, MAX_EVENTS, Result};

/// Events that take turns on the counters, from [`Builder::multiplexed`]. They use read(2).
///
/// ```
/// use pmcount::{Builder, Reader};
///
/// let events = Builder::new().multiplexed(["task-clock", "{page-faults,minor-faults}"])?;
/// let (_, estimates) = events.measure(|| vec![1u8; 1 << 20])?;
/// for estimate in estimates.iter() {
///     println!("{:?}, seen {:.0}% of the time", estimate.value(), estimate.coverage() * 100.0);
/// }
/// # Ok::<(), pmcount::Error>(())
/// ```
#[derive(Debug)]
pub struct Multiplexed {
    groups: Vec<(Set, Vec<Cache>)>,
    events: Vec<Event>,
    /// What each event's estimate starts from.
    blanks: Vec<Estimate>,
}

/// The times of two core types are read one after the other, so their sum can fall short by this
/// much with nothing lost. Turns on a counter last a millisecond or more.
const SKEW_NANOS: u64 = 100_000;

/// A count that was taken for only part of the time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Estimate {
    counted: u64,
    enabled: u64,
    running: u64,
    /// How much missing time is no sign of multiplexing.
    slack: u64,
}

impl Estimate {
    /// The count, scaled up to the whole time. `None` if the event never had a counter.
    ///
    /// An event of only some of a machine's core types is not scaled.
    pub fn value(&self) -> Option<u64> {
        if self.running >= self.enabled
            || self.running != 0 && self.enabled - self.running <= self.slack
        {
            return Some(self.counted);
        }
        let scaled = (u128::from(self.counted) * u128::from(self.enabled))
            .checked_div(self.running.into())?;
        Some(scaled.try_into().unwrap_or(u64::MAX))
    }

    /// What was really counted.
    pub fn counted(&self) -> u64 {
        self.counted
    }

    /// The share of the time in which the event had a counter, from 0 to 1.
    pub fn coverage(&self) -> f64 {
        if self.running >= self.enabled { 1.0 } else { self.running as f64 / self.enabled as f64 }
    }

    /// The nanoseconds in which the event had a counter, over all its threads, CPUs and boxes.
    pub fn running_nanos(&self) -> u64 {
        self.running.min(self.enabled)
    }
}

/// The estimates of a [`Multiplexed`] reader, as a slice that needs no allocation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Estimates(ArrayVec<Estimate, MAX_EVENTS>);

impl Deref for Estimates {
    type Target = [Estimate];

    fn deref(&self) -> &[Estimate] {
        &self.0
    }
}

impl Value for Estimates {
    /// Differences are taken first and scaled afterwards, by their own coverage.
    fn since(&self, earlier: &Self) -> Self {
        let differences = self.iter().zip(earlier.iter()).map(|(later, earlier)| Estimate {
            counted: later.counted.since(&earlier.counted),
            enabled: later.enabled.since(&earlier.enabled),
            running: later.running.since(&earlier.running),
            ..*later
        });
        Self(differences.collect())
    }

    fn count(&self, index: usize) -> Option<u64> {
        self.get(index)?.value()
    }
}

impl Multiplexed {
    pub(super) fn open_with(builder: &Builder, groups: Vec<Vec<Event>>) -> Result<Self> {
        // A group that can never run would read as nothing, and hold up those behind it.
        let pinned = Builder {
            scope: builder.scope,
            ..Builder::for_machine(builder.machine.clone()).force_syscall()
        };
        for group in &groups {
            let hardware: Vec<_> =
                group.iter().filter(|event| core_types(event) != 0).cloned().collect();
            if let Some(Err(error)) = (!hardware.is_empty()).then(|| Set::open(&pinned, hardware))
                && error.kind() == ErrorKind::DoesNotFit
            {
                return Err(error);
            }
        }
        let events = groups.concat();
        let blanks = events.iter().map(|event| {
            let slack = match core_types(event) {
                0 => 0,
                // The missing time may have been spent where the event cannot happen.
                some if some < builder.core_types() => u64::MAX,
                1 => 0,
                _ => SKEW_NANOS,
            };
            Estimate { slack, ..Estimate::default() }
        });
        let blanks = blanks.collect();
        let groups = groups.into_iter().filter(|group| !group.is_empty());
        let groups = groups.map(|group| Set::open(builder, group)).collect::<Result<_>>()?;
        Ok(Self { groups, events, blanks })
    }

    #[inline(never)]
    fn fill(&self, estimates: &mut Estimates) -> Result<(), Fault> {
        estimates.0.extend(self.blanks.iter().copied());
        let mut rest = &mut estimates.0[..];
        for (set, caches) in &self.groups {
            let group = rest.split_off_mut(..caches.len()).expect("one estimate for each event");
            set.read_with_times(caches, |index, count, enabled, running| {
                let estimate = &mut group[index];
                estimate.counted += count;
                estimate.enabled += enabled;
                estimate.running += running;
            })?;
        }
        Ok(())
    }
}

fn core_types(event: &Event) -> usize {
    event.encodings().iter().filter(|encoding| encoding.kind == PmuKind::Core).count()
}

impl Reader for Multiplexed {
    type Value = Estimates;

    /// In line, so that the estimates are built where the caller wants them.
    #[inline(always)]
    fn read(&self) -> Result<Estimates> {
        let mut estimates = Estimates(ArrayVec::new());
        self.fill(&mut estimates)?;
        Ok(estimates)
    }

    fn start(&self) -> Result<Estimates> {
        let mut estimates = self.read()?;
        for (estimate, event) in estimates.0.iter_mut().zip(&self.events) {
            if is_level(event) {
                *estimate = Estimate::default();
            }
        }
        Ok(estimates)
    }

    fn access(&self) -> Access {
        Access {
            events: self
                .groups
                .iter()
                .flat_map(|(set, caches)| set.access(caches).events)
                .collect(),
        }
    }

    fn events(&self) -> &[Event] {
        &self.events
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimates(counted: u64, enabled: u64, running: u64) -> Estimates {
        Estimates([Estimate { counted, enabled, running, slack: 0 }].into_iter().collect())
    }

    #[test]
    fn a_difference_is_scaled_by_its_own_coverage() {
        let difference = estimates(1100, 2000, 1250).since(&estimates(1000, 1000, 1000))[0];
        assert_eq!((difference.value(), difference.coverage()), (Some(400), 0.25));
    }

    #[test]
    fn scaling_does_not_overflow() {
        assert_eq!(estimates(1 << 50, 1 << 51, 1 << 50)[0].value(), Some(1 << 51));
    }

    #[test]
    fn an_event_that_never_ran_has_no_value() {
        assert_eq!(estimates(0, 1000, 0)[0].value(), None);
    }
}
