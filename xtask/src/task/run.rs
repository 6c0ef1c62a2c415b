//! `cargo xtask run`

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::cargo::{self, Workspace};
use crate::lane::Lane;
use crate::runner::{Options, Runner};
use crate::watch::Outcome;

#[derive(clap::Args)]
pub struct Run {
    lane: Lane,
    #[command(flatten)]
    program: Choice,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Choice {
    /// An example
    #[arg(long, value_name = "NAME")]
    example: Option<String>,
    /// A binary of any package
    #[arg(long, value_name = "NAME")]
    bin: Option<String>,
    /// A benchmark of any package
    #[arg(long, value_name = "NAME")]
    bench: Option<String>,
}

impl Run {
    pub fn run(&self, workspace: &Workspace) -> Result<ExitCode> {
        let Choice { example, bin, bench } = &self.program;
        let (kind, name) = [("example", example), ("bin", bin), ("bench", bench)]
            .into_iter()
            .find_map(|(kind, name)| Some((kind, name.as_ref()?)))
            .context("no program was named")?;
        run_program(workspace, self.lane, kind, name, &self.options)
    }
}

/// Builds and runs a cargo target on each machine of `lane`, until it fails on one.
pub fn run_program(
    workspace: &Workspace,
    lane: Lane,
    kind: &str,
    name: &str,
    options: &Options,
) -> Result<ExitCode> {
    let package = workspace.package_with(kind, name)?;
    for machine in lane.machines() {
        let mut build = cargo::build_optimised(machine.arch())?;
        build.args(["--all-features", &format!("--{kind}={name}")]);
        if cargo::is_product(package) {
            // The same selection as for the tests, so that the two share their dependencies.
            build.args(workspace.select_products());
        } else {
            build.arg(format!("--package={}", package.name));
            super::bench::offer_libperf(&mut build, machine.arch())?;
        }
        let built = workspace.executables(&mut build)?;
        let is_bench = kind == "bench";
        let program = built
            .iter()
            .find(|program| program.name == name && program.is_test == is_bench)
            .with_context(|| format!("cargo did not build {name}"))?;

        let runner = Runner::new(workspace, lane, machine, &[])?;
        eprintln!("== {runner}: {name}");
        // As `cargo bench` does; without it a benchmark only checks that it runs.
        let leading_args: &[&str] = if is_bench { &["--bench"] } else { &[] };
        let outcome = runner.run(program, leading_args, options, &mut io::stdout())?;
        if !outcome.is_success() {
            eprintln!("xtask: {name}: {outcome}");
            return Ok(exit_code(&outcome));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// What a shell would report.
fn exit_code(outcome: &Outcome) -> ExitCode {
    let Outcome::Ended(status) = outcome else { return ExitCode::FAILURE };
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}
