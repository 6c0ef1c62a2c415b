//! The recorder, regions and their output. `cargo xtask test` runs this in every lane.

#[path = "../support/mod.rs"]
mod support;

mod examples;
mod output;
mod program;
mod recorder;
mod regions;
mod scripted;
mod statistics;

fn main() {
    let mut suite = support::Suite::default();
    statistics::add(&mut suite);
    recorder::add(&mut suite);
    regions::add(&mut suite);
    output::add(&mut suite);
    examples::add(&mut suite);
    suite.run()
}
