//! `cargo xtask lint`

use anyhow::Result;

use crate::arch::Arch;
use crate::cargo::{self, Workspace};
use crate::command::CommandExt;

pub fn run(workspace: &Workspace) -> Result<()> {
    cargo::host("fmt").args(["--all", "--check"]).run()?;
    for arch in [None].into_iter().chain(Arch::ALL.map(Some)) {
        let mut clippy = cargo::for_machine("clippy", arch)?;
        clippy.args(["--workspace", "--all-targets", "--all-features"]);
        clippy.args(arch.map(|_| "--exclude=xtask"));
        clippy.args(["--", "--deny=warnings"]).run()?;

        let mut rustdoc = cargo::for_machine("doc", arch)?;
        rustdoc.args(workspace.select_products()).args(["--no-deps", "--all-features"]);
        rustdoc.arg("--config=build.rustdocflags=['--deny=warnings']").run()?;
    }
    Ok(())
}
