//! Explaining a name that the machine does not know.

use super::syntax::{Spec, Term, Word};
use super::tracepoint::Tracepoints;
use super::{EventError, Machine, Pmu, PmuKind, list, modifiers, pmu, terms};

/// A longer suffix of a known name is more likely a unit mask than misspelt modifiers.
const MAX_MISSPELT_MODIFIERS: usize = 3;

impl Machine {
    pub(super) fn unknown(&self, spec: &Spec) -> EventError {
        let head = spec.head;
        match &spec.suffixes[..modifiers::first_possible(&spec.suffixes)] {
            [] if spec.terms.is_some() && !head.text.contains('.') => self.unknown_pmu(head),
            [] => {
                let note =
                    head.text.contains(['.', '_']).then(|| self.why_no_tables(head)).flatten();
                unknown_event(head, note).suggesting(head.text, self.bare_names())
            }
            [suffix]
                if suffix.key.text.len() <= MAX_MISSPELT_MODIFIERS
                    && self.named(head.text).is_ok_and(|targets| !targets.is_empty()) =>
            {
                modifiers::parse(&[suffix.key]).err().unwrap_or_else(|| unknown_event(head, None))
            }
            [.., last] => {
                let text = &spec.whole.text[..last.key.end - head.start];
                self.unknown_with_colon(Word::new(text, head.start))
            }
        }
    }

    pub(super) fn unknown_on(&self, pmu: &Pmu, name: Word) -> EventError {
        match name.text.contains('.').then(|| self.why_no_tables(name)).flatten() {
            None => terms::unknown(pmu, &Term { key: name, value: None }, self.names_on(pmu)),
            note => unknown_event(name, note),
        }
    }

    fn unknown_pmu(&self, head: Word) -> EventError {
        let (message, sysfs) = (format!("unknown PMU or event `{}`", head.text), self.sysfs());
        let cores: Vec<_> = self.cores().iter().map(|(name, _)| name.as_str()).collect();
        let cause = match &cores[..] {
            _ if !sysfs.is_dir() => format!("there is no {}", sysfs.display()),
            [] if head.is("cpu") => "this machine has no hardware PMU".into(),
            cores if head.is("cpu") => format!("the core PMUs here are {}", cores.join(", ")),
            _ => {
                let names = self.candidates(|_| true).into_iter();
                let units = names.map(|(name, _)| pmu::unit_of(&name).to_owned());
                return head.error(message).suggesting(head.text, units.chain(self.bare_names()));
            }
        };
        head.error(format!("{message}: {cause}"))
    }

    /// A tracepoint, or a vendor's event with a unit mask, which is usually in capitals.
    fn unknown_with_colon(&self, name: Word) -> EventError {
        let tracefs = Tracepoints::locate(self.root());
        let note = if name.text.starts_with(|c: char| c.is_ascii_uppercase()) {
            self.why_no_tables(name)
        } else {
            tracefs.as_ref().err().map(|error| error.message().into())
        };
        let tracepoints = tracefs.iter().flat_map(|tracefs| tracefs.matching("*", "*"));
        unknown_event(name, note).suggesting(name.text, tracepoints.chain(self.bare_names()))
    }

    fn why_no_tables(&self, name: Word) -> Option<String> {
        if self.is_c908() { None } else { self.tables().absence(self, name.text) }
    }

    fn bare_names(&self) -> Vec<String> {
        let mut pmus: Vec<_> = self.pmus().into_iter().flatten().collect();
        pmus.dedup_by(|a, b| {
            a.kind() != PmuKind::Core && pmu::unit_of(a.name()) == pmu::unit_of(b.name())
        });
        let built_in = list::built_in().into_iter();
        let built_in = built_in.flat_map(|listed| listed.aliases.into_iter().chain([listed.name]));
        built_in.chain(pmus.iter().flat_map(|pmu| self.names_on(pmu))).collect()
    }

    fn names_on(&self, pmu: &Pmu) -> Vec<String> {
        let vendor = self.vendor_events(pmu).unwrap_or_default();
        pmu.event_names().into_iter().chain(vendor.into_iter().map(|(name, _)| name)).collect()
    }
}

fn unknown_event(name: Word, note: Option<String>) -> EventError {
    let note = note.map(|note| format!(" ({note})")).unwrap_or_default();
    name.error(format!("unknown event `{}`{note}", name.text))
}
