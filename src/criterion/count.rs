//! A sample's count, and the line that tells of samples that counted nothing.
//!
//! criterion drops a benchmark that has a sample of 0, and does not tell a measurement where one
//! benchmark ends. But it holds a count from before a benchmark's first sample until after its
//! last. So the counts that are alive together share a `Run`, which reports when the last one goes.

use std::cell::RefCell;
use std::io::{IsTerminal, stderr};
use std::rc::{Rc, Weak};

thread_local! {
    static RUN: RefCell<Weak<RefCell<Run>>> = const { RefCell::new(Weak::new()) };
}

/// What a sample counted. For `iter_custom`, make one from a raw count with `into`.
#[derive(Debug)]
pub struct Count {
    count: u64,
    run: Rc<RefCell<Run>>,
}

#[derive(Debug, Default)]
struct Run {
    event: String,
    samples: u64,
    empty_samples: u64,
    total: u128,
}

impl From<u64> for Count {
    fn from(count: u64) -> Self {
        let run = RUN.with_borrow(Weak::upgrade).unwrap_or_default();
        RUN.set(Rc::downgrade(&run));
        Self { count, run }
    }
}

impl Count {
    /// The raw count.
    pub fn get(&self) -> u64 {
        self.count
    }

    pub(super) fn note_as_sample_of(&self, event: &str) {
        let mut run = self.run.borrow_mut();
        event.clone_into(&mut run.event);
        run.samples += 1;
        run.empty_samples += u64::from(self.count == 0);
        run.total += u128::from(self.count);
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let Self { event, samples, empty_samples, total } = self;
        if *empty_samples != 0 {
            if stderr().is_terminal() {
                // criterion has left its progress on the line.
                eprintln!();
            }
            println!(
                "pmcount: {event}: {total} in total, and 0 in {empty_samples} of {samples} \
                 samples; criterion cannot analyse a sample of 0"
            );
        }
    }
}
