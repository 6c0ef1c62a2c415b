//! Cross builds and the QEMU lanes. `docs/lanes.md` describes them.

mod arch;
mod cache;
mod cargo;
mod command;
mod debian;
mod guest;
mod lane;
mod linux;
mod runner;
mod sysroot;
mod tally;
mod task;
mod watch;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::cargo::Workspace;

/// Builds, checks and runs pmcount, on this machine and under QEMU
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the tests on the host and in the lanes
    Test(task::test::Test),
    /// Run one program in a lane
    Run(task::run::Run),
    /// Time reads on the host, and count their instructions in the lanes
    Bench(task::bench::Bench),
    /// Run rustfmt, and clippy and rustdoc for each architecture
    Lint,
    /// Check other CPUs and systems, bare metal, and each feature alone
    Targets,
    /// Use the crates from outside the checkout, as packages and through git
    Package,
}

fn main() -> ExitCode {
    run(Task::parse()).unwrap_or_else(|error| {
        eprintln!("xtask: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(task: Task) -> Result<ExitCode> {
    let workspace = Workspace::find()?;
    match task {
        Task::Run(run) => return run.run(&workspace),
        Task::Bench(bench) => return bench.run(&workspace),
        Task::Test(test) => test.run(&workspace)?,
        Task::Lint => task::lint::run(&workspace)?,
        Task::Targets => task::targets::run(&workspace)?,
        Task::Package => task::package::run(&workspace)?,
    }
    Ok(ExitCode::SUCCESS)
}
