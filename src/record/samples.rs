//! What a recorder found.

use super::{Distribution, Label, Ratio, ratio};
use crate::{Error, ErrorKind, Result};

/// The samples of a [`Recorder`](crate::Recorder), or of several.
///
/// It prints as a table. `{:#}` also shows the samples with and without a context switch apart.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Report {
    /// The calls of `measure`, whether or not they were sampled.
    pub iterations: u64,
    /// The samples that were read.
    pub samples: u64,
    /// The samples that a context switch fell into. `None` where finding out would have taken a
    /// system call, and `context-switches` was not among the events.
    pub switched: Option<u64>,
    /// The samples that could not be read. They are in no distribution.
    pub lost: u64,
    /// Why the first of those was lost.
    pub loss: Option<String>,
    /// The smallest step of `time` and `task-clock`, in nanoseconds.
    pub timer_resolution: f64,
    /// One entry for each event, in the reader's order.
    pub events: Vec<Recorded>,
    /// The ratios whose events are present, over all samples.
    pub ratios: Vec<Ratio>,
}

/// The samples of one event.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Recorded {
    /// Which event it is.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub label: Label,
    /// What an empty sample counts. It has been subtracted from each.
    pub floor: u64,
    /// Whether the way of reading has changed since the floor was measured.
    pub floor_is_stale: bool,
    /// Every sample. A multiplexed event lacks those in which it had no counter.
    pub all: Distribution,
    /// The same samples in two parts, unless [`Report::switched`] is `None`.
    pub by_switch: Option<BySwitch>,
}

/// Samples, parted by whether a context switch fell into them.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct BySwitch {
    /// The thread kept its CPU.
    pub undisturbed: Distribution,
    /// It slept, was preempted or moved.
    pub switched: Distribution,
}

impl Report {
    /// The event of this name, in any letter case.
    pub fn event(&self, name: &str) -> Option<&Recorded> {
        self.events.iter().find(|event| event.label.name().eq_ignore_ascii_case(name.trim()))
    }

    /// Adds the samples of `other`, such as another thread's.
    ///
    /// # Errors
    /// Unless both have the same events, in the same order and scope. Nothing is then changed.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let mut pairs = self.events.iter().zip(&other.events);
        if self.events.len() != other.events.len()
            || !pairs.all(|(ours, theirs)| ours.label.counts_as(&theirs.label))
        {
            let [ours, theirs] = [&*self, other].map(|report| {
                Vec::from_iter(report.events.iter().map(|event| event.label.name())).join(",")
            });
            let text = format!(
                "a report of `{theirs}` cannot be merged into one of `{ours}`; \
                 record the same events, in the same order and scope"
            );
            return Err(Error::new(ErrorKind::BadRequest, text));
        }
        self.events.iter_mut().zip(&other.events).for_each(|(ours, theirs)| ours.merge(theirs));
        self.iterations += other.iterations;
        self.samples += other.samples;
        self.switched = self.switched.zip(other.switched).map(|(ours, theirs)| ours + theirs);
        self.lost += other.lost;
        self.loss = self.loss.take().or_else(|| other.loss.clone());
        self.timer_resolution = self.timer_resolution.max(other.timer_resolution);
        self.ratios = ratios(&self.events);
        Ok(())
    }
}

impl Recorded {
    fn merge(&mut self, other: &Self) {
        let [ours, theirs] = [&*self, other].map(|event| event.all.count() as f64);
        if theirs > 0.0 {
            let floors = self.floor as f64 * ours + other.floor as f64 * theirs;
            self.floor = (floors / (ours + theirs)).round() as u64;
        }
        self.floor_is_stale |= other.floor_is_stale;
        self.all.merge(&other.all);
        match (&mut self.by_switch, &other.by_switch) {
            (Some(ours), Some(theirs)) => {
                ours.undisturbed.merge(&theirs.undisturbed);
                ours.switched.merge(&theirs.switched);
            }
            (ours, _) => *ours = None,
        }
    }
}

/// Of means and not totals, since multiplexed events differ in their samples.
pub(super) fn ratios(events: &[Recorded]) -> Vec<Ratio> {
    ratio::among(events.iter().filter_map(|event| Some((&event.label, event.all.mean()?))))
}
