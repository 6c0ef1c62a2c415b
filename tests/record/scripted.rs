//! A reader that counts what a test tells it to.

use std::cell::Cell;

use pmcount::event::Event;
use pmcount::{Access, Clock, Reader, Recorder, Result};

/// Each read adds `floor`, as a real one counts some of itself.
struct Scripted<'a> {
    count: &'a Cell<u64>,
    floor: u64,
    clock: Clock,
}

impl Reader for Scripted<'_> {
    type Value = u64;

    fn read(&self) -> Result<u64> {
        self.count.set(self.count.get() + self.floor);
        Ok(self.count.get())
    }

    fn access(&self) -> Access {
        self.clock.access()
    }

    fn events(&self) -> &[Event] {
        self.clock.events()
    }
}

/// The report of a recorder of `time` after an iteration for each of `counts`.
pub fn recorded(floor: u64, one_in: u32, counts: &[u64]) -> pmcount::record::Report {
    let total = Cell::new(0);
    let reader = Scripted { count: &total, floor, clock: Clock::new().unwrap() };
    let mut recorder = Recorder::new(reader).one_in(one_in);
    for count in counts {
        recorder.measure(|| total.set(total.get() + count));
    }
    recorder.report()
}
