//! Resolution on small machines that the tests write.

mod cores;
mod properties;
mod strings;
#[cfg(feature = "tables")]
mod tables;
mod uncore;

use std::fs;

use tempfile::TempDir;

use super::{Encoding, Machine};

/// A root directory with `sys` and `proc` files.
struct Root(TempDir);

impl Root {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    fn pmu(self, name: &str, files: &[(&str, &str)]) -> Self {
        files.iter().fold(self, |root, (file, text)| {
            root.file(&format!("sys/bus/event_source/devices/{name}/{file}"), format!("{text}\n"))
        })
    }

    fn intel_core(self, name: &str, type_id: &str) -> Self {
        self.pmu(
            name,
            &[
                ("type", type_id),
                ("format/event", "config:0-7"),
                ("format/umask", "config:8-15"),
                ("format/inv", "config:23"),
                ("format/cmask", "config:24-31"),
                ("format/offcore_rsp", "config1:0-63"),
                ("format/ldlat", "config1:0-15"),
                ("events/instructions", "event=0xc0"),
                ("events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
            ],
        )
    }

    fn uncore_box(self, name: &str, type_id: &str) -> Self {
        let fields = [("format/event", "config:0-7"), ("format/umask", "config:8-15")];
        self.pmu(name, &[("type", type_id), ("cpumask", "0"), ("events/ticks", "event=1")])
            .pmu(name, &fields)
    }

    fn machine(&self) -> Machine {
        let machine = Machine::host().with_root(self.0.path());
        let tables = self.0.path().join("tables");
        if tables.exists() { machine.with_tables(tables) } else { machine.without_tables() }
    }

    #[track_caller]
    fn encodings(&self, text: &str) -> Vec<Encoding> {
        self.machine().resolve(text).unwrap_or_else(|error| panic!("{error}")).encodings
    }

    /// The type and `config` on each PMU.
    #[track_caller]
    fn codes(&self, text: &str) -> Vec<(u32, u64)> {
        self.encodings(text).iter().map(|encoding| (encoding.type_id, encoding.config[0])).collect()
    }

    #[track_caller]
    fn assert_refused(&self, text: &str, cause: &str) {
        let error = self.machine().resolve_list(text).expect_err(text).to_string();
        assert!(error.contains(cause), "{error}");
    }
}

fn intel() -> Root {
    Root::new().intel_core("cpu", "4")
}
