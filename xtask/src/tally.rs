//! Counts of tests, read from the closing lines of test binaries.

use std::fmt;
use std::io::{self, Write};

use anyhow::Result;

use crate::watch::Outcome;

#[derive(Default, Debug, PartialEq)]
pub struct Tally {
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
}

impl Tally {
    /// Counts what `run` reports while passing it on to `output`.
    pub fn of(
        output: &mut dyn Write,
        run: impl FnOnce(&mut dyn Write) -> Result<Outcome>,
    ) -> Result<Self> {
        let mut tee = Tee { output, copy: Vec::new() };
        let outcome = run(&mut tee)?;
        let mut tally = Self::parse(&String::from_utf8_lossy(&tee.copy));
        if !outcome.is_success() {
            writeln!(output, "\nFAILED: {outcome}")?;
            // A binary that crashes or hangs prints no closing line.
            tally.failed = tally.failed.max(1);
        }
        Ok(tally)
    }

    fn parse(output: &str) -> Self {
        let mut tally = Self::default();
        for line in output.lines().filter(|line| line.starts_with("test result: ")) {
            let words: Vec<&str> = line.split(' ').collect();
            for pair in words.windows(2) {
                match (pair[0].parse::<u32>(), pair[1]) {
                    (Ok(count), "passed;") => tally.passed += count,
                    (Ok(count), "failed;") => tally.failed += count,
                    (Ok(count), "ignored;") => tally.skipped += count,
                    _ => {}
                }
            }
        }
        tally
    }

    pub fn add(&mut self, other: &Self) {
        self.passed += other.passed;
        self.failed += other.failed;
        self.skipped += other.skipped;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { passed, failed, skipped } = self;
        write!(formatter, "{passed} passed, {failed} failed, {skipped} skipped")
    }
}

struct Tee<'a> {
    output: &'a mut dyn Write,
    copy: Vec<u8>,
}

impl Write for Tee<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.copy.extend(bytes);
        self.output.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds_up_closing_lines_and_counts_a_crash() {
        let tally = Tally::of(&mut io::sink(), |output| {
            writeln!(output, "test result: ok. 3 passed; 0 failed; 2 ignored; 0 measured;")?;
            writeln!(output, "test result: ok. 4 passed; 0 failed; 0 ignored; 9 filtered out;")?;
            Ok(Outcome::GuestDied)
        });
        assert_eq!(tally.unwrap(), Tally { passed: 7, failed: 1, skipped: 2 });
    }
}
