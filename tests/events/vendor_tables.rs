//! Whole vendor tables against perf, which has the same release's tables compiled in.
//!
//! The tables come from Debian's `linux-source` package, and are unpacked once.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use pmcount::event::{EventKind, Machine};

use crate::perf::{self, Perf};
use crate::{Outcome, machine, trees_dir};

pub struct Case {
    /// The table's directory.
    pub model: &'static str,
    tree: &'static str,
    cpu: &'static str,
}

pub static CASES: [Case; 6] = [
    Case { model: "x86/elkhartlake", tree: "tremont", cpu: "GenuineIntel-6-96-0" },
    Case { model: "x86/jaketown", tree: "sandy-bridge-ep", cpu: "GenuineIntel-6-2D-7" },
    Case { model: "x86/icelakex", tree: "ice-lake-server", cpu: "GenuineIntel-6-6A-6" },
    Case { model: "x86/alderlake", tree: "alder-lake", cpu: "GenuineIntel-6-97-2" },
    Case { model: "x86/amdzen3", tree: "zen4", cpu: "AuthenticAMD-25-1-1" },
    Case { model: "arm64/arm/cortex-a76-n1", tree: "neoverse-n1", cpu: "0x413fd0c1" },
];

/// Prints the unit, name and terms that perf's own table compiler gives each event.
const DUMP_TABLE: &str = "
import glob, sys, jevents
model = 'arch/' + sys.argv[1]
jevents.preprocess_arch_std_files('/'.join(model.split('/')[:2]))
for path in sorted(glob.glob(model + '/*.json')):
    for event in jevents.read_json_events(path, ''):
        if event.name:
            print(event.pmu or '', event.name, event.event, sep='\\t')
";

impl Case {
    pub fn agrees_with_perf(&self) -> Outcome {
        let tree = trees_dir()?.join(self.tree);
        let perf = Perf::on(&tree, self.cpu)?;
        let source = pmu_events_dir().as_ref()?;
        let machine =
            machine(&tree).with_tables(source.join("arch")).with_cpu(self.cpu.parse().unwrap());

        let (mut cases, mut names) = (Vec::new(), BTreeSet::new());
        let table = dump_table(source, self.model)?;
        for line in table.lines().collect::<BTreeSet<_>>() {
            let [unit, name, terms] = *line.split('\t').collect::<Vec<_>>() else {
                panic!("{line}")
            };
            let Some(pmu) = first_pmu(&machine, unit) else { continue };
            names.insert(name.to_owned());
            // An x86 perf has no Arm tables, so it gets the terms that an Arm perf would have.
            let term = if self.model.starts_with("x86") { name } else { terms };
            cases.push((format!("{pmu}/{name}/"), format!("{pmu}/{term}/")));
        }
        let encoded = cases.iter().filter(|case| machine.resolve(&case.0).is_ok()).count();
        println!("{}: {} events, {encoded} encoded", self.model, cases.len());
        assert!(encoded * 10 > cases.len() * 9);
        assert_eq!(perf.differences(&machine, &cases), [""; 0]);

        let listed =
            machine.list().unwrap().into_iter().filter(|listed| listed.kind == EventKind::Vendor);
        assert_eq!(listed.map(|listed| listed.name).collect::<BTreeSet<_>>(), names);
        Ok(())
    }
}

fn first_pmu(machine: &Machine, unit: &str) -> Option<String> {
    let pmus = if unit.is_empty() { machine.core_pmus() } else { machine.boxes(unit) };
    pmus.unwrap().first().map(|pmu| pmu.name().into())
}

fn dump_table(source: &Path, model: &str) -> Result<String, String> {
    let output =
        Command::new("python3").args(["-c", DUMP_TABLE, model]).current_dir(source).output();
    let output = output.map_err(|_| "python3 is not installed")?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout).unwrap())
}

fn pmu_events_dir() -> &'static Result<PathBuf, String> {
    static DIR: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    DIR.get_or_init(|| {
        let package = format!("linux-source-{}", perf::VERSION);
        let archive = Path::new("/usr/src").join(format!("{package}.tar.xz"));
        let archive_size =
            archive.metadata().map_err(|_| format!("{package} is not installed"))?.len();
        // Named by the size, so that an upgrade of the package is unpacked anew.
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("pmu-events-{archive_size}"));
        if !dir.exists() {
            let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            let member = format!("{package}/tools/perf/pmu-events");
            let mut tar = Command::new("tar");
            tar.arg("-xf").arg(archive).arg(&member).current_dir(&scratch);
            assert!(tar.status().unwrap().success());
            std::fs::rename(scratch.path().join(member), &dir).unwrap();
        }
        Ok(dir)
    })
}
