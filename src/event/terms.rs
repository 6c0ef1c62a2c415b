//! Filling one PMU's `config` words from terms.

use super::error::{EventError, Result};
use super::generic::is_one_of;
use super::pmu::{Definition, Field};
use super::syntax::{self, Term};
use super::{Encoding, Pmu};

/// Terms that steer perf's sampling or its display, and change no count.
const INERT: [&str; 18] = [
    "name",
    "metric-id",
    "percore",
    "period",
    "freq",
    "time",
    "branch_type",
    "call-graph",
    "stack-size",
    "max-stack",
    "nr",
    "inherit",
    "no-inherit",
    "overwrite",
    "no-overwrite",
    "aux-output",
    "aux-action",
    "aux-sample-size",
];

pub(super) fn is_inert(term: &Term) -> bool {
    is_one_of(&INERT, term.key.text)
}

/// The event that `definition` describes, with the user's `terms` in place of its own.
pub(super) fn encode(
    pmu: &Pmu,
    name: &str,
    definition: &Definition,
    terms: &[Term],
) -> Result<Encoding> {
    let in_definition = |error: EventError| {
        error.within(format_args!("`{name}` is defined as `{:.200}`", definition.terms))
    };
    let mut own = syntax::parse_terms(&definition.terms).map_err(in_definition)?;
    if own.is_empty() {
        return Err(EventError::new(format!(
            "the definition of `{name}` on {} is empty",
            pmu.name()
        )));
    }
    own.retain(|own| !terms.iter().any(|term| term.key.is(own.key.text)));
    let parameters = own.iter().filter(|term| term.value.is_some_and(|value| value.text == "?"));
    let missing: Vec<_> = parameters.map(|term| term.key.text).collect();
    if !missing.is_empty() {
        return Err(EventError::new(format!(
            "`{name}` needs a value for {}: write {}/{name},{}=N/",
            missing.join(", "),
            pmu.name(),
            missing.join("=N,"),
        )));
    }
    let mut encoding = Encoding {
        scale: definition.scale.unwrap_or(1.0),
        unit: definition.unit.clone(),
        per_package: definition.per_package,
        snapshot: definition.snapshot,
        ..pmu.blank()
    };
    apply(pmu, &own, &mut encoding).map_err(in_definition)?;
    apply(pmu, terms, &mut encoding)?;
    Ok(encoding)
}

/// Replaces the bits that `terms` cover.
///
/// The last of a repeated term wins. Different terms that share bits are ORed, as in perf, so that
/// their order does not matter.
pub(super) fn apply(pmu: &Pmu, terms: &[Term], encoding: &mut Encoding) -> Result<()> {
    let (mut covered, mut set) = ([0; 4], [0; 4]);
    for (index, term) in terms.iter().enumerate().filter(|(_, term)| !is_inert(term)) {
        let field = pmu.field(term.key.text)?.ok_or_else(|| unknown(pmu, term, []))?;
        let bits = bits(term, field)?;
        if !terms[index + 1..].iter().any(|later| later.key.is(term.key.text)) {
            covered[field.word] |= field.mask;
            set[field.word] |= bits;
        }
    }
    for (word, config) in encoding.config.iter_mut().enumerate() {
        *config = *config & !covered[word] | set[word];
    }
    Ok(())
}

fn bits(term: &Term, field: Field) -> Result<u64> {
    let (key, width) = (term.key.text, field.width());
    match term.value {
        None if width == 1 => Ok(field.mask),
        None => Err(term.key.error(format!("`{key}` has {width} bits and needs a value"))),
        Some(value) => field.spread(value.number()?).ok_or_else(|| {
            let largest = u64::MAX >> (64 - width);
            value.error(format!("{} is too large: `{key}` goes up to {largest:#x}", value.text))
        }),
    }
}

/// The error for a term that is no field of `pmu`, nor one of its `events`.
pub(super) fn unknown(
    pmu: &Pmu,
    term: &Term,
    events: impl IntoIterator<Item = String>,
) -> EventError {
    let mut fields = pmu.field_names();
    fields.sort();
    fields.push("config".into());
    let what = if term.value.is_some() { "term" } else { "event or term" };
    let (pmu, key, list) = (pmu.name(), term.key.text, fields.join(", "));
    term.key
        .error(format!("{pmu} has no {what} `{key}` (its terms are {list})"))
        .suggesting(key, fields.into_iter().chain(events))
}
