//! One event.

use std::fmt;

use super::{Access, Builder, Group, Reader};
use crate::Result;
use crate::event::Event;
use crate::sys::Place;

/// One event of this thread, counted from when it was opened.
///
/// ```
/// use pmcount::{Counter, Reader};
///
/// let faults = Counter::open("page-faults")?;
/// let memory = vec![1u8; 1 << 24];
/// assert!(faults.read()? > 0);
/// # std::hint::black_box(memory);
/// # Ok::<(), pmcount::Error>(())
/// ```
///
/// A reader stays on its thread, since another would read its own CPU's registers:
///
/// ```compile_fail,E0277
/// let faults = pmcount::Counter::open("page-faults").unwrap();
/// std::thread::spawn(move || drop(faults));
/// ```
///
/// ```compile_fail,E0277
/// let faults = pmcount::Counter::open("page-faults").unwrap();
/// std::thread::scope(|scope| drop(scope.spawn(|| pmcount::Reader::read(&faults))));
/// ```
#[derive(Debug)]
pub struct Counter(Group<1>);

/// What one PMU counted of an event: one core type, or one uncore box on one socket.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Part {
    /// The PMU's name in sysfs.
    pub pmu: String,
    /// The CPU that it was opened on, unless it follows a thread.
    pub cpu: Option<u32>,
    /// The count since the reader was opened.
    pub count: u64,
}

/// A count in its event's unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity<'a> {
    /// The count times the event's scale.
    pub value: f64,
    /// Such as `MiB` or `Joules`. Plain counts have none.
    pub unit: Option<&'a str>,
}

impl fmt::Display for Quantity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)?;
        self.unit.iter().try_for_each(|unit| write!(f, " {unit}"))
    }
}

impl Counter {
    /// Starts counting `event`, which is written as for `perf stat -e`, or is `time`.
    pub fn open(event: &str) -> Result<Self> {
        Builder::with_defaults(|builder| builder.counter(event))
    }

    /// The event, with its name, scale and unit.
    pub fn event(&self) -> &Event {
        &self.0.events()[0]
    }

    /// A count from this counter in its unit: 16,384 of `uncore_imc/cas_count_read/` are 1 MiB.
    pub fn quantity(&self, count: u64) -> Quantity<'_> {
        Quantity { value: count as f64 * self.event().scale(), unit: self.event().unit() }
    }

    /// The counts that [`read`](Reader::read) adds up, through read(2).
    pub fn parts(&self) -> Result<Vec<Part>> {
        self.0.set.check()?;
        let member = &self.0.set.members[0];
        if member.is_steady() || member.pieces.is_empty() {
            let pmu = self.event().encodings().first().map_or("", |encoding| &encoding.pmu);
            return Ok(vec![Part { pmu: pmu.to_owned(), cpu: None, count: self.read()? }]);
        }
        let parts = member.pieces.iter().map(|piece| {
            Ok(Part {
                pmu: piece.pmu.clone(),
                cpu: if let Place::Cpu(cpu) = piece.place { Some(cpu) } else { None },
                count: piece.share.read()?.saturating_sub(piece.zero),
            })
        });
        parts.collect()
    }
}

impl From<Group<1>> for Counter {
    fn from(group: Group<1>) -> Self {
        Self(group)
    }
}

impl Reader for Counter {
    type Value = u64;

    #[inline(always)]
    fn read(&self) -> Result<u64> {
        Ok(self.0.read()?[0])
    }

    #[inline(always)]
    fn start(&self) -> Result<u64> {
        Ok(self.0.start()?[0])
    }

    fn access(&self) -> Access {
        self.0.access()
    }

    fn events(&self) -> &[Event] {
        self.0.events()
    }

    fn resume(&mut self) -> Result<()> {
        self.0.resume()
    }
}
