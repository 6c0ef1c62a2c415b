//! Figures that take several events: top-down level 1, memory bandwidth and the uncore clock.
//!
//! Each finds its events in sysfs. `open` counts on this machine, and `open_with` takes a
//! [`Builder`](crate::Builder).
//!
//! ```no_run
//! use pmcount::metric::{Memory, TopDown};
//!
//! let work = || vec![1u8; 1 << 28];
//! let (_, core_types) = TopDown::open()?.measure(work)?;
//! core_types.iter().for_each(|core_type| println!("{core_type}"));
//!
//! let (_, traffic) = Memory::open()?.measure(work)?;
//! println!("{:.0} bytes written each second", traffic.write_bandwidth());
//! # Ok::<(), pmcount::Error>(())
//! ```

mod memory;
mod topdown;
mod uncore;

pub use memory::{Memory, MemoryStart, Traffic};
pub use topdown::{Breakdown, Missing, Shares, TopDown, TopDownStart};
pub use uncore::{ClockRate, UncoreClock, cache_slices};

use crate::reader::between;
