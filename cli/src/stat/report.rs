//! What the runs of a command counted, and their means.

use std::time::Duration;

use pmcount::event::Scope;
use pmcount::metric::Breakdown;

pub struct Run {
    pub rows: Vec<Row>,
    pub top_down: Option<(Vec<Breakdown>, Scope)>,
    /// Elapsed, user and system.
    pub times: [Duration; 3],
}

pub struct Row {
    pub event: String,
    pub unit: Option<String>,
    pub count: Result<Count, Absence>,
}

#[derive(Clone, Copy)]
pub struct Count {
    /// In the row's unit.
    pub value: f64,
    pub running_nanos: f64,
    /// The share of the time in which the event had a counter.
    pub coverage: f64,
    /// The value is scaled up from that share.
    pub is_scaled: bool,
    pub is_from_usage: bool,
    pub scope: Scope,
}

impl Count {
    pub fn exact(value: f64, nanos: u64) -> Self {
        Self {
            value,
            running_nanos: nanos as f64,
            coverage: 1.0,
            is_scaled: false,
            is_from_usage: false,
            scope: Scope::ALL,
        }
    }
}

/// Why an event has no value.
#[derive(Clone)]
#[allow(clippy::enum_variant_names, reason = "they are the words that the report shows")]
pub enum Absence {
    NotSupported(String),
    NotPermitted(String),
    NotCounted(String),
}

impl Absence {
    pub fn label_and_cause(&self) -> (&'static str, &str) {
        match self {
            Self::NotSupported(cause) => ("<not supported>", cause),
            Self::NotPermitted(cause) => ("<not permitted>", cause),
            Self::NotCounted(cause) => ("<not counted>", cause),
        }
    }
}

/// A mean and its standard error, by Welford's method.
#[derive(Clone, Copy, Default)]
pub struct Mean {
    pub samples: usize,
    pub value: f64,
    squares: f64,
}

impl Mean {
    fn add(&mut self, sample: f64) {
        self.samples += 1;
        let distance = sample - self.value;
        self.value += distance / self.samples as f64;
        self.squares += distance * (sample - self.value);
    }

    /// The standard error as a share of the mean, which is perf's `+-`. One sample has none.
    pub fn spread(&self) -> Option<f64> {
        let samples = self.samples as f64;
        let error = (self.squares / (samples - 1.0) / samples).sqrt();
        (self.samples > 1).then(|| if self.value == 0.0 { 0.0 } else { error / self.value })
    }
}

/// One event over the runs that counted it.
pub struct Line {
    /// With the latest count, or why the first run had none.
    pub row: Row,
    pub value: Mean,
    pub running_nanos: Mean,
    pub coverage: Mean,
    pub is_scaled: bool,
}

impl Line {
    fn new(row: &Row) -> Self {
        let row =
            Row { event: row.event.clone(), unit: row.unit.clone(), count: row.count.clone() };
        let none = Mean::default();
        Self { row, value: none, running_nanos: none, coverage: none, is_scaled: false }
    }

    fn add(&mut self, count: Count) {
        self.row.count = Ok(count);
        self.value.add(count.value);
        self.running_nanos.add(count.running_nanos);
        self.coverage.add(count.coverage);
        self.is_scaled |= count.is_scaled;
    }
}

#[derive(Default)]
pub struct Report {
    pub lines: Vec<Line>,
    pub top_down: Option<(Vec<Breakdown>, Scope)>,
    /// Elapsed, user and system seconds.
    pub times: [Mean; 3],
}

impl Report {
    pub fn runs(&self) -> usize {
        self.times[0].samples
    }

    pub fn add(&mut self, run: Run) {
        if self.runs() == 0 {
            self.lines = run.rows.iter().map(Line::new).collect();
        }
        for (line, row) in self.lines.iter_mut().zip(run.rows) {
            row.count.into_iter().for_each(|count| line.add(count));
        }
        for (mean, time) in self.times.iter_mut().zip(run.times) {
            mean.add(time.as_secs_f64());
        }
        match (&mut self.top_down, run.top_down) {
            (Some((so_far, _)), Some((latest, _))) => {
                for (so_far, latest) in so_far.iter_mut().zip(latest) {
                    so_far.shares = match (so_far.shares, latest.shares) {
                        (Ok(earlier), Ok(later)) => Ok(earlier.merge(later)),
                        (earlier, later) => earlier.or(later),
                    };
                }
            }
            (so_far, latest) => *so_far = latest,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Mean;

    #[test]
    fn the_spread_is_the_standard_error_of_the_mean() {
        let mut mean = Mean::default();
        mean.add(90.0);
        assert_eq!(mean.spread(), None);
        mean.add(110.0);
        assert_eq!((mean.value, mean.spread()), (100.0, Some(0.1)));
    }
}
