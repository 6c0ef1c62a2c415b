//! Reading the files that describe a machine.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::Path;

use super::error::{EventError, Result};

/// A sysfs attribute is at most a page, and the largest pages have 64 KiB.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

/// A small file's text without padding, or `None` if there is no such file.
pub(super) fn attribute(path: &Path) -> Result<Option<String>> {
    // One read gives a whole attribute; a second, to see the end, would only cost time.
    let read = |file| {
        let mut reader = BufReader::with_capacity(MAX_ATTRIBUTE_BYTES + 1, file);
        let text = String::from_utf8_lossy(within_limit(reader.fill_buf()?, MAX_ATTRIBUTE_BYTES)?);
        Ok(text.trim_matches(|c: char| c == '\0' || c.is_whitespace()).to_owned())
    };
    match File::open(path).and_then(read) {
        Ok(text) => Ok(Some(text)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(unusable(path, error)),
    }
}

/// An attribute that must have the form of `what` if it exists.
pub(super) fn parsed<T>(
    path: &Path,
    what: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>> {
    let refuse = |text: &str| unusable(path, format_args!("`{text:.80}` is not {what}"));
    attribute(path)?.map(|text| parse(&text).ok_or_else(|| refuse(&text))).transpose()
}

pub(super) fn within_limit(bytes: &[u8], limit: usize) -> io::Result<&[u8]> {
    if bytes.len() > limit {
        return Err(io::Error::other(format!("larger than the limit of {} KiB", limit >> 10)));
    }
    Ok(bytes)
}

pub(super) fn unusable(path: &Path, cause: impl std::fmt::Display) -> EventError {
    EventError::new(format!("{}: {cause}", path.display()))
}

/// The names in a directory, in no order; none if it cannot be read.
pub(super) fn names(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).into_iter().flatten().map_while(|entry| entry.ok());
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

/// How `dir` spells `name`, whose letter case may differ.
pub(super) fn spelling(dir: &Path, name: &str) -> Option<String> {
    if dir.join(name).exists() {
        return Some(name.into());
    }
    // Most names are in lower case, and listing the directory costs far more than a guess.
    let lower = name.to_ascii_lowercase();
    if lower != name && dir.join(&lower).exists() {
        return Some(lower);
    }
    names(dir).into_iter().find(|entry| entry.eq_ignore_ascii_case(name))
}

/// Whether `name` has wildcards.
pub(super) fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

/// A test of names against shell wildcards, in any letter case.
pub(super) fn matcher(pattern: &str) -> impl Fn(&str) -> bool + use<> {
    let pattern = glob::Pattern::new(pattern).ok();
    let options = glob::MatchOptions { case_sensitive: false, ..Default::default() };
    move |name| pattern.as_ref().is_some_and(|pattern| pattern.matches_with(name, options))
}
