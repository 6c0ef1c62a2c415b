//! Event resolution against outside references: sysfs trees of real machines, and perf.
//!
//! A test whose reference is missing is reported as ignored, with the reason.

mod expected;
mod perf;
mod sysfs_events;
#[cfg(feature = "tables")]
mod vendor_tables;

use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Completion, Trial};

/// A test that fails by panicking, and is skipped by returning the reason.
type Outcome = Result<(), String>;

fn main() {
    let mut trials = vec![
        trial("every_expected_row", expected::every_row),
        trial("every_listed_name_resolves", expected::every_listed_name_resolves),
        trial("sysfs_events_agree_with_perf", sysfs_events::agree_with_perf),
        trial("generic_names_agree_with_perf", sysfs_events::generic_names_agree_with_perf),
    ];
    trials.extend(table_trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

#[cfg(feature = "tables")]
fn table_trials() -> impl Iterator<Item = Trial> {
    vendor_tables::CASES.iter().map(|case| {
        trial(&format!("table_agrees_with_perf::{}", case.model), || case.agrees_with_perf())
    })
}

#[cfg(not(feature = "tables"))]
fn table_trials() -> [Trial; 1] {
    [trial("table_agrees_with_perf", || Err("needs the feature `tables`".into()))]
}

fn trial(name: &str, test: impl FnOnce() -> Outcome + Send + 'static) -> Trial {
    Trial::ignorable_test(name, || {
        Ok(test().map_or_else(Completion::ignored_with, |()| Completion::Completed))
    })
}

/// The directory of sysfs trees, which is not part of the package.
fn trees_dir() -> Result<PathBuf, String> {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/sysfs");
    dir.canonicalize().map_err(|_| "no sysfs trees in ../shared/sysfs".into())
}

fn subdirectories(dir: &Path) -> Vec<PathBuf> {
    let paths = dir.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut dirs: Vec<_> = paths.filter(|path| path.is_dir()).collect();
    dirs.sort();
    dirs
}

fn file_name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

/// The machine that has the PMUs of `tree`, whatever CPU runs the test.
fn machine(tree: &Path) -> pmcount::event::Machine {
    pmcount::event::Machine::host().with_root(tree).with_sysfs(tree).without_tables()
}
