//! Uncore and top-down through the real kernel, on sysfs trees that point at events which it has.

#[path = "../support/mod.rs"]
mod support;
mod topdown;
mod tree;
mod uncore;

fn main() {
    let mut suite = support::Suite::default();
    topdown::add(&mut suite);
    uncore::add(&mut suite);
    suite.run();
}

#[track_caller]
fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!((value - expected).abs() <= tolerance, "{value} is not {expected} ± {tolerance}");
}
