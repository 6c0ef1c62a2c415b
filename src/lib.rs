//! Read performance counters from inside a hot loop, without a system call.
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
