//! Every name that a machine knows.

use std::collections::HashSet;

use super::error::Result;
use super::generic::{self, Generic};
use super::tracepoint::Tracepoints;
use super::{Machine, Pmu, PmuKind, c908, pmu, quirks};

/// Where a name comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum EventKind {
    /// `time`, which is read from the timer.
    Time,
    /// A generic hardware event. Only opening it shows whether the core counts it.
    Hardware,
    /// A generic cache event. Only opening it shows whether the core counts it.
    Cache,
    /// An event that the kernel counts itself.
    Software,
    /// An event that a PMU's driver names in sysfs.
    Sysfs,
    /// An event from a vendor's table.
    Vendor,
    /// A tracepoint.
    Tracepoint,
}

impl std::fmt::Display for EventKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_ascii_lowercase())
    }
}

/// One name of [`Machine::list`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listed {
    /// The string to resolve. A `?` in it stands for a value that the user must give.
    pub name: String,
    /// Other spellings.
    pub aliases: Vec<String>,
    /// The PMU, without a box number. Generic events, which count on every core PMU, have none.
    pub pmu: Option<String>,
    /// Where the name comes from.
    pub kind: EventKind,
    /// What the event counts.
    pub description: Option<String>,
}

impl Listed {
    fn new(name: String, kind: EventKind, pmu: Option<&str>, description: Option<&str>) -> Self {
        let (pmu, description) = (pmu.map(String::from), description.map(String::from));
        Self { name, aliases: Vec::new(), pmu, kind, description }
    }

    fn spelt(names: &[&str], kind: EventKind, pmu: Option<&str>, description: &str) -> Self {
        let aliases = names[1..].iter().map(|&name| name.into()).collect();
        Self { aliases, ..Self::new(names[0].into(), kind, pmu, Some(description)) }
    }
}

impl Machine {
    /// Every name known here, by kind. A unit's boxes are listed as one, and unusable PMUs not at
    /// all. Hardware and cache names are left out where there is no core PMU.
    ///
    /// # Errors
    /// If vendor tables were named and cannot be read.
    pub fn list(&self) -> Result<Vec<Listed>> {
        let mut list = built_in();
        let core = self.core_pmus().unwrap_or_default().into_iter().next();
        list.retain(|listed| match Generic::named(&listed.name) {
            Some(generic) => {
                core.as_ref().is_some_and(|pmu| quirks::generic(self, pmu, generic, 1).is_ok())
            }
            None => true,
        });
        let generic_count = list.len();
        let mut seen = HashSet::new();
        for pmu in self.pmus().iter().flatten() {
            let unit =
                if pmu.kind() == PmuKind::Core { pmu.name() } else { pmu::unit_of(pmu.name()) };
            if seen.insert(unit.to_owned()) {
                list.extend(sysfs_events(pmu, unit));
            }
            // A table may give events to a single box.
            list.extend(self.vendor_events(pmu)?.into_iter().map(|(name, description)| {
                Listed::new(name, EventKind::Vendor, Some(unit), description.as_deref())
            }));
        }
        if let Ok(tracefs) = Tracepoints::locate(self.root()) {
            let listed = |name| Listed::new(name, EventKind::Tracepoint, Some("tracepoint"), None);
            list.extend(tracefs.matching("*", "*").into_iter().map(listed));
        }
        list[generic_count..]
            .sort_by(|a, b| (a.kind, &a.pmu, &a.name).cmp(&(b.kind, &b.pmu, &b.name)));
        list.dedup();
        Ok(list)
    }

    /// The names and descriptions that tables give to `pmu`'s events.
    pub(super) fn vendor_events(&self, pmu: &Pmu) -> Result<Vec<(String, Option<String>)>> {
        let mut events = self.tables().events(self, pmu)?;
        if self.is_c908_core(pmu) {
            events.extend(
                c908::EVENTS.iter().map(|&(_, name, text)| (name.into(), Some(text.into()))),
            );
        }
        Ok(events)
    }
}

/// The names that resolve on every machine.
pub(super) fn built_in() -> Vec<Listed> {
    let time = Listed::spelt(generic::TIME, EventKind::Time, None, "nanoseconds of wall time");
    let hardware = generic::HARDWARE
        .map(|(names, text)| Listed::spelt(names, EventKind::Hardware, None, text));
    let cache = generic::cache_names().map(|name| Listed::new(name, EventKind::Cache, None, None));
    let software = generic::SOFTWARE
        .map(|(names, text)| Listed::spelt(names, EventKind::Software, Some("software"), text));
    [time].into_iter().chain(hardware).chain(cache).chain(software).collect()
}

fn sysfs_events<'a>(pmu: &'a Pmu, unit: &'a str) -> impl Iterator<Item = Listed> + 'a {
    pmu.event_names().into_iter().filter_map(move |name| {
        let terms = pmu.definition(&name).ok()??.terms;
        let parameters = terms.split(',').filter(|term| term.ends_with("=?"));
        let name = [name.as_str()].into_iter().chain(parameters).collect::<Vec<_>>().join(",");
        Some(Listed::new(format!("{unit}/{name}/"), EventKind::Sysfs, Some(unit), Some(&terms)))
    })
}
