//! Following a process's output, under a time limit.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, Result};

pub enum Outcome {
    Ended(ExitStatus),
    TimedOut(Duration),
    GuestDied,
}

impl Outcome {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Ended(status) if status.success())
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ended(status) => status.fmt(formatter),
            Self::TimedOut(limit) => write!(formatter, "stopped after {limit:?}; see --timeout"),
            Self::GuestDied => formatter.write_str("the guest stopped without a result"),
        }
    }
}

/// Runs `command`, passing both its output streams to `output` as they come.
pub fn watch(mut command: Command, limit: Duration, output: &mut dyn Write) -> Result<Outcome> {
    let (mut reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    // SAFETY: the closure makes one system call, which is allowed between fork and exec.
    unsafe { command.pre_exec(die_with_parent) };
    let mut child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
    // It holds writing ends of the pipe, which would keep the reader from seeing the end.
    drop(command);

    let (sender, chunks) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = reader.read(&mut buffer)
            && sender.send(buffer[..length].to_vec()).is_ok()
        {}
    });

    let start = Instant::now();
    let copied = loop {
        let Some(left) = limit.checked_sub(start.elapsed()) else { break Ok(()) };
        match chunks.recv_timeout(left) {
            Ok(chunk) => {
                if let Err(error) = output.write_all(&chunk).and_then(|()| output.flush()) {
                    break Err(error);
                }
            }
            Err(RecvTimeoutError::Timeout) => break Ok(()),
            Err(RecvTimeoutError::Disconnected) => return Ok(Outcome::Ended(child.wait()?)),
        }
    };
    child.kill()?;
    child.wait()?;
    copied?;
    Ok(Outcome::TimedOut(limit))
}

/// Or a hung guest would outlive an xtask that was killed.
fn die_with_parent() -> io::Result<()> {
    // SAFETY: this request takes no pointer.
    match unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
