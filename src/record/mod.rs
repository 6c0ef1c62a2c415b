//! From counts to answers: the distribution over a loop's iterations, and the cost of each part
//! of a program.
//!
//! All but [`region!`](crate::region) needs the feature `record`, which is on by default. With the
//! feature `serde`, both kinds of report implement `Serialize`.

mod region;
#[cfg(any(feature = "record", feature = "criterion"))]
pub(crate) mod variable;

pub use region::Region;

cfg_if::cfg_if! {
    if #[cfg(feature = "record")] {
        mod available;
        mod distribution;
        mod floor;
        mod label;
        mod print;
        mod ratio;
        mod recorder;
        mod regions;
        mod samples;

        pub use available::{Missing, available};
        pub use distribution::Distribution;
        pub use label::Label;
        pub use ratio::Ratio;
        pub use recorder::Recorder;
        pub use regions::{RegionCounts, RegionReport, report};
        pub use samples::{BySwitch, Recorded, Report};
    }
}
