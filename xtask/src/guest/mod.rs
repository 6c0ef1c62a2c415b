//! A whole machine under QEMU. It boots afresh for each program, so that no program sees the
//! sysctls or offline CPUs that another left.

mod archive;
mod console;
mod device_tree;

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use xtask_init::{COMMAND_FILE, DIRECTORY_FILE, ENVIRONMENT_FILE};

use self::archive::Archive;
use self::console::Console;
pub use self::device_tree::DeviceTree;
use crate::arch::Arch;
use crate::cargo::{self, Workspace};
use crate::watch::{Outcome, watch};
use crate::{debian, linux};

#[derive(Clone, Copy)]
pub struct Board {
    pub arch: Arch,
    pub linux: &'static str,
    /// QEMU's `-machine`.
    pub machine: &'static str,
    /// QEMU's `-cpu`.
    pub cpu: &'static str,
    pub cpus: u8,
    /// `kernel.perf_event_paranoid`.
    pub paranoid: u8,
    pub device_tree: Option<DeviceTree>,
}

impl Board {
    fn qemu(self) -> Command {
        let mut qemu = Command::new(emulator(self.arch));
        qemu.args(["-machine", self.machine, "-cpu", self.cpu, "-smp", &self.cpus.to_string()]);
        qemu.args(["-m", "512", "-nodefaults", "-display", "none"]);
        qemu
    }
}

pub struct Guest {
    board: Board,
    kernel: PathBuf,
    device_tree: Option<PathBuf>,
    init: PathBuf,
    /// Sysfs trees of other machines, which the tests of events read if they are there.
    sysfs_trees: Option<PathBuf>,
}

impl Guest {
    pub fn new(workspace: &Workspace, board: Board) -> Result<Self> {
        let package = match board.arch {
            Arch::Riscv64 => "qemu-system-misc",
            Arch::Aarch64 => "qemu-system-arm",
        };
        debian::require(&[(&emulator(board.arch), package)])?;
        let mut build = cargo::build_optimised(Some(board.arch))?;
        let mut init = workspace.executables(build.args(["--quiet", "--package=xtask-init"]))?;
        Ok(Self {
            board,
            kernel: linux::Source::new(board.linux)?.kernel(board.arch)?,
            device_tree: board.device_tree.map(|tree| tree.compile(board)).transpose()?,
            init: init.pop().context("cargo built no init")?.path,
            sysfs_trees: Some(workspace.root().with_file_name("shared").join("sysfs"))
                .filter(|trees| trees.is_dir()),
        })
    }

    /// Runs `command` as root in the guest, where the directory `files` has the same path as here.
    pub fn run(
        &self,
        command: &Command,
        files: &Path,
        limit: Duration,
        output: &mut dyn Write,
    ) -> Result<Outcome> {
        let initrd = self.root_file_system(command, files)?;
        let mut console = Console::new(output);
        let outcome = watch(self.qemu(initrd.path()), limit, &mut console)?;
        Ok(match (console.finish()?, outcome) {
            (Some(status), _) => Outcome::Ended(status),
            (None, Outcome::Ended(_)) => Outcome::GuestDied,
            (None, outcome) => outcome,
        })
    }

    fn root_file_system(&self, command: &Command, files: &Path) -> Result<NamedTempFile> {
        let directory = command.get_current_dir().unwrap_or(files);
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let environment = command.get_envs().filter_map(|(name, value)| Some([name, value?]));

        let mut archive = Archive::new()?;
        archive.add_file(Path::new("/init"), &fs::read(&self.init)?)?;
        archive.add_file(Path::new(COMMAND_FILE), &nul_terminated(words))?;
        archive.add_file(Path::new(ENVIRONMENT_FILE), &nul_terminated(environment.flatten()))?;
        archive.add_file(Path::new(DIRECTORY_FILE), directory.as_os_str().as_bytes())?;
        archive.add_directory(directory)?;
        archive.add_tree(files)?;
        if let Some(trees) = &self.sysfs_trees {
            archive.add_tree(trees)?;
        }
        archive.finish()
    }

    fn qemu(&self, initrd: &Path) -> Command {
        let Board { arch, paranoid, .. } = self.board;
        let console = match arch {
            Arch::Riscv64 => "ttyS0",
            Arch::Aarch64 => "ttyAMA0",
        };
        let mut qemu = self.board.qemu();
        qemu.args(["-serial", "stdio", "-no-reboot"]);
        // An instruction takes one nanosecond, and an idle guest skips ahead to its next timer.
        qemu.args(["-icount", "shift=0,sleep=off"]);
        qemu.arg("-kernel").arg(&self.kernel).arg("-initrd").arg(initrd);
        // A kernel without `perf_user_access` passes over that setting.
        qemu.arg("-append").arg(format!(
            "console={console} loglevel=1 panic=-1 \
             sysctl.kernel.perf_user_access=1 sysctl.kernel.perf_event_paranoid={paranoid}"
        ));
        if let Some(device_tree) = &self.device_tree {
            qemu.arg("-dtb").arg(device_tree);
        }
        qemu
    }
}

fn emulator(arch: Arch) -> String {
    format!("qemu-system-{arch}")
}

fn nul_terminated<'a>(words: impl Iterator<Item = &'a OsStr>) -> Vec<u8> {
    words.flat_map(|word| [word.as_bytes(), b"\0"]).flatten().copied().collect()
}
