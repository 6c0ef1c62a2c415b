//! `mapfile.csv`, which says which directory describes each CPU model.

use std::path::Path;

use super::{is_match, read_text};
use crate::event::error::{EventError, Result};
use crate::event::{CpuId, files, syntax};

pub(super) const NAME: &str = "mapfile.csv";

/// The variant and revision fields of an Arm MIDR, the `r` and `p` of "r3p1".
const MIDR_VERSION: u64 = 0x00f0_000f;

/// The directory of the first row that matches `cpu`.
pub(super) fn model_dir(path: &Path, cpu: &CpuId) -> Result<Option<String>> {
    let text = read_text(path)?;
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).comment(Some(b'#')).trim(csv::Trim::All);
    for row in reader.from_reader(text.as_bytes()).records() {
        let row = row.map_err(|error| files::unusable(path, error))?;
        let line = row.position().map_or(0, csv::Position::line);
        let at_line = |error: EventError| error.within(format_args!("{}:{line}", path.display()));
        match *row.iter().filter(|field| !field.is_empty()).collect::<Vec<_>>() {
            [] => {}
            [pattern, _version, dir, ..] => {
                if describes(pattern, cpu).map_err(at_line)? {
                    return Ok(Some(dir.into()));
                }
            }
            _ => {
                return Err(at_line(EventError::new("expected CPU,VERSION,DIRECTORY with commas")));
            }
        }
    }
    Ok(None)
}

fn describes(pattern: &str, cpu: &CpuId) -> Result<bool> {
    let id = cpu.to_string();
    match cpu {
        // A row holds from its own version of the core on.
        CpuId::Arm { midr } => Ok(syntax::hex(pattern).is_some_and(|row| {
            row & !MIDR_VERSION == midr & !MIDR_VERSION && row & MIDR_VERSION <= midr & MIDR_VERSION
        })),
        // Most rows leave out the stepping.
        CpuId::X86 { .. } => is_match(&format!("(?:{pattern})(?:-[0-9A-F]+)?"), &id),
        CpuId::RiscV { .. } => is_match(pattern, &id),
    }
}
