//! Folded stacks: `outer;inner 123` on each line.

use std::fmt;

use super::escaped;
use crate::record::RegionCounts;

pub(in crate::record) struct Folded<'a> {
    pub regions: &'a [RegionCounts],
    pub event: usize,
}

impl fmt::Display for Folded<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut stack = Vec::new();
        for region in self.regions {
            stack.truncate(region.depth);
            stack.push(frame(&region.name));
            if region.own[self.event] != 0 {
                writeln!(f, "{} {}", stack.join(";"), region.own[self.event])?;
            }
        }
        Ok(())
    }
}

/// The format has no quoting, so whatever its readers would take for syntax is escaped.
fn frame(name: &str) -> String {
    if name.is_empty() {
        return r"\u{}".into();
    }
    // They trim lines, and take a number after a space for the first count of a comparison.
    let before_number = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let spaces_mislead =
        name.starts_with(char::is_whitespace) || before_number.ends_with(char::is_whitespace);
    // They skip a comment, and take `_[k]` and the like for the kind of a frame.
    let (is_comment, has_kind) =
        (name.starts_with('#'), name.ends_with(']') && name.contains("_["));
    escaped(name, |c| match c {
        ';' => true,
        '#' => is_comment,
        '[' => has_kind,
        _ => spaces_mislead && c.is_whitespace(),
    })
}
