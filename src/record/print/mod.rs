//! Reports as text.

mod chart;
mod folded;
mod regions;
mod samples;
mod table;
mod units;

pub(super) use folded::Folded;

use super::Label;

/// `text` on one line, with nothing that a terminal would act on. `reserved` characters are
/// escaped too. Different texts stay different.
fn escaped(text: &str, reserved: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        // Line and paragraph separators, and the marks that turn the direction of text.
        let moves_text = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match c {
            '\\' | '\n' | '\r' | '\t' => escaped.extend(c.escape_default()),
            _ if c.is_control() || moves_text || reserved(c) => escaped.extend(c.escape_unicode()),
            _ => escaped.push(c),
        }
    }
    escaped
}

fn printable(text: &str) -> String {
    escaped(text, |_| false)
}

/// A line that names the events whose counts include the kernel, if any do.
fn kernel_note<'a>(labels: impl Iterator<Item = &'a Label>) -> Option<String> {
    let names = labels.filter(|label| label.includes_kernel()).map(|label| printable(label.name()));
    let names = Vec::from_iter(names).join(", ");
    (!names.is_empty()).then(|| format!("includes the kernel: {names}"))
}
