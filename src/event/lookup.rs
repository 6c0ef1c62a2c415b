//! Finding the PMUs that count a name, and its encoding on each.

use super::error::{EventError, Result};
use super::generic::{Generic, TYPE_CACHE, TYPE_HARDWARE, TYPE_RAW};
use super::machine::Candidate;
use super::pmu::{self, Definition};
use super::syntax::{self, Term, Word};
use super::{Encoding, Machine, Pmu, PmuKind, quirks, terms};

/// What a name stands for on one PMU, before the user's terms.
#[derive(Clone)]
pub(super) enum Meaning {
    Generic(Generic),
    Raw(u64),
    Defined { name: String, definition: Definition },
}

pub(super) type Targets = Vec<(Pmu, Meaning)>;

impl Machine {
    /// Where a bare name counts; nowhere if it is unknown.
    ///
    /// Core PMUs hide the others: a core's count and a box's make no sum, and there may be
    /// hundreds of boxes to search.
    pub(super) fn named(&self, name: &str) -> Result<Targets> {
        if let Some(meaning) =
            Generic::named(name).map(Meaning::Generic).or_else(|| certainly_raw(name))
        {
            return self.on_each_core(&meaning);
        }
        let mut targets = self.defining(name, self.cores())?;
        if targets.is_empty() {
            targets = self.defining(name, &self.candidates(|_| true))?;
        }
        match syntax::raw_code(name) {
            Some(raw) if targets.is_empty() => self.on_each_core(&Meaning::Raw(raw)),
            _ => Ok(targets),
        }
    }

    /// Where perf's `TYPE:CONFIG` counts.
    pub(super) fn numbered(&self, type_id: u64, config: u64) -> Result<Targets> {
        match u32::try_from(type_id) {
            Ok(type_id @ (TYPE_HARDWARE | TYPE_CACHE)) if config >> 32 == 0 => {
                self.on_each_core(&Meaning::Generic(Generic { type_id, config }))
            }
            Ok(TYPE_RAW) => self.on_each_core(&Meaning::Raw(config)),
            _ => {
                let mut pmus = self.pmus().into_iter().flatten();
                let pmu = pmus.find(|pmu| u64::from(pmu.type_id()) == type_id);
                let pmu =
                    pmu.ok_or_else(|| EventError::new(format!("no PMU has type {type_id}")))?;
                Ok(vec![(pmu, Meaning::Raw(config))])
            }
        }
    }

    fn on_each_core(&self, meaning: &Meaning) -> Result<Targets> {
        let mut cores = self.core_pmus()?;
        if cores.is_empty() {
            cores.push(Pmu::absent_core(&self.sysfs()));
        }
        Ok(cores.into_iter().map(|pmu| (pmu, meaning.clone())).collect())
    }

    /// Those of `pmus` that define `name`. A broken one matters only if it has the event.
    fn defining(&self, name: &str, pmus: &[Candidate]) -> Result<Targets> {
        let mut targets = Vec::new();
        for (dir, pmu) in pmus {
            match pmu {
                Ok(pmu) => {
                    targets.extend(self.defined(pmu, name)?.map(|meaning| (pmu.clone(), meaning)))
                }
                Err(error) if pmu::event_file(&self.sysfs().join(dir), name).is_some() => {
                    return Err(error.clone());
                }
                Err(_) => {}
            }
        }
        Ok(targets)
    }

    fn defined(&self, pmu: &Pmu, name: &str) -> Result<Option<Meaning>> {
        let definition = self.definition(pmu, name)?;
        Ok(definition.map(|definition| Meaning::Defined { name: name.into(), definition }))
    }

    /// What `name` means between the slashes of `pmu`, where sysfs comes before generic names.
    fn meaning_on(&self, pmu: &Pmu, name: &str) -> Result<Option<Meaning>> {
        if let Some(raw) = certainly_raw(name) {
            return Ok(Some(raw));
        }
        let generic = Generic::named(name).filter(|_| pmu.kind() == PmuKind::Core);
        let other =
            generic.map(Meaning::Generic).or_else(|| syntax::raw_code(name).map(Meaning::Raw));
        Ok(self.defined(pmu, name)?.or(other))
    }

