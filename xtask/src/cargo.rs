//! The workspace, and cargo commands that build it for any target.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use cargo_metadata::{Message, Metadata, MetadataCommand, Package, Target};

use crate::arch::Arch;
use crate::command::CommandExt;
use crate::sysroot;

pub struct Workspace(Metadata);

pub struct Executable {
    pub name: String,
    pub path: PathBuf,
    pub package_directory: PathBuf,
    pub is_test: bool,
    pub is_of_product: bool,
}

impl Workspace {
    pub fn find() -> Result<Self> {
        Ok(Self(MetadataCommand::new().no_deps().exec()?))
    }

    pub fn root(&self) -> PathBuf {
        self.0.workspace_root.clone().into()
    }

    pub fn products(&self) -> impl Iterator<Item = &Package> {
        self.0.packages.iter().filter(|package| is_product(package))
    }

    pub fn select_products(&self) -> Vec<String> {
        self.products().map(|package| format!("--package={}", package.name)).collect()
    }

    /// The package that has a target such as the `example` called `hot_loop`.
    pub fn package_with(&self, kind: &str, name: &str) -> Result<&Package> {
        let is_wanted = |target: &Target| target.name == name && target.is_kind(kind.into());
        let mut packages = self.0.packages.iter();
        packages
            .find(|package| package.targets.iter().any(is_wanted))
            .with_context(|| format!("the workspace has no {kind} called {name}"))
    }

    /// Runs a `cargo build` and returns the executables that it made or found fresh.
    pub fn executables(&self, build: &mut Command) -> Result<Vec<Executable>> {
        let messages = build.arg("--message-format=json-render-diagnostics").read()?;
        let executable = |message| {
            let Message::CompilerArtifact(artifact) = message else { return None };
            Some(Executable {
                is_of_product: self.products().any(|package| package.id == artifact.package_id),
                name: artifact.target.name,
                path: artifact.executable?.into(),
                package_directory: artifact.manifest_path.parent()?.into(),
                is_test: artifact.profile.test,
            })
        };
        let mut executables: Vec<_> =
            Message::parse_stream(messages.as_bytes()).flatten().filter_map(executable).collect();
        executables.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(executables)
    }
}

/// Whether it is published, as opposed to being a tool of the project.
pub fn is_product(package: &Package) -> bool {
    package.publish.is_none()
}

pub fn host(subcommand: &str) -> Command {
    let mut cargo = Command::new("cargo");
    cargo.arg(subcommand);
    cargo
}

/// A command for `target`, which needs no more than its standard library.
pub fn for_target(subcommand: &str, target: &str, rustc_flags: &[&str]) -> Result<Command> {
    let sysroot = sysroot::provide(target)?.map(|path| format!("--sysroot={}", path.display()));
    let flags: Vec<&str> = rustc_flags.iter().copied().chain(sysroot.as_deref()).collect();
    let mut cargo = host(subcommand);
    cargo.args(["--target", target]);
    // With `--target`, the flags reach neither build scripts nor procedural macros.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    cargo.args(sysroot.map(|flag| format!("--config=build.rustdocflags=[{flag:?}]")));
    Ok(cargo)
}

/// A command for the host, or one that can compile C and link statically for `arch`.
pub fn for_machine(subcommand: &str, arch: Option<Arch>) -> Result<Command> {
    let Some(arch) = arch else { return Ok(host(subcommand)) };
    arch.require_c_toolchain()?;
    let linker = format!("-Clinker={}", arch.tool("gcc"));
    let target = arch.rust_target();
    let mut cargo = for_target(subcommand, target, &[&linker, "-Ctarget-feature=+crt-static"])?;
    cargo.env(format!("CC_{}", target.replace('-', "_")), arch.tool("gcc"));
    Ok(cargo)
}

/// An optimised build for `arch`, or else the host.
pub fn build_optimised(arch: Option<Arch>) -> Result<Command> {
    let mut cargo = for_machine("build", arch)?;
    cargo.arg("--profile=lanes");
    Ok(cargo)
}
