//! Running other programs, with errors that say which one failed.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub trait CommandExt {
    /// Runs to a successful end, with its output on the terminal.
    fn run(&mut self) -> Result<()>;
    /// Runs to a successful end and returns its standard output.
    fn read(&mut self) -> Result<String>;
    /// Runs to a successful end, showing its output only if it fails.
    fn run_quietly(&mut self) -> Result<()>;
}

impl CommandExt for Command {
    fn run(&mut self) -> Result<()> {
        finish(self.stdout(Stdio::inherit()).stderr(Stdio::inherit())).map(drop)
    }

    fn read(&mut self) -> Result<String> {
        finish(self.stderr(Stdio::inherit()))
    }

    fn run_quietly(&mut self) -> Result<()> {
        finish(self).map(drop)
    }
}

fn finish(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {}", line(command)))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{complaint}{} ended with {}", line(command), output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn line(command: &Command) -> String {
    let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
    format!("`{}`", words.join(" ".as_ref()).display())
}
