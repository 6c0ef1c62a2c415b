//! System packages: installed on Debian, named elsewhere.

use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::cache;
use crate::command::CommandExt;

/// Makes sure of each need: a program or an absolute path, and the Debian package that has it.
pub fn require(needs: &[(&str, &str)]) -> Result<()> {
    let (files, packages): (Vec<&str>, Vec<&str>) =
        needs.iter().copied().filter(|(file, _)| !is_present(file)).unzip();
    if files.is_empty() {
        return Ok(());
    }
    let missing =
        format!("missing {} (Debian 12 packages: {})", files.join(", "), packages.join(" "));
    ensure!(is_debian(), missing);
    eprintln!("xtask: installing {}", packages.join(" "));
    install(&packages).context(missing)
}

pub fn is_present(file: &str) -> bool {
    // Joining an absolute path yields that path.
    let search = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&search).any(|directory| directory.join(file).is_file())
}

fn is_debian() -> bool {
    fs::read_to_string("/etc/os-release")
        .is_ok_and(|release| release.lines().any(|line| line == "ID=debian"))
}

fn install(packages: &[&str]) -> Result<()> {
    let _one_at_a_time = cache::lock("apt")?;
    apt_get()?.arg("update").run_quietly()?;
    apt_get()?.args(["install", "--yes", "--no-install-recommends"]).args(packages).run_quietly()
}

fn apt_get() -> Result<Command> {
    let is_root = fs::metadata("/proc/self")?.uid() == 0;
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-o", "DPkg::Lock::Timeout=300"]);
    Ok(command)
}
