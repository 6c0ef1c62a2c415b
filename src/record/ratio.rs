//! The ratios that people look for, such as IPC and miss rates.

use std::fmt;

use super::Label;
use crate::event::{Event, Machine, PmuKind};

/// One event's count over another's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Ratio {
    /// Such as `IPC` or `branch miss rate`.
    pub name: &'static str,
    /// A rate is a fraction here, and prints as a percentage.
    pub value: f64,
}

impl Ratio {
    pub(super) fn value_text(&self) -> String {
        if self.name.ends_with("rate") {
            format!("{:.2}%", self.value * 100.0)
        } else {
            format!("{:.2}", self.value)
        }
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.value_text())
    }
}

/// A name, a numerator and a denominator.
const RATIOS: [[&str; 3]; 12] = [
    ["IPC", "instructions", "cycles"],
    ["GHz", "cycles", "task-clock"],
    ["branch miss rate", "branch-misses", "branches"],
    ["cache miss rate", "cache-misses", "cache-references"],
    ["L1d miss rate", "L1-dcache-load-misses", "L1-dcache-loads"],
    ["L1i miss rate", "L1-icache-load-misses", "L1-icache-loads"],
    ["LLC miss rate", "LLC-load-misses", "LLC-loads"],
    ["dTLB miss rate", "dTLB-load-misses", "dTLB-loads"],
    ["iTLB miss rate", "iTLB-load-misses", "iTLB-loads"],
    ["front-end stall rate", "stalled-cycles-frontend", "cycles"],
    ["back-end stall rate", "stalled-cycles-backend", "cycles"],
    ["branch rate", "branches", "instructions"],
];

/// The usual name of each event that is in some ratio. Codes are compared, as spellings are many.
pub(super) fn roles(events: &[Event]) -> Vec<Option<&'static str>> {
    let is_core = |event: &Event| event.encodings().iter().any(|code| code.kind == PmuKind::Core);
    let mut roles = vec![None; events.len()];
    if events.len() > 1 && events.iter().any(is_core) {
        let machine = Machine::host();
        let codes = |event: &Event| -> Vec<_> {
            event.encodings().iter().map(|code| (code.type_id, code.config)).collect()
        };
        for &name in RATIOS.iter().flat_map(|ratio| &ratio[1..]) {
            let Ok(usual) = machine.resolve(name) else { continue };
            for (role, event) in roles.iter_mut().zip(events) {
                *role = role.or((codes(event) == codes(&usual)).then_some(name));
            }
        }
    }
    roles
}

/// The ratios among `counts`, where the denominator is not 0.
pub(super) fn among<'a>(counts: impl Iterator<Item = (&'a Label, f64)> + Clone) -> Vec<Ratio> {
    let playing = |role| counts.clone().filter(move |(label, _)| label.role == Some(role));
    let ratios = RATIOS.iter().filter_map(|&[name, above, below]| {
        playing(above).find_map(|(numerator, count)| {
            // A clock has no modes to tell apart, and perf divides by it all the same.
            let (_, divisor) = playing(below).find(|(denominator, _)| {
                below == "task-clock" || denominator.access.scope == numerator.access.scope
            })?;
            (divisor > 0.0).then(|| Ratio { name, value: count / divisor })
        })
    });
    ratios.collect()
}
