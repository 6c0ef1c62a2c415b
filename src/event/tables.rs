//! Vendor names, from a directory laid out like the kernel's `tools/perf/pmu-events/arch`.

mod entry;
mod json;
mod mapfile;

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::error::{EventError, Result};
use super::pmu::Definition;
use super::{CpuId, Machine, Pmu, PmuKind, files};
use entry::Entry;

const MAX_FILE_BYTES: usize = 16 << 20;

/// Entries by their lower-case name. One name may be defined for several units.
type Table = HashMap<String, Vec<Entry>>;

/// The tables that a machine has read so far.
#[derive(Default)]
pub(super) struct Tables {
    dirs: Memo<Option<u32>, Option<Dirs>>,
    tables: Memo<(PathBuf, Part), Arc<Table>>,
}

#[derive(Clone)]
struct Dirs {
    arch: PathBuf,
    model: Option<PathBuf>,
}

/// The files of a directory to read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    /// Leaves out Intel's `uncore-*.json`, which are most of a server's table.
    Core,
    All,
    /// `VENDOR/CHIP/sys/*.json`, for devices outside the CPU.
    Devices,
}

impl Tables {
    pub fn definition(
        &self,
        machine: &Machine,
        pmu: &Pmu,
        name: &str,
    ) -> Result<Option<Definition>> {
        let key = name.to_ascii_lowercase();
        for table in self.of(machine, pmu)? {
            if let Some(entry) = table.get(&key).and_then(|entries| entry_for(pmu, entries)) {
                let in_table =
                    |error: EventError| error.within(format_args!("the table's `{name}`"));
                return entry.definition().map(Some).map_err(in_table);
            }
        }
        Ok(None)
    }

    /// The names and descriptions of `pmu`'s events.
    pub fn events(&self, machine: &Machine, pmu: &Pmu) -> Result<Vec<(String, Option<String>)>> {
        let tables = self.of(machine, pmu)?;
        let events = tables.iter().flat_map(|table| table.iter()).filter_map(|(name, entries)| {
            Some((name.clone(), entry_for(pmu, entries)?.description().map(String::from)))
        });
        Ok(events.collect())
    }

    /// Why no table gives the machine `name`, unless the name is simply not in its table.
    pub fn absence(&self, machine: &Machine, name: &str) -> Option<String> {
        let Some(dir) = machine.tables_dir() else {
            return Some(
                "for vendor names, set PMCOUNT_EVENT_TABLES to the kernel's tools/perf/pmu-events/arch"
                    .into(),
            );
        };
        let Some(cpu) = machine.cpu() else {
            return Some("the CPU's model, which chooses the vendor table, is unknown".into());
        };
        let Dirs { arch, model } = Dirs::find(dir, &cpu).ok()?;
        let Some(model) = model else {
            return Some(format!("{} has no table for the CPU {cpu}", dir.display()));
        };
        let table = self.table(&arch, model, Part::All).ok()?;
        let unit = table.get(&name.to_ascii_lowercase().replace(':', "."))?.first()?.unit();
        Some(format!(
            "the table has it for the unit `{}`, which is not here",
            unit.unwrap_or("core")
        ))
    }

    fn table(&self, arch: &Path, dir: PathBuf, part: Part) -> Result<Arc<Table>> {
        self.tables.get((dir.clone(), part), || read_table(arch, &dir, part).map(Arc::new))
    }

    /// The tables that may hold events of `pmu`.
    fn of(&self, machine: &Machine, pmu: &Pmu) -> Result<Vec<Arc<Table>>> {
        let Some(dir) = machine.tables_dir() else { return Ok(Vec::new()) };
        let is_core = pmu.kind() == PmuKind::Core;
        let dirs = self.dirs.get(is_core.then_some(pmu.type_id()), || {
            let cpu = if is_core { machine.cpu_of(pmu) } else { machine.cpu() };
            cpu.map(|cpu| Dirs::find(dir, &cpu)).transpose()
        })?;
        let Some(Dirs { arch, model }) = dirs else { return Ok(Vec::new()) };
        let model = model.map(|model| (model, if is_core { Part::Core } else { Part::All }));
        let devices = pmu.identifier().map(|_| (arch.clone(), Part::Devices));
        model.into_iter().chain(devices).map(|(dir, part)| self.table(&arch, dir, part)).collect()
    }
}

