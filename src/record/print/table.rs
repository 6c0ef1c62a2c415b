//! Cells in aligned columns.

use std::fmt;

use unicode_width::UnicodeWidthStr;

/// One cell that is wider than this pushes its own row out, and not every other.
const WIDEST_COLUMN: usize = 60;

/// The first column is set to the left, and the others to the right.
#[derive(Default)]
pub(super) struct Table(Vec<Vec<String>>);

impl Table {
    pub fn row(&mut self, first: impl Into<String>, rest: impl IntoIterator<Item: Into<String>>) {
        self.0.push([first.into()].into_iter().chain(rest.into_iter().map(Into::into)).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut widths = vec![0; self.0.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &self.0 {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.width().min(WIDEST_COLUMN).max(*width);
            }
        }
        for row in &self.0 {
            let mut line = String::new();
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                let parts = if column == 0 { ["", cell, &padding] } else { ["  ", &padding, cell] };
                line.extend(parts);
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
