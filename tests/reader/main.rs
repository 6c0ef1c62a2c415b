//! The readers against real kernels. `cargo xtask test` runs this in every lane.

#[path = "../support/mod.rs"]
mod support;

mod behaviour;
mod subject;

fn main() {
    let mut suite = support::Suite::default();
    behaviour::add(&mut suite);
    suite.run()
}
