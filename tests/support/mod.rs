//! What the test programs share: the lane, a harness that isolates each test, and known work.
#![allow(dead_code, unused_imports, reason = "each test program uses its own part")]

pub mod allocations;
#[cfg(target_arch = "x86_64")]
pub mod fake_kernel;
pub mod harness;
pub mod lane;
pub mod process;
pub mod work;

pub use harness::{Outcome, Skip, Suite, require};
pub use lane::Lane;
