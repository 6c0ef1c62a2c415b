//! Why a string was refused, and where.

use std::fmt;
use std::ops::Range;

pub(super) type Result<T> = std::result::Result<T, EventError>;

const MAX_SUGGESTIONS: usize = 3;
const MIN_SIMILARITY: f64 = 0.6;
/// Characters shown on each side of the start of the fault.
const CONTEXT: usize = 60;

/// A string that names nothing on this machine, or a description of the machine that is unusable.
///
/// It prints the cause, the nearest names, and the string with the fault underlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventError {
    message: String,
    input: String,
    span: Option<Range<usize>>,
    suggestions: Vec<String>,
}

impl EventError {
    /// The cause, on one line.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The bytes of the event string that are at fault.
    pub fn span(&self) -> Option<Range<usize>> {
        self.span.clone()
    }

    /// The known names nearest to a misspelt one, best first.
    pub fn suggestions(&self) -> &[String] {
        &self.suggestions
    }

    pub(super) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), input: String::new(), span: None, suggestions: Vec::new() }
    }

    /// Places the error, unless it already has a more exact place.
    pub(super) fn at(mut self, span: Range<usize>) -> Self {
        self.span.get_or_insert(span);
        self
    }

    /// Wraps an error in text that the user did not write, whose place would mislead.
    pub(super) fn within(self, origin: impl fmt::Display) -> Self {
        Self::new(format!("{origin}: {}", self.message))
    }

    pub(super) fn in_input(mut self, input: &str) -> Self {
        self.input = input.into();
        self
    }

    pub(super) fn suggesting(
        mut self,
        typed: &str,
        known: impl IntoIterator<Item = String>,
    ) -> Self {
        let typed = typed.to_ascii_lowercase();
        let mut near: Vec<(f64, String)> = known
            .into_iter()
            .map(|name| (similarity(&typed, &name.to_ascii_lowercase()), name))
            .filter(|(score, _)| *score >= MIN_SIMILARITY)
            .collect();
        near.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
        near.dedup_by(|a, b| a.1.eq_ignore_ascii_case(&b.1));
        self.suggestions = near.into_iter().take(MAX_SUGGESTIONS).map(|(_, name)| name).collect();
        self
    }

    fn underline(&self, f: &mut fmt::Formatter<'_>, span: &Range<usize>) -> fmt::Result {
        let (Some(before), Some(fault)) =
            (self.input.get(..span.start), self.input.get(span.clone()))
        else {
            return Ok(());
        };
        let column = before.chars().count();
        let hidden = column.saturating_sub(CONTEXT);
        let shown = self.input.chars().skip(hidden).take(2 * CONTEXT);
        let shown: String = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
        let carets = "^".repeat(fault.chars().count().clamp(1, CONTEXT));
        write!(f, "\n  {shown}\n  {}{carets}", " ".repeat(column - hidden))
    }
}

/// From 0 to 1. The start of a name counts as near, however much of it is missing.
fn similarity(typed: &str, name: &str) -> f64 {
    let floor = if typed.len() >= 3 && name.starts_with(typed) { MIN_SIMILARITY } else { 0.0 };
    let longer = typed.len().max(name.len()) as f64;
    if (typed.len().min(name.len()) as f64) < MIN_SIMILARITY * longer {
        return floor;
    }
    floor.max(1.0 - strsim::osa_distance(typed, name) as f64 / longer)
}

impl fmt::Display for EventError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if !self.suggestions.is_empty() {
            write!(f, "; did you mean `{}`?", self.suggestions.join("` or `"))?;
        }
        match &self.span {
            Some(span) if !self.input.trim().is_empty() => self.underline(f, span),
            _ => Ok(()),
        }
    }
}

impl std::error::Error for EventError {}
