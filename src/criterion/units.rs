//! An event's unit, in criterion's output.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use ::criterion::Throughput;
use ::criterion::measurement::{Measurement, ValueFormatter, WallTime};

use crate::event::Event;

const PREFIXES: [(f64, &str); 3] = [(1e12, "T "), (1e9, "G "), (1e6, "M ")];

#[derive(Debug)]
pub(super) enum Units {
    /// Shown as criterion shows wall time.
    Nanoseconds,
    /// The event's unit, or else its name.
    Of(&'static str),
}

impl Units {
    pub fn of(event: &Event) -> Self {
        match event.unit() {
            Some("ns") => Self::Nanoseconds,
            unit => Self::Of(interned(unit.unwrap_or(event.name()))),
        }
    }
}

/// criterion wants its units for ever, so each is kept once.
fn interned(unit: &str) -> &'static str {
    static UNITS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut units = UNITS.lock().unwrap_or_else(PoisonError::into_inner);
    let unit = units.get(unit).copied().unwrap_or_else(|| unit.to_owned().leak());
    units.insert(unit);
    unit
}

fn divide(values: &mut [f64], divisor: f64) {
    values.iter_mut().for_each(|value| *value /= divisor);
}

impl ValueFormatter for Units {
    fn scale_values(&self, typical: f64, values: &mut [f64]) -> &'static str {
        let Self::Of(unit) = *self else {
            return WallTime.formatter().scale_values(typical, values);
        };
        PREFIXES.iter().find(|(size, _)| typical >= *size).map_or(unit, |(size, prefix)| {
            divide(values, *size);
            interned(&format!("{prefix}{unit}"))
        })
    }

    /// A cost, as in cycles per byte, where criterion gives a speed.
    fn scale_throughputs(&self, typical: f64, of: &Throughput, values: &mut [f64]) -> &'static str {
        let Self::Of(unit) = *self else {
            return WallTime.formatter().scale_throughputs(typical, of, values);
        };
        let (amount, item) = match *of {
            Throughput::Bits(bits) => (bits, "bit"),
            Throughput::Bytes(bytes) | Throughput::BytesDecimal(bytes) => (bytes, "byte"),
            Throughput::Elements(elements) | Throughput::ElementsAndBytes { elements, .. } => {
                (elements, "element")
            }
        };
        divide(values, amount as f64);
        interned(&format!("{unit}/{item}"))
    }

    fn scale_for_machines(&self, _: &mut [f64]) -> &'static str {
        if let Self::Of(unit) = *self { unit } else { "ns" }
    }
}
