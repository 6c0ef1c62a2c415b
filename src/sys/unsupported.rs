//! A system without `perf_event_open`: there is a clock, and no event can be opened.

use std::io;
use std::sync::OnceLock;
use std::time::Instant;

use super::{Cause, Place, Reading, ReadingBuffer, Records, Request, Snapshot, Usage};

#[derive(Debug)]
pub(crate) enum Descriptor {}

impl Descriptor {
    pub fn open(_: &Request, _: Place, _leader: Option<&Self>) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn enable(&self) -> io::Result<()> {
        match *self {}
    }

    pub fn disable_group(&self) {
        match *self {}
    }

    pub fn read<'a>(&self, _: &'a mut ReadingBuffer) -> Result<Option<Reading<'a>>, i32> {
        match *self {}
    }
}

#[derive(Debug)]
pub(crate) enum Page {}

impl Page {
    pub fn map(descriptor: &Descriptor, _: Option<Records>) -> io::Result<Self> {
        match *descriptor {}
    }

    pub fn snapshot(&self) -> Option<Snapshot> {
        match *self {}
    }

    pub fn time_scale(&self) -> Option<(u32, u32)> {
        match *self {}
    }

    pub fn data_head(&self) -> u64 {
        match *self {}
    }

    pub(super) fn lock_address(&self) -> *const i32 {
        match *self {}
    }

    pub(super) unsafe fn data_head_beside(_lock: *const i32) -> u64 {
        unreachable!("no page exists")
    }
}

pub(crate) fn classify(_: &io::Error) -> Cause {
    Cause::Absent
}

static GENERATION: i32 = 2;

pub(crate) fn fork_generation() -> i32 {
    GENERATION
}

pub(crate) fn watch_forks() {}

pub(super) fn fork_generation_address() -> *const i32 {
    &raw const GENERATION
}

pub(crate) fn guard_faults() -> Result<(), &'static str> {
    Err("this system has no counters to guard")
}

pub(crate) fn on_spare_thread<T>(_: impl FnOnce() -> T) -> Option<T> {
    None
}

pub(crate) fn touch_fresh_pages(_: usize) -> Option<()> {
    None
}

pub(crate) fn os_nanos() -> u64 {
    static ORIGIN: OnceLock<Instant> = OnceLock::new();
    ORIGIN.get_or_init(Instant::now).elapsed().as_nanos() as u64
}

pub(crate) fn thread_cpu_nanos() -> Option<u64> {
    None
}

pub(crate) fn thread_usage() -> Option<Usage> {
    None
}

/// Nothing says that the timer is in step on all cores, or that it runs on through a suspend.
pub(super) fn trusts_timer() -> bool {
    false
}

pub(super) fn page_may_state_rate() -> bool {
    false
}

pub(super) fn device_tree_timer_hz() -> Option<u64> {
    None
}
