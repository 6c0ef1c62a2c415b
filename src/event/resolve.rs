//! Deciding what kind of event each item of a string is.

use super::error::{EventError, Result};
use super::generic::{self, Generic, TYPE_BREAKPOINT, TYPE_SOFTWARE, TYPE_TRACEPOINT};
use super::syntax::{self, Item, Spec, Term, Word};
use super::tracepoint::Tracepoints;
use super::{Encoding, Event, Machine, PmuKind, files, modifiers, terms};

/// libpfm's attributes, as in `UOPS_ISSUED:ANY:c=1:i=1`, and the terms that they stand for.
const LIBPFM_ATTRIBUTES: [(&str, &str); 4] =
    [("c", "cmask"), ("i", "inv"), ("e", "edge"), ("t", "any")];

const MAX_EVENTS: usize = 4096;

impl Machine {
    /// Resolves a string that names exactly one event.
    ///
    /// # Errors
    /// If it is malformed, names nothing here, or names several events.
    pub fn resolve(&self, text: &str) -> Result<Event> {
        let events: Vec<_> = self.resolve_list(text)?.into_iter().flatten().collect();
        <[Event; 1]>::try_from(events).map(|[event]| event).map_err(|events| {
            let error = EventError::new(format!("expected one event, found {}", events.len()));
            error.at(0..text.len()).in_input(text)
        })
    }

    /// Resolves a list such as `{cycles,instructions}:u,page-faults`. Each inner list is a group in
    /// braces or a single event.
    ///
    /// # Errors
    /// If any part is malformed or names nothing here.
    pub fn resolve_list(&self, text: &str) -> Result<Vec<Vec<Event>>> {
        let groups = syntax::parse_list(text).and_then(|items| self.groups(&items));
        groups.map_err(|error| if error.span().is_some() { error.in_input(text) } else { error })
    }

    fn groups(&self, items: &[Item]) -> Result<Vec<Vec<Event>>> {
        let mut count = 0;
        let mut events = |spec: &Spec| {
            let events = self.events(spec).map_err(|error| error.at(spec.whole.span()))?;
            count += events.len();
            if count > MAX_EVENTS {
                return Err(spec.whole.error(format!("over the limit of {MAX_EVENTS} events")));
            }
            Ok(events)
        };
        let mut groups = Vec::new();
        for item in items {
            match item {
                Item::Single(spec) => groups.extend(events(spec)?.into_iter().map(|e| vec![e])),
                Item::Group(specs) => {
                    groups
                        .push(specs.iter().map(&mut events).collect::<Result<Vec<_>>>()?.concat());
                }
            }
        }
        Ok(groups)
    }

    /// One event, unless a pattern matches several tracepoints.
    fn events(&self, spec: &Spec) -> Result<Vec<Event>> {
        if let Some(event) = built_in(spec)? {
            return Ok(vec![event]);
        }
        match self.counted_by_pmus(spec)? {
            Some(event) => Ok(vec![event]),
            None => self.tracepoints(spec),
        }
    }

    fn counted_by_pmus(&self, spec: &Spec) -> Result<Option<Event>> {
        let head = spec.head.text;
        if spec.terms.is_some() && spec.suffixes.is_empty() && Generic::named(head).is_none() {
            let pmus = self.boxes(head)?;
            if !pmus.is_empty() {
                return event(spec, 0, |terms| self.encode_terms(pmus, terms)).map(Some);
            }
        }
        if let (Some(type_id), Some(config)) = (syntax::number(head), spec.suffixes.first()) {
            let targets = self.numbered(type_id, config.key.number()?)?;
            return event(spec, 1, |terms| self.encode(targets, terms)).map(Some);
        }
        // libpfm writes `EVENT:UMASK` for `EVENT.UMASK`, and a mask such as `S` may look like a modifier.
        for used in modifiers::first_possible(&spec.suffixes)..=spec.suffixes.len() {
            let masks = spec.suffixes[..used].iter().map(|suffix| suffix.key.text);
            let name = [head].into_iter().chain(masks).collect::<Vec<_>>().join(".");
            let targets = self.named(&name)?;
            if !targets.is_empty() {
                return event(spec, used, |terms| self.encode(targets, terms)).map(Some);
            }
        }
        Ok(None)
    }