    /// Encodes `pmu/terms/`, where one of the terms may name an event.
    pub(super) fn encode_terms(&self, pmus: Vec<Pmu>, terms: &[Term]) -> Result<Vec<Encoding>> {
        let mut encodings = Vec::new();
        let mut unknown = None;
        for pmu in &pmus {
            let (name, fields) = split_name(pmu, terms)?;
            let Some(name) = name else {
                encodings.push(self.encode_one(pmu, &Meaning::Raw(0), &fields)?);
                continue;
            };
            // A pattern may match PMUs of several units, of which only some have the event.
            match self.meaning_on(pmu, name.text)? {
                Some(meaning) => encodings.push(self.encode_one(pmu, &meaning, &fields)?),
                None => unknown = unknown.or(Some((pmu, name))),
            }
        }
        match unknown {
            Some((pmu, name)) if encodings.is_empty() => Err(self.unknown_on(pmu, name)),
            _ => summable(encodings),
        }
    }

    pub(super) fn encode(&self, targets: Targets, terms: &[Term]) -> Result<Vec<Encoding>> {
        let encodings = targets.iter().map(|(pmu, meaning)| self.encode_one(pmu, meaning, terms));
        summable(encodings.collect::<Result<_>>()?)
    }

    fn encode_one(&self, pmu: &Pmu, meaning: &Meaning, terms: &[Term]) -> Result<Encoding> {
        let encoding = match meaning {
            Meaning::Defined { name, definition } => terms::encode(pmu, name, definition, terms)?,
            Meaning::Raw(code) => {
                let mut encoding = Encoding { config: [*code, 0, 0, 0], ..pmu.blank() };
                terms::apply(pmu, terms, &mut encoding)?;
                encoding
            }
            Meaning::Generic(generic) => {
                let mut encoding = quirks::generic(self, pmu, *generic, self.cores().len())?;
                let config = encoding.config[0];
                terms::apply(pmu, terms, &mut encoding)?;
                if encoding.config[0] != config {
                    return Err(EventError::new(
                        "a generic event has no fields in `config`; use the PMU's own name or code",
                    ));
                }
                encoding
            }
        };
        quirks::review(self, pmu, encoding)
    }
}

/// A raw code with a digit in it. `read` could be the code 0xead, but is more likely a name.
fn certainly_raw(name: &str) -> Option<Meaning> {
    syntax::raw_code(name).filter(|_| name.contains(|c: char| c.is_ascii_digit())).map(Meaning::Raw)
}

/// Parts the term that names an event, bare or as `event=name`, from those that set fields.
fn split_name<'a>(pmu: &Pmu, terms: &[Term<'a>]) -> Result<(Option<Word<'a>>, Vec<Term<'a>>)> {
    let (mut name, mut fields) = (None::<Word>, Vec::new());
    for term in terms.iter().filter(|term| !terms::is_inert(term)) {
        let is_name = |word: &Word| word.text.starts_with(|c: char| c.is_ascii_alphabetic());
        let candidate = match term.value {
            None if pmu.field(term.key.text)?.is_none() => Some(term.key),
            value => value.filter(|value| term.key.is("event") && is_name(value)),
        };
        match (candidate, name) {
            (None, _) => fields.push(*term),
            (Some(_), None) => name = candidate,
            (Some(second), Some(first)) => {
                return Err(second
                    .error(format!(
                        "neither `{}` nor `{}` is a term of {}, and only one can be the event",
                        first.text,
                        second.text,
                        pmu.name()
                    ))
                    .suggesting(second.text, pmu.field_names()));
            }
        }
    }
    Ok((name, fields))
}

/// Leaves out boxes whose CPUs are all offline, and checks that the rest can be added up.
fn summable(mut encodings: Vec<Encoding>) -> Result<Vec<Encoding>> {
    let offline = |e: &Encoding| {
        e.kind == PmuKind::Uncore && e.cpus.as_ref().is_some_and(|cpus| cpus.is_empty())
    };
    if let Some(first) = encodings.first().filter(|_| encodings.iter().all(offline)) {
        return Err(EventError::new(format!(
            "{} has no CPU online: its `cpumask` is empty",
            first.pmu
        )));
    }
    encodings.retain(|encoding| !offline(encoding));
    let differ =
        |a: &Encoding, b: &Encoding| (a.kind, a.scale, &a.unit) != (b.kind, b.scale, &b.unit);
    match encodings.windows(2).find(|pair| differ(&pair[0], &pair[1])) {
        Some([a, b]) => Err(EventError::new(format!(
            "{} and {} count this in different ways; choose one, as in {}/.../",
            a.pmu,
            b.pmu,
            pmu::unit_of(&a.pmu)
        ))),
        _ => Ok(encodings),
    }
}
