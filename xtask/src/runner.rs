//! Running programs on one machine of a lane, with the environment that tests rely on.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fmt};

use anyhow::Result;
use tempfile::TempDir;

use crate::cargo::{Executable, Workspace};
use crate::command::CommandExt;
use crate::debian;
use crate::guest::Guest;
use crate::lane::{Lane, Machine};
use crate::watch::{Outcome, watch};

/// What the user chooses about how programs run.
#[derive(clap::Args)]
pub struct Options {
    /// Seconds after which a program is stopped
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    timeout: u64,
    /// Passed to each program
    #[arg(last = true)]
    pub args: Vec<String>,
}

pub struct Runner {
    lane: Lane,
    machine: Machine,
    guest: Option<Guest>,
    /// Readable by all, as a checkout may not be, for tests that drop their privileges.
    stage: TempDir,
}

impl Runner {
    /// Gets the machine ready, with `programs` for tests to start.
    pub fn new(
        workspace: &Workspace,
        lane: Lane,
        machine: Machine,
        programs: &[&Executable],
    ) -> Result<Self> {
        let guest = match machine {
            Machine::System(board) => Some(Guest::new(workspace, board)?),
            _ => None,
        };
        let stage = tempfile::Builder::new().prefix("pmcount-").tempdir()?;
        let runner = Self { lane, machine, guest, stage };
        if let Some(emulator) = runner.emulator() {
            debian::require(&[(&emulator, "qemu-user")])?;
        }
        fs::create_dir(runner.programs())?;
        open_to_all(runner.stage.path())?;
        open_to_all(&runner.programs())?;
        for program in programs {
            runner.copy_in(program, &runner.programs())?;
        }
        Ok(runner)
    }

    pub fn run(
        &self,
        program: &Executable,
        leading_args: &[&str],
        options: &Options,
        output: &mut dyn Write,
    ) -> Result<Outcome> {
        let path = self.copy_in(program, self.stage.path())?;
        let mut command = Command::new(&path);
        if let Some(emulator) = self.emulator() {
            command = Command::new(emulator);
            command.arg(&path);
        }
        command.args(leading_args).args(&options.args);
        command.current_dir(&program.package_directory);
        command.env("CARGO_MANIFEST_DIR", &program.package_directory);
        self.set_environment(&mut command);
        let limit = Duration::from_secs(options.timeout);
        let outcome = match &self.guest {
            Some(guest) => {
                // QEMU 7.2 can starve a hart that holds a lock for which the other spins.
                let mut boots_left = if self.lane == Lane::Riscv64 { 3 } else { 1 };
                loop {
                    let outcome = guest.run(&command, self.stage.path(), limit, output);
                    boots_left -= 1;
                    if boots_left == 0 || !matches!(outcome, Ok(Outcome::TimedOut(_))) {
                        break outcome;
                    }
                    writeln!(
                        output,
                        "\nthe guest hung, as two harts can under QEMU; booting again"
                    )?;
                }
            }
            None => watch(command, limit, output),
        };
        fs::remove_file(path)?;
        outcome
    }

    pub fn set_environment(&self, command: &mut Command) {
        // A guest inherits nothing, so these are set even though a local child would have them.
        command.envs(env::vars_os().filter(|(name, _)| {
            name == "RUST_BACKTRACE" || name.as_encoded_bytes().starts_with(b"PMCOUNT_")
        }));
        command.env("PMCOUNT_LANE", self.lane.to_string());
        command.env("PMCOUNT_PROGRAMS", self.programs());
        command.envs(self.emulator().map(|emulator| ("PMCOUNT_RUNNER", emulator)));
        if self.guest.is_some() {
            command.env_remove("PMCOUNT_TEST_TABLES");
        }
    }

    fn programs(&self) -> PathBuf {
        self.stage.path().join("programs")
    }

    fn emulator(&self) -> Option<String> {
        let Machine::User(arch) = self.machine else { return None };
        Some(format!("qemu-{arch}"))
    }

    fn copy_in(&self, program: &Executable, directory: &Path) -> Result<PathBuf> {
        let copy = directory.join(&program.name);
        // The symbols stay, for backtraces.
        Command::new(self.machine.arch().map_or("strip".into(), |arch| arch.tool("strip")))
            .args(["--strip-debug", "-o"])
            .args([&copy, &program.path])
            .run()?;
        open_to_all(&copy)?;
        Ok(copy)
    }
}

impl fmt::Display for Runner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.machine {
            Machine::User(arch) => write!(formatter, "{} ({arch})", self.lane),
            _ => self.lane.fmt(formatter),
        }
    }
}

fn open_to_all(path: &Path) -> Result<()> {
    Ok(fs::set_permissions(path, Permissions::from_mode(0o755))?)
}
