//! As many of some events as this machine can count.

use std::fmt;

use crate::{Builder, DynGroup, Result};

/// Events that could not be opened.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Missing {
    /// The events, as they were named.
    pub events: String,
    /// The cause and the remedy.
    pub reason: String,
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Most reasons begin so already.
        let lead = format!("cannot count `{}`: ", self.events);
        write!(f, "{lead}{}", self.reason.strip_prefix(&lead).unwrap_or(&self.reason))
    }
}

/// Opens those of `events` that can be counted together, and says why the others cannot.
/// Where counters are few, the earlier events get them.
///
/// ```
/// let (group, missing) = pmcount::record::available(["time", "cycles", "instructions"])?;
/// missing.iter().for_each(|missing| eprintln!("{missing}"));
/// let recorder = pmcount::Recorder::new(group);
/// # Ok::<(), pmcount::Error>(())
/// ```
///
/// # Errors
/// If none can be counted.
pub fn available(events: impl IntoIterator<Item: AsRef<str>>) -> Result<(DynGroup, Vec<Missing>)> {
    let builder = Builder::new();
    let names: Vec<_> = events.into_iter().collect();
    let refusal = match builder.dyn_group(&names) {
        Ok(group) => return Ok((group, Vec::new())),
        Err(refusal) => refusal,
    };
    let (mut kept, mut missing) = (Vec::new(), Vec::new());
    for name in names.iter().map(AsRef::as_ref).filter(|name| !name.trim().is_empty()) {
        match builder.dyn_group(kept.iter().chain([&name])) {
            Ok(_) => kept.push(name),
            Err(error) => missing.push(Missing { events: name.into(), reason: error.to_string() }),
        }
    }
    if kept.is_empty() { Err(refusal) } else { Ok((builder.dyn_group(kept)?, missing)) }
}
