//! `cargo xtask bench`

use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};

use super::run::run_program;
use crate::arch::Arch;
use crate::cargo::{self, Workspace};
use crate::command::CommandExt;
use crate::lane::Lane;
use crate::linux;
use crate::runner::Options;

#[derive(clap::Args)]
pub struct Bench {
    /// Where to measure; on the host and in every lane with a kernel if none is named
    lanes: Vec<Lane>,
    #[command(flatten)]
    options: Options,
}

impl Bench {
    pub fn run(&self, workspace: &Workspace) -> Result<ExitCode> {
        ensure!(!self.lanes.contains(&Lane::User), "qemu-user counts no instructions");
        for lane in Lane::chosen(&self.lanes).filter(|&lane| lane != Lane::User) {
            if lane == Lane::Host {
                let mut bench = cargo::host("bench");
                offer_libperf(&mut bench, None)?;
                bench.args(["--package=pmcount-benches", "--"]).args(&self.options.args).run()?;
            } else {
                let code = run_program(workspace, lane, "bin", "instructions", &self.options)?;
                if code != ExitCode::SUCCESS {
                    return Ok(code);
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Tells the benchmarks' build script where libperf is.
pub fn offer_libperf(cargo: &mut Command, arch: Option<Arch>) -> Result<()> {
    cargo.env("PMCOUNT_LIBPERF_DIR", linux::Source::new(linux::CURRENT)?.libperf(arch)?);
    Ok(())
}
