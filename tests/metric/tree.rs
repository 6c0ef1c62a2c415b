//! Sysfs trees whose PMUs point at events that this kernel has.
#![allow(dead_code, reason = "the program's tests use a part")]

use std::fs;
use std::path::Path;

use pmcount::Builder;
use pmcount::event::Machine;
use tempfile::TempDir;

use crate::support::{Outcome, Skip, lane, require};

pub const CPU_CLOCK: &str = "config=0";
pub const PAGE_FAULTS: &str = "config=2";
pub const MINOR_FAULTS: &str = "config=5";
pub const NOTHING: &str = "config=9";

pub const FOUR_EVENTS: [&str; 4] =
    ["topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound"];

pub struct Tree(TempDir);

impl Tree {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A real machine's tree, with every PMU of the software type and every box on CPU 0.
    pub fn copy_of(name: &str) -> Result<Self, Skip> {
        let mut places = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().take(3);
        let source = places
            .find_map(|place| place.join("shared/sysfs").join(name).canonicalize().ok())
            .ok_or_else(|| Skip("no sysfs trees in ../shared/sysfs".into()))?;
        lane::require_perf()?;
        let tree = Self::empty();
        tree.copy(&source, Path::new(""));
        Ok(tree)
    }

    fn copy(&self, source: &Path, below: &Path) {
        for entry in source.join(below).read_dir().unwrap().map(Result::unwrap) {
            let file = below.join(entry.file_name());
            match entry.file_name().to_str().unwrap() {
                _ if entry.path().is_dir() => self.copy(source, &file),
                "type" => self.write(file, "1"),
                "cpumask" => self.write(file, "0"),
                _ => self.write(file, fs::read(entry.path()).unwrap()),
            }
        }
    }

    /// Tremont, with counts in the ratio 249:168:317:266.
    pub fn tremont() -> Result<Self, Skip> {
        let tree = Self::copy_of("tremont")?;
        tree.weigh("cpu", &FOUR_EVENTS, &[249, 168, 317, 266]);
        Ok(tree)
    }

    /// Four memory controllers that each read 64 bytes in a nanosecond, and write none.
    pub fn ice_lake() -> Result<Self, Skip> {
        let tree = Self::copy_of("ice-lake-server")?;
        require_whole_cpus()?;
        tree.point("uncore_imc", "cas_count_read", CPU_CLOCK);
        tree.point("uncore_imc", "cas_count_write", NOTHING);
        Ok(tree)
    }

    pub fn write(&self, file: impl AsRef<Path>, text: impl AsRef<[u8]>) {
        let path = self.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Writes `file` in each box of `unit`.
    pub fn write_all(&self, unit: &str, file: &str, text: &str) {
        let boxes = self.machine().boxes(unit).unwrap();
        assert!(!boxes.is_empty(), "the tree has no {unit}");
        boxes.iter().for_each(|pmu| self.write(format!("{}/{file}", pmu.name()), text));
    }

    pub fn point(&self, unit: &str, event: &str, terms: &str) {
        self.write_all(unit, &format!("events/{event}"), terms);
    }

    /// Makes each event count its weight for each page fault.
    pub fn weigh(&self, pmu: &str, events: &[&str], weights: &[u32]) {
        for (index, (event, weight)) in events.iter().zip(weights).enumerate() {
            // `config2` keeps them apart, so that the kernel gets a whole group.
            self.point(pmu, event, &format!("{MINOR_FAULTS},config2={index}"));
            self.point(pmu, &format!("{event}.scale"), &weight.to_string());
        }
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The tree is the root too, so that the CPU which runs the test plays no part.
    pub fn machine(&self) -> Machine {
        Machine::host().with_root(self.path()).with_sysfs(self.path()).without_tables()
    }

    pub fn builder(&self) -> Builder {
        Builder::new().machine(self.machine())
    }
}

pub fn require_whole_cpus() -> Outcome {
    require(Builder::new().all_cpus().counter("cpu-clock").is_ok(), "may not count whole CPUs")
}
