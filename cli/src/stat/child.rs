//! Running the command so that its signals and its end look as they would without `stat`.

use std::ffi::{OsString, c_int, c_void};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};
use std::{fmt, io, mem, ptr};

use anyhow::{Context, Result};

/// The running command's process, or 0.
static CHILD: AtomicI32 = AtomicI32::new(0);
/// The latest signal that asked this program to stop, or 0.
static INTERRUPTION: AtomicI32 = AtomicI32::new(0);

/// One run, with what the kernel accounts to the command and the children that it waited for.
pub struct Ended {
    pub status: ExitStatus,
    pub elapsed: Duration,
    pub user: Duration,
    pub system: Duration,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub switches: u64,
}

#[derive(Debug)]
pub struct CannotStart {
    program: OsString,
    pub cause: io::Error,
}

impl fmt::Display for CannotStart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot run `{}`: {}", self.program.display(), self.cause)
    }
}

impl std::error::Error for CannotStart {}

pub fn run(command: &[OsString]) -> Result<Ended> {
    let (program, arguments) = command.split_first().context("no command was given")?;
    let start = Instant::now();
    let child = Command::new(program).args(arguments).spawn();
    let id = child.map_err(|cause| CannotStart { program: program.clone(), cause })?.id() as i32;
    CHILD.store(id, SeqCst);
    if was_interrupted() {
        forward(INTERRUPTION.load(SeqCst));
    }
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, and the call writes only to the two locals.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        (libc::wait4(id, &mut status, 0, &mut usage), usage)
    };
    CHILD.store(0, SeqCst);
    if waited != id {
        return Err(io::Error::last_os_error()).context("cannot wait for the command");
    }
    let duration = |time: libc::timeval| {
        Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
    };
    Ok(Ended {
        status: ExitStatus::from_raw(status),
        elapsed: start.elapsed(),
        user: duration(usage.ru_utime),
        system: duration(usage.ru_stime),
        minor_faults: usage.ru_minflt as u64,
        major_faults: usage.ru_majflt as u64,
        switches: (usage.ru_nvcsw + usage.ru_nivcsw) as u64,
    })
}

/// Lets the signals that stop a program reach the command, and leaves this one to report.
pub fn outlive_signals() {
    // SAFETY: zeros are a valid `sigaction`, and the handler uses only atomics and `kill`.
    unsafe {
        // If this is ignored, the kernel discards the command's status.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP] {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            // What `nohup` ignores, the command must ignore too.
            if action.sa_sigaction != libc::SIG_IGN {
                action.sa_sigaction = on_signal as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
    }
}

extern "C" fn on_signal(signal: c_int, info: *const libc::siginfo_t, _: *const c_void) {
    INTERRUPTION.store(signal, SeqCst);
    // SAFETY: with `SA_SIGINFO` the kernel passes a valid pointer.
    let is_from_a_process = unsafe { (*info).si_code } <= 0;
    // A terminal sends its keys' signals to the command itself.
    if is_from_a_process || signal == libc::SIGHUP {
        forward(signal);
    }
}

fn forward(signal: c_int) {
    let child = CHILD.load(SeqCst);
    if child != 0 {
        // SAFETY: takes no pointer.
        unsafe { libc::kill(child, signal) };
    }
}

pub fn was_interrupted() -> bool {
    INTERRUPTION.load(SeqCst) != 0
}

/// Dies of the command's signal, by which a shell knows to leave its loop, or else gives its code.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // SAFETY: the one pointer is to a temporary that outlives its call.
    unsafe {
        // A core dump of this program would overwrite the command's.
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}
