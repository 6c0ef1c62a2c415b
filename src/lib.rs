//! Read performance counters from inside a hot loop, without a system call.
//!
//! ```
//! use pmcount::{Group, Reader};
//!
//! fn main() -> pmcount::Result<()> {
//!     // Any event of `perf stat -e` works: `cycles`, `branch-misses`, `cpu/event=0xc0/`.
//!     // These three need no PMU.
//!     let group = Group::open(["time", "task-clock", "page-faults"])?;
//!
//!     let (squares, [nanos, busy, faults]) =
//!         group.measure(|| (0..1_000_000u64).map(|n| n * n).collect::<Vec<_>>())?;
//!
//!     println!("{} squares: {nanos} ns, {busy} on the CPU, {faults} faults", squares.len());
//!     println!("{}", group.access());
//!     Ok(())
//! }
//! ```
//!
//! | To | Use |
//! | --- | --- |
//! | count one event, or several together | [`Counter`], [`Group`], [`DynGroup`]; all are [`Reader`]s |
//! | tell the time | [`Clock`] |
//! | learn how events are read, and what would be faster | [`Reader::access`] |
//! | count other threads, processes or CPUs, or more events than counters | [`Builder`] |
//! | get a loop's distribution, or the cost of each part of a program | [`record`] |
//! | get top-down shares or memory bandwidth | [`metric`] |
//! | see what an event string means | [`event`] |
//!
//! Counts are of the calling thread, in user mode where the source can filter, and exact. An event
//! that is not counting is an [`Error`] that gives the cause and the remedy, never a 0.
//!
//! # What it does to the process
//!
//! - Opening a hardware event installs a handler for `SIGILL`, or for `SIGSEGV` on x86_64, which
//!   takes the faults of pmcount's own instructions and passes all others on.
//!   [`Builder::without_fault_handler`] declines it.
//! - Opening any event adds a `fork` hook.
//! - The first event of each software kind starts a thread for a moment, to check the kernel.
//!
//! # Features
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `record` (default) | `Recorder` and `report`; without it [`region!`] compiles to nothing |
//! | `serde` | `Serialize` for reports |
//! | `criterion` | the module `criterion`: benchmarks in any event |
//! | `tables` | vendor event names such as `L2_RQSTS.MISS` |
#![deny(unsafe_code)]

#[cfg(feature = "criterion")]
pub mod criterion;
mod error;
pub mod event;
pub mod metric;
mod reader;
pub mod record;
mod sys;

pub use error::{Error, ErrorKind, Result};
pub use reader::{
    Access, Builder, Clock, Counter, Counts, DynGroup, Estimate, Estimates, EventAccess, Group,
    Multiplexed, Part, Quantity, Reader, SwitchWatch, Value, Way,
};
#[cfg(feature = "record")]
pub use record::{Recorder, report};
pub use sys::RateSource;

/// The most events that one reader can have.
pub const MAX_EVENTS: usize = 32;

/// Compiles and runs the manual's programs.
#[cfg(all(doctest, feature = "record"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/getting-started.md")]
struct Manual;