impl std::fmt::Debug for Tables {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tables").finish_non_exhaustive()
    }
}

impl Dirs {
    /// `dir` holds a directory for each architecture, or is one of those.
    fn find(dir: &Path, cpu: &CpuId) -> Result<Self> {
        let arch = dir.join(match cpu {
            CpuId::X86 { .. } => "x86",
            CpuId::Arm { .. } => "arm64",
            CpuId::RiscV { .. } => "riscv",
        });
        let arch = if dir.join(mapfile::NAME).exists() { dir.into() } else { arch };
        let model = mapfile::model_dir(&arch.join(mapfile::NAME), cpu)?;
        Ok(Self { model: model.map(|model| arch.join(model)), arch })
    }
}

fn entry_for<'a>(pmu: &Pmu, entries: &'a [Entry]) -> Option<&'a Entry> {
    entries.iter().find(|entry| entry.is_for(pmu))
}

fn read_table(arch: &Path, dir: &Path, part: Part) -> Result<Table> {
    let dirs = match part {
        Part::Devices => children(dir)
            .flat_map(|vendor| children(&vendor))
            .map(|chip| chip.join("sys"))
            .collect(),
        _ if dir.is_dir() => vec![dir.to_owned()],
        _ => {
            return Err(files::unusable(dir, "mapfile.csv names this directory, which is missing"));
        }
    };
    let mut entries = Vec::new();
    for dir in dirs {
        entries.extend(read_entries(&dir, part)?);
    }
    if entries.iter().any(|entry| entry.standard_name().is_some()) {
        let standard = index(read_entries(arch, Part::All)?);
        for entry in &mut entries {
            let name = entry.standard_name().map(str::to_ascii_lowercase);
            if let Some(base) = name.and_then(|name| standard.get(&name)?.first()) {
                entry.inherit(base);
            }
        }
    }
    Ok(index(entries))
}

fn read_entries(dir: &Path, part: Part) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for path in children(dir) {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let Some(topic) = name.strip_suffix(".json") else { continue };
        let has_no_events =
            topic.starts_with('.') || topic.ends_with("metrics") || topic == "metricgroups";
        if !(has_no_events || part == Part::Core && topic.starts_with("uncore")) {
            entries
                .extend(json::entries(&read_text(&path)?).map_err(|e| files::unusable(&path, e))?);
        }
    }
    Ok(entries)
}

fn index(entries: Vec<Entry>) -> Table {
    let mut table = Table::with_capacity(entries.len());
    for entry in entries {
        if let Some(name) = entry.name() {
            table.entry(name.to_ascii_lowercase()).or_default().push(entry);
        }
    }
    table
}

fn children(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let (dir, mut names) = (dir.to_owned(), files::names(dir));
    names.sort();
    names.into_iter().map(move |name| dir.join(name))
}

fn read_text(path: &Path) -> Result<String> {
    let read = |file: File| {
        let mut bytes = Vec::new();
        file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        files::within_limit(&bytes, MAX_FILE_BYTES).map(decode)
    };
    File::open(path).and_then(read).map_err(|error| files::unusable(path, error))
}

/// UTF-8, unless a byte order mark says UTF-16.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&Vec::from_iter(bytes.as_chunks().0.iter().copied().map(unit)))
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}

/// Whether the whole of `text` matches a table's regular expression.
fn is_match(pattern: &str, text: &str) -> Result<bool> {
    let regex = regex_lite::Regex::new(&format!("(?i)^(?:{pattern})$"));
    let regex = regex.map_err(|error| EventError::new(format!("`{pattern:.80}`: {error}")))?;
    Ok(regex.is_match(text))
}

/// Computes the value of each key once.
struct Memo<K, V>(Mutex<HashMap<K, Result<V>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + std::hash::Hash, V: Clone> Memo<K, V> {
    fn get(&self, key: K, compute: impl FnOnce() -> Result<V>) -> Result<V> {
        let mut values = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        values.entry(key).or_insert_with(compute).clone()
    }
}
