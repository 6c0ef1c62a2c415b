//! Text for people and for programs.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use pmcount::event::Scope;

/// One long cell pushes out its own row, and not every other.
const WIDEST_COLUMN: usize = 56;

/// A reader that has left, as `head` does, is no error.
pub fn write(mut to: impl Write, text: &str) -> Result<()> {
    match to.write_all(text.as_bytes()).and_then(|()| to.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}

pub fn json(value: impl Into<serde_json::Value>) -> String {
    format!("{:#}\n", value.into())
}

/// Keeps a name from breaking its line or steering the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Columns set to the left, each line after `indent`.
pub fn table<const N: usize>(indent: &str, rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let lengths = rows.iter().map(|row| row[column].chars().count());
        lengths.filter(|&length| length <= WIDEST_COLUMN).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).filter(|(cell, width)| *width != 0 || !cell.is_empty());
        let line: String = cells.map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{indent}{}\n", printable(line.trim_end()))
    };
    rows.iter().map(line).collect()
}

pub fn scope_name(scope: Scope) -> &'static str {
    match (scope.user, scope.kernel) {
        (true, true) => "user+kernel",
        (true, false) => "user",
        (false, true) => "kernel",
        (false, false) => "hypervisor",
    }
}

/// An error's text without its subject, for where that stands beside it.
pub fn cause(error: &pmcount::Error) -> String {
    let text = error.to_string();
    let after_subject = text
        .strip_prefix("cannot count ")
        .and_then(|rest| rest.split_once(if rest.starts_with('`') { "`: " } else { ": " }));
    after_subject.map_or(&*text, |(_, cause)| cause).lines().next().unwrap_or_default().into()
}

/// Long remarks, each printed once below the rows that share it.
#[derive(Default)]
pub struct Footnotes(Vec<String>);

impl Footnotes {
    /// The mark that refers to `note`; none for no note.
    pub fn mark(&mut self, note: Option<&str>) -> String {
        let Some(note) = note else { return String::new() };
        let index = self.0.iter().position(|known| known == note).unwrap_or_else(|| {
            self.0.push(note.into());
            self.0.len() - 1
        });
        format!("[{}]", index + 1)
    }

    pub fn text(&self) -> String {
        let line = |(note, number): (&String, usize)| format!("[{number}] {}\n", printable(note));
        let lines: String = self.0.iter().zip(1..).map(line).collect();
        if lines.is_empty() { lines } else { format!("\n{lines}") }
    }
}
