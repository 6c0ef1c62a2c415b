//! `cargo xtask targets`

use anyhow::Result;

use crate::cargo::{self, Workspace};
use crate::command::CommandExt;

const LIBRARY: &str = "pmcount";

/// Subcommand, package and target. Features stay at their defaults, which need no C compiler.
const BUILDS: [(&str, &str, &str); 4] = [
    ("build", LIBRARY, "x86_64-unknown-linux-musl"),
    ("check", LIBRARY, "powerpc64le-unknown-linux-gnu"),
    ("check", LIBRARY, "aarch64-apple-darwin"),
    ("build", "pmcount-arch", "riscv64gc-unknown-none-elf"),
];

pub fn run(workspace: &Workspace) -> Result<()> {
    for (subcommand, package, target) in BUILDS {
        eprintln!("== {package} for {target}");
        cargo::for_target(subcommand, target, &[])?.args(["--package", package]).run()?;
    }
    let library = workspace.package_with("lib", LIBRARY)?;
    for feature in [""].into_iter().chain(library.features.keys().map(String::as_str)) {
        eprintln!("== {LIBRARY} with features [{feature}]");
        cargo::host("check")
            .args(["--package", LIBRARY, "--no-default-features", "--features", feature])
            .run()?;
    }
    Ok(())
}
