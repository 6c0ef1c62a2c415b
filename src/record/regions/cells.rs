//! The counts of one region on one thread, which any thread may read.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// A stretch is what lies between two entries or exits of a thread.
const CALLS: usize = 0;
const NESTED_CALLS: usize = 1;
const LOST_STRETCHES: usize = 2;
const COUNTS: usize = 3;

/// Only the owning thread writes, so an addition needs no atomic instruction.
#[derive(Clone)]
pub(super) struct Cells(Arc<[AtomicU64]>);

/// What the two reads and the bookkeeping of a region add to one event.
#[derive(Clone, Copy, Default)]
pub(super) struct Floor {
    /// In the region itself.
    pub inside: f64,
    /// In the region around it.
    pub outside: f64,
}

/// The cells of any number of threads, less their floors.
#[derive(Clone)]
pub(super) struct Sum {
    pub calls: u64,
    pub lost: u64,
    pub own: Vec<i128>,
}

#[inline(always)]
fn add(cell: &AtomicU64, count: u64) {
    cell.store(cell.load(Relaxed).wrapping_add(count), Relaxed);
}

impl Cells {
    pub fn new(events: usize) -> Self {
        Self((0..COUNTS + events).map(|_| AtomicU64::new(0)).collect())
    }

    #[inline(always)]
    pub fn count_call(&self) {
        add(&self.0[CALLS], 1);
    }

    #[inline(always)]
    pub fn count_nested_call(&self) {
        add(&self.0[NESTED_CALLS], 1);
    }

    pub fn count_lost_stretch(&self) {
        add(&self.0[LOST_STRETCHES], 1);
    }

    #[inline(always)]
    pub fn credit(&self, from: &[u64], to: &[u64]) {
        for (cell, (from, to)) in self.0[COUNTS..].iter().zip(from.iter().zip(to)) {
            add(cell, to.saturating_sub(*from));
        }
    }

    /// Gives an event's count, and starts it again from 0.
    pub fn take(&self, event: usize) -> u64 {
        self.0[COUNTS + event].swap(0, Relaxed)
    }
}

impl Sum {
    pub fn new(events: usize) -> Self {
        Self { calls: 0, lost: 0, own: vec![0; events] }
    }

    pub fn add(&mut self, Cells(cells): &Cells, floors: &[Floor]) {
        let [calls, nested, lost] =
            [CALLS, NESTED_CALLS, LOST_STRETCHES].map(|cell| cells[cell].load(Relaxed));
        self.calls += calls;
        self.lost += lost;
        // Each call and each nested call makes one stretch, and a lost one brought no floor.
        let kept = 1.0 - (lost as f64 / (calls + nested).max(1) as f64).min(1.0);
        for ((own, cell), floor) in self.own.iter_mut().zip(&cells[COUNTS..]).zip(floors) {
            let overhead = (calls as f64 * floor.inside + nested as f64 * floor.outside) * kept;
            *own += i128::from(cell.load(Relaxed)) - overhead.round() as i128;
        }
    }
}
