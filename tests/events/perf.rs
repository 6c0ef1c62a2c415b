//! Asking perf what it would open on a machine described by a sysfs tree.

use std::path::Path;
use std::process::Command;

use pmcount::event::{Event, EventError, Machine};
use tempfile::TempDir;

/// `type`, `config`, `config1` and `config2`.
type Attr = [u64; 4];

/// The release whose known differences these tests list.
pub const VERSION: &str = "6.1";
const BATCH: usize = 500;

pub struct Perf {
    sysfs: TempDir,
    cpu: String,
}

impl Perf {
    pub fn on(tree: &Path, cpu: &str) -> Result<Self, String> {
        let version = Command::new("perf").arg("--version").output();
        let version = version.map_err(|_| "perf is not installed")?.stdout;
        if !version.starts_with(format!("perf version {VERSION}.").as_bytes())
            || !cfg!(target_arch = "x86_64")
        {
            return Err(format!("needs perf {VERSION} for x86_64"));
        }
        let sysfs = TempDir::new().unwrap();
        let devices = sysfs.path().join("bus/event_source/devices");
        std::fs::create_dir_all(devices.parent().unwrap()).unwrap();
        assert!(Command::new("cp").arg("-RL").arg(tree).arg(devices).status().unwrap().success());
        let perf = Self { sysfs, cpu: cpu.into() };
        match perf.run(&["stat", "-e", "task-clock", "true"]) {
            (true, _) => Ok(perf),
            (false, _) => Err("perf may not open events here".into()),
        }
    }

    /// The cases in which perf and `machine` differ. Each is a string for pmcount and one for perf,
    /// which must name one PMU. `PMCOUNT_TEST_VERBOSE` prints both answers.
    pub fn differences(&self, machine: &Machine, cases: &[(String, String)]) -> Vec<String> {
        let ours = |text: &str| machine.resolve(text).map(|event| attr_of(&event));
        let cases: Vec<_> =
            cases.iter().map(|(text, theirs)| (text, ours(text), &**theirs)).collect();
        // One refusal spoils a command line, and perf keeps the order only within one PMU.
        let pmu = |text: &'_ str| text.split_once('/').map(|(pmu, _)| pmu.to_owned());
        let runs = cases.chunk_by(|a, b| a.1.is_ok() && b.1.is_ok() && pmu(a.0) == pmu(b.0));
        let mut found = Vec::new();
        for batch in runs.flat_map(|run| run.chunks(BATCH)) {
            let theirs = self.attrs(&batch.iter().map(|case| case.2).collect::<Vec<_>>());
            for ((text, ours, _), theirs) in batch.iter().zip(theirs) {
                let differs = ours.as_ref().ok() != theirs.as_ref();
                if (differs || ours.is_err()) && std::env::var_os("PMCOUNT_TEST_VERBOSE").is_some()
                {
                    let ours = ours.as_ref().map_err(EventError::message);
                    eprintln!("{text}: pmcount {ours:x?}, perf {theirs:x?}");
                }
                found.extend(differs.then(|| text.to_string()));
            }
        }
        found
    }

    /// What perf would open for each string; `None` where it refuses.
    fn attrs(&self, events: &[&str]) -> Vec<Option<Attr>> {
        let (_, output) = self.run(&["stat", "-vv", "-e", &events.join(","), "true"]);
        let attrs = parse_attrs(&output);
        match events.len() {
            count if attrs.len() == count => attrs.into_iter().map(Some).collect(),
            1 => vec![attrs.first().copied()],
            count => events.chunks(count.div_ceil(2)).flat_map(|half| self.attrs(half)).collect(),
        }
    }

    fn run(&self, args: &[&str]) -> (bool, String) {
        let mut command = Command::new("perf");
        command.args(args).env("SYSFS_PATH", self.sysfs.path()).env("PERF_CPUID", &self.cpu);
        let output = command.output().unwrap();
        (output.status.success(), String::from_utf8_lossy(&output.stderr).into())
    }
}

/// perf prints the fields that are not 0, and the whole again each time that it retries.
fn parse_attrs(output: &str) -> Vec<Attr> {
    let mut attrs = Vec::new();
    let mut is_retry = false;
    for block in output.split("perf_event_attr:").skip(1) {
        let field = |name: &str| {
            let mut lines = block.lines().take_while(|line| !line.starts_with('-'));
            let line = lines.find(|line| line.split_whitespace().any(|word| word == name));
            line.and_then(|line| line.split_whitespace().last()).map_or(0, |value| {
                value
                    .strip_prefix("0x")
                    .map_or_else(|| value.parse(), |hex| u64::from_str_radix(hex, 16))
                    .unwrap()
            })
        };
        if !is_retry {
            attrs.push(["type", "config", "config1", "config2"].map(field));
        }
        is_retry = ["switching off", "trying to fall back", "decreasing precise"]
            .iter()
            .any(|sign| block.contains(sign));
    }
    attrs
}

/// pmcount's first encoding, in the same form.
fn attr_of(event: &Event) -> Attr {
    let encoding = &event.encodings()[0];
    [encoding.type_id.into(), encoding.config[0], encoding.config[1], encoding.config[2]]
}
