//! A guest's first process: runs one program, reports how it ended, and powers off.

use std::ffi::CStr;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::{fs, io, ptr};

use xtask_init::{COMMAND_FILE, DIRECTORY_FILE, ENVIRONMENT_FILE, FINISHED, STARTED};

fn main() {
    println!("{STARTED}");
    match mount_file_systems().and_then(|()| run_program()) {
        Ok(status) => println!("{FINISHED}{}", status.into_raw()),
        Err(error) => println!("init: {error}"),
    }
    // SAFETY: neither call takes a pointer.
    unsafe {
        libc::tcdrain(libc::STDOUT_FILENO);
        libc::reboot(libc::RB_POWER_OFF);
    }
}

/// `/tmp` needs no mount, as the root is a tmpfs. One would hide files that the archive has there.
fn mount_file_systems() -> io::Result<()> {
    mount(c"proc", c"/proc")?;
    mount(c"sysfs", c"/sys")?;
    mount(c"devtmpfs", c"/dev")
}

fn mount(kind: &CStr, at: &CStr) -> io::Result<()> {
    // SAFETY: the strings end in NUL and outlive the call, and the options may be null.
    match unsafe { libc::mount(kind.as_ptr(), at.as_ptr(), kind.as_ptr(), 0, ptr::null()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn run_program() -> io::Result<ExitStatus> {
    let command = read_words(COMMAND_FILE)?;
    let environment = read_words(ENVIRONMENT_FILE)?;
    Command::new(&command[0])
        .args(&command[1..])
        .env_clear()
        .envs(environment.chunks_exact(2).map(|pair| (&pair[0], &pair[1])))
        .current_dir(fs::read_to_string(DIRECTORY_FILE)?)
        .stdin(Stdio::null())
        .status()
}

fn read_words(path: &str) -> io::Result<Vec<String>> {
    Ok(fs::read_to_string(path)?.split_terminator('\0').map(String::from).collect())
}
