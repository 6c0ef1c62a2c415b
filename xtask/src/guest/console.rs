//! Picks a program's output and wait status out of the guest's serial console.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use xtask_init::{FINISHED, STARTED};

pub struct Console<'a> {
    output: &'a mut dyn Write,
    phase: Phase,
    /// The boot messages, or later what may turn out to be init's last line.
    held: Vec<u8>,
}

enum Phase {
    Booting,
    Running,
    Finished(ExitStatus),
}

impl<'a> Console<'a> {
    pub fn new(output: &'a mut dyn Write) -> Self {
        Self { output, phase: Phase::Booting, held: Vec::new() }
    }

    /// The program's status. If there is none, what was held back is shown, as it may say why.
    pub fn finish(self) -> io::Result<Option<ExitStatus>> {
        match self.phase {
            Phase::Finished(status) => Ok(Some(status)),
            _ => self.output.write_all(&self.held).map(|()| None),
        }
    }

    fn take(&mut self, byte: u8) -> io::Result<()> {
        match self.phase {
            Phase::Booting if byte == b'\n' && self.held.ends_with(STARTED.as_bytes()) => {
                self.held.clear();
                self.phase = Phase::Running;
            }
            Phase::Booting => self.held.push(byte),
            Phase::Running => match self.held.strip_prefix(FINISHED.as_bytes()) {
                Some(digits) if byte == b'\n' => {
                    let raw = String::from_utf8_lossy(digits).parse().map_err(io::Error::other)?;
                    self.phase = Phase::Finished(ExitStatus::from_raw(raw));
                }
                Some(_) => self.held.push(byte),
                None => {
                    self.held.push(byte);
                    while !FINISHED.as_bytes().starts_with(&self.held) {
                        self.output.write_all(&[self.held.remove(0)])?;
                    }
                }
            },
            Phase::Finished(_) => {}
        }
        Ok(())
    }
}

impl Write for Console<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // The guest's terminal driver puts a carriage return before each newline.
        bytes.iter().filter(|&&byte| byte != b'\r').try_for_each(|&byte| self.take(byte))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(serial: &str) -> (String, Option<ExitStatus>) {
        let mut output = Vec::new();
        let mut console = Console::new(&mut output);
        console.write_all(serial.as_bytes()).unwrap();
        let status = console.finish().unwrap();
        (String::from_utf8(output).unwrap(), status)
    }

    #[test]
    fn passes_only_the_programs_output() {
        let serial = format!("firmware\r\n{STARTED}\r\none\r\ntwo\x1e{FINISHED}768\r\nPower down");
        let (output, status) = filter(&serial);
        assert_eq!(output, "one\ntwo\x1e");
        assert_eq!(status.unwrap().code(), Some(3));
    }

    #[test]
    fn shows_the_messages_of_a_failed_boot() {
        assert_eq!(filter("Kernel panic\r\n"), ("Kernel panic\n".into(), None));
    }
}
