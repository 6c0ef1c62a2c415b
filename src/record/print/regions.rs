//! The tree of regions as a table.

use std::fmt;

use super::table::Table;
use super::units::{grouped, number_of, quantity};
use super::{escaped, kernel_note, printable};
use crate::record::{RegionCounts, RegionReport};

/// Deeper regions show their depth as a number, so that a table's size follows its rows.
const DEEPEST_INDENT: usize = 20;

impl fmt::Display for RegionReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut notes = Vec::new();
        if self.regions.is_empty() {
            notes.push("no region has been entered".to_owned());
        } else {
            writeln!(f, "{}", self.table())?;
            let threads = number_of(self.threads, "thread");
            notes.push(format!("{threads}; the cost of each region's own reads is subtracted"));
            notes.extend(kernel_note(self.events.iter()));
        }
        if self.regions.iter().any(|region| region.lost != 0) {
            let cause = self.loss.as_deref().unwrap_or("a region was open across a fork");
            notes.push(format!("counts leave out the stretches that were lost: {cause}"));
        }
        if self.missed != 0 {
            let calls = number_of(self.missed, "call");
            notes.push(format!("{calls} not counted, in signal handlers or as a thread ended"));
        }
        notes.extend(self.missing.iter().map(ToString::to_string));
        f.write_str(&notes.join("\n"))
    }
}

impl RegionReport {
    fn table(&self) -> Table {
        let mut ratios = Vec::new();
        for ratio in self.regions.iter().flat_map(|region| &region.ratios) {
            if !ratios.contains(&ratio.name) {
                ratios.push(ratio.name);
            }
        }
        let lost = self.regions.iter().any(|region| region.lost != 0).then_some("lost");

        let mut table = Table::default();
        let names = self.events.iter().flat_map(|label| [printable(label.name()), String::new()]);
        table.row("", [String::new()].into_iter().chain(names));
        let halves = self.events.iter().flat_map(|_| ["total", "self"]);
        table.row("region", ["calls"].into_iter().chain(halves).chain(ratios.clone()).chain(lost));
        for region in &self.regions {
            let mut cells = vec![grouped(region.calls)];
            for ((label, total), own) in self.events.iter().zip(&region.total).zip(&region.own) {
                cells.extend([total, own].map(|&count| quantity(&label.event, count as f64)));
            }
            cells.extend(ratios.iter().map(|&name| {
                let ratio = region.ratios.iter().find(|ratio| ratio.name == name);
                ratio.map_or("-".into(), |ratio| ratio.value_text())
            }));
            cells.extend(lost.map(|_| grouped(region.lost)));
            table.row(indented_name(region), cells);
        }
        table
    }
}

fn indented_name(RegionCounts { name, depth, .. }: &RegionCounts) -> String {
    // A space at the start would pass for depth.
    let is_padded = name.starts_with(char::is_whitespace);
    let name = escaped(name, |c| is_padded && c.is_whitespace());
    let indent = "  ".repeat(DEEPEST_INDENT.min(*depth));
    if *depth > DEEPEST_INDENT { format!("{indent}[{depth}] {name}") } else { indent + &name }
}
