//! Counts in the units that people read.

use crate::event::Event;

/// A raw count of `event`, to three or four digits, with its unit.
pub(super) fn quantity(event: &Event, count: f64) -> String {
    let value = count * event.scale();
    match event.unit() {
        Some("ns") => nanoseconds(value),
        Some(unit) => format!("{} {}", plain(value), super::printable(unit)),
        None => plain(value),
    }
}

pub(super) fn nanoseconds(value: f64) -> String {
    scaled(value, 1e3, &[" ns", " µs", " ms", " s"])
}

fn plain(value: f64) -> String {
    scaled(value, 1e5, &["", " k", " M", " G", " T", " P"])
}

/// Each of `units` is 1,000 of the one before. The first serves below `first_limit`.
fn scaled(mut value: f64, first_limit: f64, units: &[&str]) -> String {
    let (mut unit, mut limit) = (0, first_limit);
    while value.round() >= limit && unit + 1 < units.len() {
        (value, unit, limit) = (value / 1e3, unit + 1, 1e3);
    }
    let decimals = match value {
        _ if unit == 0 && value.fract() == 0.0 => 0,
        // A rare event's mean must not look like 0.
        ..0.1 => 1 - value.log10().floor() as isize,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.*}{}", decimals as usize, units[unit])
}

/// An exact number, in groups of three digits.
pub(super) fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 sample` or `2 samples`.
pub(super) fn number_of(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::{grouped, nanoseconds, plain};

    #[test]
    fn a_unit_changes_where_rounding_would_reach_it() {
        let times = [0.0, 43.0, 43.26, 999.4, 999.6, 12_345.0, 999_999.0, 7.2e12].map(nanoseconds);
        let expected =
            ["0 ns", "43 ns", "43.3 ns", "999 ns", "1.00 µs", "12.3 µs", "1.00 ms", "7200 s"];
        assert_eq!(times, expected);
        assert_eq!([0.000_012, 99_999.0, 1e5].map(plain), ["0.000012", "99999", "100 k"]);
        assert_eq!([999, 1_002_003].map(grouped), ["999", "1,002,003"]);
    }
}
