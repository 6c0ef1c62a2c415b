//! Named regions.
//!
//! Each `thread` reads its events wherever a region begins or ends, and credits the difference to
//! the innermost open one, in `cells` that only it writes. The `process` keeps the tree of names
//! and every thread's cells, and sums them into a `report`.

mod cells;
mod process;
mod report;
mod thread;

pub use report::{RegionCounts, RegionReport};
pub(super) use thread::{Visit, enter, enter_literal, leave};

/// The regions of all threads so far, live or finished.
///
/// A region that is open on this thread counts up to now. One that is open on another counts up to
/// that thread's latest entry or exit.
///
/// ```
/// for _ in 0..3 {
///     let _outer = pmcount::region!("outer");
///     let _inner = pmcount::region!("inner");
/// }
/// let report = pmcount::report();
/// println!("{report}");
/// assert_eq!(report.region(["outer", "inner"]).unwrap().calls, 3);
/// ```
pub fn report() -> RegionReport {
    thread::settle();
    process::Process::current().report()
}
