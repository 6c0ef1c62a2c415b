//! Rust's standard library for other targets: from rustup, or else from conda-forge.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::command::CommandExt;
use crate::{cache, debian};

/// The `--sysroot` that `target` needs, or `None` if the compiler's own has the library.
pub fn provide(target: &str) -> Result<Option<PathBuf>> {
    let own = Command::new("rustc").args(["--print", "sysroot"]).read()?;
    let installed = libraries(Path::new(own.trim()), target);
    let version = Command::new("rustc").arg("--version").read()?;
    let name = format!("std-{target}-{}", cache::key(&version));
    {
        let cached = cache::lock(&name)?;
        if installed.exists() {
            return Ok(None);
        }
        if !cached.path.exists() && add_with_rustup(target).is_ok() && installed.exists() {
            return Ok(None);
        }
    }
    let release = version.split(' ').nth(1).context("rustc gave no version")?;
    cache::directory(&name, |sysroot| {
        ensure!(
            debian::is_present("micromamba"),
            "`rustup target add {target}` failed, and there is no micromamba to fall back on"
        );
        let destination = libraries(sysroot, target);
        fs::create_dir_all(&destination)?;
        match conda_forge(&format!("rust-std-{target}"), release) {
            Ok(prebuilt) => copy_libraries(&libraries(&prebuilt, target), &destination),
            Err(_) => build(&conda_forge("rust-src", release)?, target, &destination),
        }
    })
    .map(Some)
}

fn libraries(sysroot: &Path, target: &str) -> PathBuf {
    sysroot.join("lib/rustlib").join(target).join("lib")
}

fn add_with_rustup(target: &str) -> Result<()> {
    let _one_at_a_time = cache::lock("rustup")?;
    Command::new("rustup").args(["target", "add", target]).run()
}

/// Installs one package and returns its prefix.
fn conda_forge(package: &str, release: &str) -> Result<PathBuf> {
    let directory = cache::directory(&format!("{package}-{release}"), |directory| {
        Command::new("micromamba")
            .args(["create", "--yes", "--no-deps", "--override-channels", "--channel=conda-forge"])
            .arg("--prefix")
            .arg(directory.join("prefix"))
            .arg(format!("{package}={release}"))
            .run_quietly()
    })?;
    Ok(directory.join("prefix"))
}

/// Has cargo build the library for an empty crate, and keeps what it built.
fn build(source_prefix: &Path, target: &str, destination: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let cargo = || {
        let mut cargo = Command::new("cargo");
        cargo.current_dir(&scratch).env("CARGO_TARGET_DIR", "target");
        cargo
    };
    cargo().args(["init", "--lib", "--vcs=none", "--name=empty"]).run_quietly()?;
    fs::write(scratch.path().join("src/lib.rs"), "#![no_std]")?;
    let crates = if target.contains("-none") { "core" } else { "std,panic_unwind,test" };
    cargo()
        .args(["build", "--release", "--target", target, &format!("-Zbuild-std={crates}")])
        .env("RUSTC_BOOTSTRAP", "1")
        // As in rustup's builds: keeps std's own `libc` and the like from clashing with a user's.
        .env("RUSTFLAGS", "-Zforce-unstable-if-unmarked")
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", source_prefix.join("lib/rustlib/src/rust/library"))
        .run_quietly()?;
    copy_libraries(&scratch.path().join("target").join(target).join("release/deps"), destination)
}

fn copy_libraries(from: &Path, to: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from).min_depth(1) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir(copy)?;
        } else {
            fs::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}
