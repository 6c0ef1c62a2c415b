//! A recorder's report as a table.

use std::fmt;

use super::chart::chart;
use super::table::Table;
use super::units::{grouped, nanoseconds, number_of, quantity};
use super::{kernel_note, printable};
use crate::record::{Distribution, Recorded, Report};

const HEADINGS: [&str; 8] = ["count", "total", "mean", "min", "median", "p99", "p99.9", "max"];

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::default();
        table.row("event", HEADINGS);
        for event in &self.events {
            table.row(printable(event.label.name()), statistics(event, &event.all));
            if let Some(parts) = event.by_switch.as_ref().filter(|_| f.alternate()) {
                table.row("  undisturbed", statistics(event, &parts.undisturbed));
                table.row("  switched", statistics(event, &parts.switched));
            }
        }
        writeln!(f, "{table}")?;

        let charts = self.charts().to_string();
        if !charts.is_empty() {
            writeln!(f, "{charts}")?;
        }
        if !self.ratios.is_empty() {
            writeln!(
                f,
                "{}",
                Vec::from_iter(self.ratios.iter().map(|it| it.to_string())).join(", ")
            )?;
        }
        f.write_str(&self.notes().join("\n"))
    }
}

fn statistics(event: &Recorded, samples: &Distribution) -> Vec<String> {
    let total = samples.min().map(|_| samples.total() as f64);
    let ranks = [0.5, 0.99, 0.999].map(|share| samples.quantile(share));
    let ranks = [samples.min()].into_iter().chain(ranks).chain([samples.max()]);
    let counts = [total, samples.mean()].into_iter().chain(ranks.map(|rank| Some(rank? as f64)));
    let cells = counts.map(|count| count.map_or("-".into(), |it| quantity(&event.label.event, it)));
    [grouped(samples.count())].into_iter().chain(cells).collect()
}

fn is_clock(event: &Recorded) -> bool {
    event.label.event.unit() == Some("ns")
}

impl Report {
    fn charts(&self) -> Table {
        let mut table = Table::default();
        for event in &self.events {
            let step = if is_clock(event) { self.timer_resolution.round() as u64 } else { 1 };
            if let Some((low, bars, high)) = chart(&event.all, step.max(1)) {
                let [low, high] = [low, high].map(|end| quantity(&event.label.event, end as f64));
                table.row(printable(event.label.name()), [low, bars, high, "(p99)".into()]);
            }
        }
        table
    }

    fn notes(&self) -> Vec<String> {
        let mut samples = number_of(self.samples, "sample");
        if self.iterations != self.samples {
            samples += &format!(" of {}", number_of(self.iterations, "iteration"));
        }
        let mut notes = vec![match self.switched {
            Some(switched) => format!("{samples}, {} with a context switch", grouped(switched)),
            None => format!(
                "{samples}; context switches were not watched, which takes a system call here \
                 (add the event context-switches)"
            ),
        }];
        if let Some(loss) = &self.loss {
            notes.push(format!("{} could not be read: {loss}", number_of(self.lost, "sample")));
        }

        let floors = self.events.iter().filter(|event| event.floor != 0).map(|event| {
            let floor = quantity(&event.label.event, event.floor as f64);
            format!("{} {floor}", printable(event.label.name()))
        });
        let floors = Vec::from_iter(floors).join(", ");
        let floors = if floors.is_empty() { "0" } else { &floors };
        notes.push(format!("floor subtracted from each sample: {floors}"));
        notes.extend(self.events.iter().filter(|event| event.floor_is_stale).map(|event| {
            let (name, way) = (printable(event.label.name()), event.label.access.way);
            format!("the floor is out of date: {name} is now read through {way}")
        }));
        if self.events.iter().any(is_clock) {
            notes.push(format!("timer resolution: {}", nanoseconds(self.timer_resolution)));
        }
        notes.extend(kernel_note(self.events.iter().map(|event| &event.label)));
        notes
    }
}
