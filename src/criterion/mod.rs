//! Benchmarks in instructions, cycles or any other event, for criterion 0.8.
//!
//! ```no_run
//! use criterion::{Criterion, criterion_group, criterion_main};
//! use pmcount::criterion::{Counted, counting};
//!
//! fn sum(criterion: &mut Criterion<Counted>) {
//!     let numbers: Vec<u64> = (0..1000).collect();
//!     criterion.bench_function("sum", |bencher| {
//!         bencher.iter(|| std::hint::black_box(&numbers).iter().sum::<u64>())
//!     });
//! }
//!
//! criterion_group! {
//!     name = benches;
//!     config = counting("instructions, task-clock").unwrap();
//!     targets = sum
//! }
//! criterion_main!(benches);
//! ```

mod count;
mod directory;
mod units;

use ::criterion::Criterion;
use ::criterion::measurement::{Measurement, ValueFormatter};
use pmcount_arch::fence;

pub use count::Count;

use crate::record::variable;
use crate::{Builder, DynGroup, Error, ErrorKind, Reader, Result};

const VARIABLE: &str = "PMCOUNT_EVENT";

/// A `Criterion` that measures the first event in the comma list `events` that this machine can
/// count. `PMCOUNT_EVENT`, if it is set, takes the list's place.
///
/// Each event and scope has its own directory of baselines. Plots are off, since criterion cannot
/// draw samples that are all alike.
///
/// # Errors
/// If a name is misspelt, or no event in the list can be counted. The error gives the remedy.
pub fn counting(events: &str) -> Result<Criterion<Counted>> {
    counting_with(&Builder::new(), events)
}

/// [`counting`] with a builder's choices, such as to count the threads that a benchmark starts.
pub fn counting_with(builder: &Builder, events: &str) -> Result<Criterion<Counted>> {
    let asked = variable::events(VARIABLE);
    let group = open_first(builder, asked.as_deref().unwrap_or(events)).map_err(|error| {
        let advice = format!(
            "name another event in {VARIABLE}, or several to fall back on, \
             as in {VARIABLE}=instructions,task-clock"
        );
        Error::new(error.kind(), format!("{error}\n{advice}"))
    })?;
    let (event, access) = (&group.events()[0], group.access());
    eprintln!("pmcount: measuring {access}");
    let directory = directory::for_event(builder, event, access.events()[0].scope);
    let counted = Counted { units: units::Units::of(event), scale: event.scale(), group };
    Ok(Criterion::default().with_measurement(counted).output_directory(&directory).without_plots())
}

fn open_first(builder: &Builder, list: &str) -> Result<DynGroup> {
    let mut refusal = Error::new(ErrorKind::BadRequest, "no event was named");
    let mut events = builder.resolve([list])?.concat().into_iter();
    while let Some(event) = events.next() {
        match builder.dyn_group_of(vec![event]) {
            Ok(group) => return Ok(group),
            Err(error) => refusal = error,
        }
        if let Some(next) = events.as_slice().first() {
            eprintln!("pmcount: {refusal}\npmcount: falling back on {}", next.name());
        }
    }
    Err(refusal)
}

/// criterion's `Measurement` for one event, from [`counting`].
///
/// # Panics
/// criterion cannot leave a sample out, so a read that fails ends the run with its cause.
#[derive(Debug)]
pub struct Counted {
    group: DynGroup,
    scale: f64,
    units: units::Units,
}

#[cold]
fn end_run(error: &Error) {
    panic!("pmcount: a sample could not be read: {error}");
}

impl Measurement for Counted {
    type Intermediate = u64;
    type Value = Count;

    #[inline]
    fn start(&self) -> u64 {
        let mut start = [0];
        self.group.start_into(&mut start).unwrap_or_else(|error| end_run(&error));
        start[0]
    }

    #[inline]
    fn end(&self, start: u64) -> Count {
        let mut end = [0];
        fence();
        self.group.read_into(&mut end).unwrap_or_else(|error| end_run(&error));
        Count::from(end[0].saturating_sub(start))
    }

    fn add(&self, left: &Count, right: &Count) -> Count {
        Count::from(left.get().saturating_add(right.get()))
    }

    fn zero(&self) -> Count {
        Count::from(0)
    }

    /// criterion calls this once for each sample.
    fn to_f64(&self, count: &Count) -> f64 {
        count.note_as_sample_of(self.group.events()[0].name());
        count.get() as f64 * self.scale
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        &self.units
    }
}
