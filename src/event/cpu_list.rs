//! Sets of CPUs in the kernel's list format.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::EventError;

/// A set of CPU numbers, written as sysfs writes it: `0-3,8`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuList {
    /// Ascending, with a gap between each two.
    runs: Vec<RangeInclusive<u32>>,
}

impl CpuList {
    /// The CPUs in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.runs.iter().cloned().flatten()
    }

    /// Whether `cpu` is in the set.
    pub fn contains(&self, cpu: u32) -> bool {
        self.runs.iter().any(|run| run.contains(&cpu))
    }

    /// Whether there is no CPU, as when all of a PMU's are offline.
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }
}

/// Parses `0-3,8`. Numbers go up to 65535.
pub(super) fn parse_ranges(text: &str) -> Option<Vec<RangeInclusive<u32>>> {
    let number = |text: &str| text.trim().parse::<u16>().ok().map(u32::from);
    let items = text.split(',').filter(|item| !item.trim().is_empty());
    items
        .map(|item| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            Some(number(first)?..=number(last)?).filter(|range| !range.is_empty())
        })
        .collect()
}

impl FromStr for CpuList {
    type Err = EventError;

    fn from_str(text: &str) -> Result<Self, EventError> {
        let mut runs = parse_ranges(text).ok_or_else(|| {
            EventError::new(format!("`{}` is not a list of CPUs such as 0-3,8", text.trim()))
        })?;
        runs.sort_by_key(|run| *run.start());
        runs.dedup_by(|next, run| {
            let touches = *next.start() <= run.end() + 1;
            if touches {
                *run = *run.start()..=*run.end().max(next.end());
            }
            touches
        });
        Ok(Self { runs })
    }
}

impl fmt::Display for CpuList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |run: &RangeInclusive<u32>| match (run.start(), run.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        f.pad(&self.runs.iter().map(text).collect::<Vec<_>>().join(","))
    }
}
