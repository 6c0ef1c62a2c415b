//! The readers against real kernels. `cargo xtask test` runs this in every lane.

#[path = "../support/mod.rs"]
mod support;

mod behaviour;
mod clock;
mod exact;
mod groups;
mod guard;
mod limits;
mod revoked;
mod soak;
mod subject;
mod targets;
#[cfg(target_arch = "x86_64")]
mod x86;

fn main() {
    if std::env::args().any(|argument| argument == limits::REPORT_RESOURCES) {
        return println!("{:?}", support::process::perf_resources());
    }
    let mut suite = support::Suite::default();
    behaviour::add(&mut suite);
    clock::add(&mut suite);
    exact::add(&mut suite);
    groups::add(&mut suite);
    guard::add(&mut suite);
    limits::add(&mut suite);
    revoked::add(&mut suite);
    targets::add(&mut suite);
    #[cfg(target_arch = "x86_64")]
    x86::add(&mut suite);
    soak::add(&mut suite);
    suite.run()
}