    fn tracepoints(&self, spec: &Spec) -> Result<Vec<Event>> {
        let Some(suffix) = spec.suffixes.first() else { return Err(self.unknown(spec)) };
        let (system, name) = (spec.head.text, suffix.key.text);
        let tracefs = Tracepoints::locate(self.root()).map_err(|_| self.unknown(spec))?;
        let names = tracefs.matching(system, name);
        if names.is_empty() {
            return Err(self.unknown(spec));
        }
        let is_pattern = files::is_pattern(system) || files::is_pattern(name);
        let tracepoint = |name: String| {
            let id = tracefs.id(&name)?;
            let encoding = Encoding::new("tracepoint", PmuKind::Other, TYPE_TRACEPOINT, id);
            let event = without_fields(spec, 1, vec![encoding])?;
            Ok(if is_pattern { Event { name, ..event } } else { event })
        };
        names.into_iter().map(tracepoint).collect()
    }
}

/// The events that are the same on every machine.
fn built_in(spec: &Spec) -> Result<Option<Event>> {
    let head = spec.head;
    if generic::is_one_of(generic::TIME, head.text) {
        let name = without_fields(spec, 0, Vec::new())?.name;
        return Ok(Some(Event { name, ..Event::time() }));
    }
    if head.is("user_time") || head.is("system_time") {
        return Err(head.error("perf takes this from getrusage, not from a counter; `task-clock` is user and system time together"));
    }
    if head.is("mem") && !spec.suffixes.is_empty() {
        return breakpoint(spec).map(Some);
    }
    let software = |config| Encoding::new("software", PmuKind::Software, TYPE_SOFTWARE, config);
    generic::software(head.text).map(|id| without_fields(spec, 0, vec![software(id)])).transpose()
}

/// `mem:ADDRESS[/LENGTH][:rwx]`.
fn breakpoint(spec: &Spec) -> Result<Event> {
    const READ: u32 = 1;
    const WRITE: u32 = 2;
    const EXECUTE: u32 = 4;
    let access_of = |word: Word| {
        word.text.chars().try_fold(0, |bits, letter| match letter.to_ascii_lowercase() {
            'r' => Some(bits | READ),
            'w' => Some(bits | WRITE),
            'x' => Some(bits | EXECUTE),
            _ => None,
        })
    };
    let access = spec.suffixes.get(1).and_then(|suffix| access_of(suffix.key));
    let bp_type = access.unwrap_or(READ | WRITE);
    if bp_type > EXECUTE {
        return Err(spec.suffixes[1]
            .key
            .error("a breakpoint watches either data (r, w) or code (x)"));
    }
    let length = match spec.length {
        Some(length) => match length.number()? {
            bytes @ 1..=8 => bytes,
            _ => return Err(length.error("a breakpoint watches 1 to 8 bytes")),
        },
        // x86 wants the size of a pointer for code; elsewhere it is that of an instruction.
        None if bp_type == EXECUTE && cfg!(target_arch = "x86_64") => 8,
        None => 4,
    };
    let encoding = Encoding {
        config: [0, spec.suffixes[0].key.number()?, length, 0],
        bp_type,
        ..Encoding::new("breakpoint", PmuKind::Other, TYPE_BREAKPOINT, 0)
    };
    without_fields(spec, 1 + usize::from(access.is_some()), vec![encoding])
}

/// An event that has no fields for terms to set.
fn without_fields(spec: &Spec, used: usize, encodings: Vec<Encoding>) -> Result<Event> {
    event(spec, used, |terms| match terms.iter().find(|term| !terms::is_inert(term)) {
        Some(term) => Err(term.key.error(format!("this event takes no term `{}`", term.key.text))),
        None => Ok(encodings),
    })
}

/// Completes an event whose name took the first `used` suffixes.
fn event(
    spec: &Spec,
    used: usize,
    encode: impl FnOnce(&[Term]) -> Result<Vec<Encoding>>,
) -> Result<Event> {
    let mut letters = spec.modifiers.clone();
    let mut terms = spec.terms.clone().unwrap_or_default();
    for &Term { key, value } in &spec.suffixes[used..] {
        match value {
            None => letters.push(key),
            Some(value) if generic::is_one_of(&["u", "k"], key.text) => {
                if value.number()? == 0 {
                    return Err(
                        key.error("name the levels to count, as in `:u`, not those to leave out")
                    );
                }
                letters.push(key);
            }
            Some(_) => terms.push(Term { key: libpfm_term(key), value }),
        }
    }
    let name = match terms.iter().rfind(|term| term.key.is("name")) {
        Some(term) => {
            let name = term.value.filter(|name| !name.text.is_empty());
            name.ok_or_else(|| term.key.error("`name` needs a value"))?
        }
        None => spec.whole,
    };
    let modifiers = modifiers::parse(&letters)?;
    Ok(Event { name: name.text.into(), encodings: encode(&terms)?, modifiers })
}

fn libpfm_term(key: Word) -> Word {
    let known = LIBPFM_ATTRIBUTES.iter().find(|(attribute, _)| key.is(attribute));
    known.map_or(key, |(_, term)| Word { text: term, ..key })
}
