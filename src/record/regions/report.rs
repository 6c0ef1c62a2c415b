//! What the regions counted.

use std::cmp::Reverse;
use std::fmt;

use super::cells::Sum;
use super::process::{Branch, ROOT};
use crate::record::{Label, Missing, Ratio, print, ratio};
use crate::{Error, ErrorKind, Result};

/// The tree of regions, from [`report`](crate::report). It prints as a table.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RegionReport {
    /// The threads that have entered a region.
    pub threads: u64,
    /// The events, in the order of each region's counts.
    pub events: Vec<Label>,
    /// The events that were wanted and are not counted.
    pub missing: Vec<Missing>,
    /// Why a read first failed, if one has.
    pub loss: Option<String>,
    /// The calls that are in no region's counts: those in a signal handler that interrupted an
    /// entry or exit, and those in destructors that ran after their thread's regions had ended.
    pub missed: u64,
    /// Each region, followed by those inside it. Siblings go by the first event, costliest first.
    pub regions: Vec<RegionCounts>,
}

/// One region under one chain of parents, over all threads. The cost of measuring is subtracted.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RegionCounts {
    /// The name that [`region!`](crate::region) was given.
    pub name: String,
    /// How many regions it is inside.
    pub depth: usize,
    /// The index in [`RegionReport::regions`] of the one around it.
    pub parent: Option<usize>,
    /// How often it was entered.
    pub calls: u64,
    /// The stretches between two entries or exits that could not be read, and are in no count.
    pub lost: u64,
    /// For each event, its own count and those of all regions inside it.
    pub total: Vec<u64>,
    /// For each event, what was counted while it was the innermost region.
    #[cfg_attr(feature = "serde", serde(rename = "self"))]
    pub own: Vec<u64>,
    /// The ratios of its totals.
    pub ratios: Vec<Ratio>,
}

impl RegionReport {
    /// The region at the end of `path`, which starts with an outermost one.
    pub fn region(&self, path: impl IntoIterator<Item: AsRef<str>>) -> Option<&RegionCounts> {
        let mut parent = None;
        for name in path {
            let is_next = |it: &RegionCounts| it.parent == parent && it.name == name.as_ref();
            parent = Some(self.regions.iter().position(is_next)?);
        }
        self.regions.get(parent?)
    }

    /// The self counts of `event` as folded stacks, which `inferno-flamegraph`, `flamegraph.pl` and
    /// speedscope read.
    ///
    /// # Errors
    /// If that event was not counted.
    pub fn folded(&self, event: &str) -> Result<impl fmt::Display> {
        let names = self.events.iter().map(Label::name);
        match names.clone().position(|name| name.eq_ignore_ascii_case(event.trim())) {
            Some(event) => Ok(print::Folded { regions: &self.regions, event }),
            None => {
                let counted = Vec::from_iter(names).join(",");
                let text = format!(
                    "the regions counted `{counted}` and not `{event}`; name it in PMCOUNT_EVENTS"
                );
                Err(Error::new(ErrorKind::BadEvent, text))
            }
        }
    }
}

/// Lays the branches out depth first. It does not recurse, since a tree can be of any depth.
pub(super) fn tree(branches: &[Branch], sums: &[Sum], labels: &[Label]) -> Vec<RegionCounts> {
    let own = |place: usize| {
        Vec::from_iter(sums[place].own.iter().map(|&own| own.clamp(0, u64::MAX.into()) as u64))
    };
    let mut totals = vec![Vec::new(); branches.len()];
    for (place, branch) in branches.iter().enumerate().rev() {
        let mut total = own(place);
        for &child in branch.children.values() {
            for (total, &inner) in total.iter_mut().zip(&totals[child]) {
                *total = total.saturating_add(inner);
            }
        }
        totals[place] = total;
    }

    let mut regions: Vec<RegionCounts> = Vec::with_capacity(branches.len());
    let mut waiting = vec![(ROOT, None)];
    while let Some((place, parent)) = waiting.pop() {
        let index = (place != ROOT).then_some(regions.len());
        let first_child = waiting.len();
        waiting.extend(branches[place].children.values().map(|&child| (child, index)));
        waiting[first_child..]
            .sort_by_cached_key(|&(child, _)| (totals[child].first().copied(), Reverse(child)));
        if index.is_some() {
            let total = std::mem::take(&mut totals[place]);
            regions.push(RegionCounts {
                name: branches[place].name.to_string(),
                depth: parent.map_or(0, |parent: usize| regions[parent].depth + 1),
                parent,
                calls: sums[place].calls,
                lost: sums[place].lost,
                ratios: ratio::among(labels.iter().zip(total.iter().map(|&count| count as f64))),
                own: own(place),
                total,
            });
        }
    }
    regions
}
