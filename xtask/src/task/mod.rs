//! One module for each subcommand.

pub mod bench;
pub mod lint;
pub mod package;
pub mod run;
pub mod targets;
pub mod test;
