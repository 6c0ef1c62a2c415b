//! Explaining a name that the machine does not know.

use super::syntax::{Spec, Term, Word};
use super::tracepoint::Tracepoints;
use super::{EventError, Machine, Pmu, list, modifiers, pmu, terms};

impl Machine {
    pub(super) fn unknown(&self, spec: &Spec) -> EventError {
        let head = spec.head;
        let is_name =
            |suffix: &&Term| suffix.value.is_none() && modifiers::parse(&[suffix.key]).is_err();
        match spec.suffixes.first().filter(is_name) {
            Some(suffix) => self.unknown_pair(head, suffix.key),
            None if spec.terms.is_some() => self.unknown_pmu(head),
            None => {
                let message =
                    format!("unknown event `{}`{}", head.text, self.table_hint(head.text));
                head.error(message).suggesting(head.text, self.bare_names())
            }
        }
    }

    pub(super) fn unknown_on(&self, pmu: &Pmu, name: Word) -> EventError {
        terms::unknown(pmu, &Term { key: name, value: None }, self.names_on(pmu))
    }

    fn unknown_pmu(&self, head: Word) -> EventError {
        let note = match self.core_names() {
            _ if !self.sysfs().is_dir() => format!(": there is no {}", self.sysfs().display()),
            [] if head.is("cpu") => {
                ": this machine has no hardware PMU, like most virtual ones".into()
            }
            cores if head.is("cpu") => format!(": the core PMUs here are {}", cores.join(", ")),
            _ => String::new(),
        };
        let names = self.names_where(|_| true);
        let units = names.iter().map(|name| pmu::unit_of(name).to_owned());
        let error = head.error(format!("unknown PMU or event `{}`{note}", head.text));
        if note.is_empty() {
            error.suggesting(head.text, units.chain(self.bare_names()))
        } else {
            error
        }
    }

    /// `a:b` is a tracepoint, or a vendor's event with a unit mask.
    fn unknown_pair(&self, first: Word, second: Word) -> EventError {
        let typed = format!("{}:{}", first.text, second.text);
        let (tracepoints, note) = match Tracepoints::locate(self.root()) {
            Ok(tracefs) => (tracefs.matching("*", "*"), String::new()),
            Err(error) => (Vec::new(), format!("; {}", error.message())),
        };
        let hint = self.table_hint(&typed);
        let error = EventError::new(format!("unknown event `{typed}`{hint}"));
        let error = error.suggesting(&typed, self.bare_names().into_iter().chain(tracepoints));
        let error = if error.suggestions().is_empty() && hint.is_empty() {
            EventError::new(format!("{}{note}", error.message()))
        } else {
            error
        };
        error.at(first.start..second.end)
    }

    /// Why there are no vendor names, if `name` looks like one.
    fn table_hint(&self, name: &str) -> String {
        let _ = name;
        String::new()
    }

    fn bare_names(&self) -> Vec<String> {
        let built_in = list::built_in().into_iter();
        let mut names: Vec<_> =
            built_in.flat_map(|listed| listed.aliases.into_iter().chain([listed.name])).collect();
        let mut pmus: Vec<_> = self.pmus().into_iter().flatten().collect();
        pmus.dedup_by(|a, b| {
            a.kind() != super::PmuKind::Core && pmu::unit_of(a.name()) == pmu::unit_of(b.name())
        });
        names.extend(pmus.iter().flat_map(|pmu| self.names_on(pmu)));
        names
    }

    fn names_on(&self, pmu: &Pmu) -> Vec<String> {
        let vendor = self.vendor_events(pmu).unwrap_or_default();
        pmu.event_names().into_iter().chain(vendor.into_iter().map(|(name, _)| name)).collect()
    }
}
