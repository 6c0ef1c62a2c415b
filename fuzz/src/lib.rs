//! The small machine that the fuzz targets resolve events on.

use std::fs;
use std::path::{Path, PathBuf};

use pmcount::event::Machine;

/// Each file's path and sound content.
pub const FILES: [(&str, &str); 14] = [
    ("pmus/cpu/type", "4"),
    ("pmus/cpu/cpus", "0-3,8"),
    ("pmus/cpu/format/event", "config:0-7,32-35"),
    ("pmus/cpu/format/umask", "config:8-15"),
    ("pmus/cpu/format/inv", "config:23"),
    ("pmus/cpu/events/slots", "event=0,umask=4"),
    ("pmus/cpu/events/loads", "event=0xcd,umask=?,inv"),
    ("pmus/cpu/events/loads.scale", "6.1e-5"),
    ("pmus/uncore_imc_0/type", "9"),
    ("pmus/uncore_imc_0/cpumask", "0"),
    ("pmus/uncore_imc_0/events/read", "config=1"),
    ("sys/kernel/tracing/events/irq/entry/id", "7"),
    ("tables/mapfile.csv", "GenuineIntel-6-(4E|5[[:xdigit:]]),v1,core,core\n"),
    (
        "tables/core/events.json",
        r#"[{"EventName":"A.B","EventCode":"0x24,1","UMask":"1","ScaleUnit":"64B","Filter":"inv"},
            {"EventName":"C","ConfigCode":"2","Unit":"iMC","MSRIndex":"0","ExtSel":"1"}]"#,
    ),
];

/// Writes the machine into a new directory, which outlives the run.
pub fn write_machine() -> PathBuf {
    let root = tempfile::tempdir().unwrap().keep();
    for (file, content) in FILES {
        fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        fs::write(root.join(file), content).unwrap();
    }
    root
}

pub fn machine(root: &Path) -> Machine {
    let machine = Machine::host().with_root(root).with_cpu("GenuineIntel-6-55-4".parse().unwrap());
    machine.with_sysfs(root.join("pmus")).with_tables(root.join("tables"))
}

/// Resolves `text`, and checks that a refusal prints and points into it.
pub fn check(machine: &Machine, text: &str) {
    if let Err(error) = machine.resolve_list(text) {
        assert!(error.span().is_none_or(|span| text.get(span).is_some()));
        assert!(error.to_string().starts_with(error.message()));
    }
}
