//! A machine's description: where it lies, and which PMUs it has.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::error::Result;
use super::pmu::{self, Definition, SOLE_CORE_PMUS};
use super::tables::Tables;
use super::{CpuId, Pmu, PmuKind, c908, cpu_id, files};

const PMU_DIR: &str = "sys/bus/event_source/devices";

/// The machine for which event strings are resolved.
///
/// Making one reads no file. It remembers the list of PMUs, the core PMUs and the vendor's tables
/// once it has needed them, and shares them with its clones.
#[derive(Clone, Debug)]
pub struct Machine {
    root: PathBuf,
    sysfs: Option<PathBuf>,
    tables: Option<PathBuf>,
    cpu: Option<CpuId>,
    known: Arc<Known>,
}

/// A PMU's name, and the PMU or why its directory is unusable.
pub(super) type Candidate = (String, Result<Pmu>);

#[derive(Debug, Default)]
struct Known {
    pmu_names: OnceLock<Vec<String>>,
    cores: OnceLock<Vec<Candidate>>,
    is_c908: OnceLock<bool>,
    tables: Tables,
}

impl Default for Machine {
    fn default() -> Self {
        Self::host()
    }
}

impl Machine {
    /// This machine, with the vendor tables that `PMCOUNT_EVENT_TABLES` names.
    pub fn host() -> Self {
        let tables = std::env::var_os("PMCOUNT_EVENT_TABLES").filter(|dir| !dir.is_empty());
        let tables = tables.map(PathBuf::from);
        Self { root: "/".into(), sysfs: None, tables, cpu: None, known: Arc::default() }
    }

    /// Takes the PMUs from `dir` in place of `/sys/bus/event_source/devices`.
    #[must_use]
    pub fn with_sysfs(self, dir: impl Into<PathBuf>) -> Self {
        Self { sysfs: Some(dir.into()), known: Arc::default(), ..self }
    }

    /// Looks for `sys` and `proc` in `dir` in place of `/`.
    #[must_use]
    pub fn with_root(self, dir: impl Into<PathBuf>) -> Self {
        Self { root: dir.into(), known: Arc::default(), ..self }
    }

    /// Takes vendor names from `dir`, which is laid out like the kernel's
    /// `tools/perf/pmu-events/arch`. Reading them needs the feature `tables`.
    #[must_use]
    pub fn with_tables(self, dir: impl Into<PathBuf>) -> Self {
        Self { tables: Some(dir.into()), known: Arc::default(), ..self }
    }

    /// Uses no vendor tables, whatever `PMCOUNT_EVENT_TABLES` says.
    #[must_use]
    pub fn without_tables(self) -> Self {
        Self { tables: None, known: Arc::default(), ..self }
    }

    /// Takes every core to be of this model.
    #[must_use]
    pub fn with_cpu(self, cpu: CpuId) -> Self {
        Self { cpu: Some(cpu), known: Arc::default(), ..self }
    }

    /// The model of the first CPU.
    pub fn cpu(&self) -> Option<CpuId> {
        self.cpu_numbered(0)
    }

    /// The model of the cores that have `pmu`. On Arm it differs between core PMUs.
    pub fn cpu_of(&self, pmu: &Pmu) -> Option<CpuId> {
        self.cpu_numbered(pmu.cpus().map_or(Some(0), |cpus| cpus.iter().next())?)
    }

    fn cpu_numbered(&self, cpu: u32) -> Option<CpuId> {
        self.cpu.clone().or_else(|| CpuId::detect(&self.root, cpu))
    }

    /// The `compatible` strings of the device tree's root, which name the board and the chip.
    pub fn compatible(&self) -> Vec<String> {
        cpu_id::root_compatible(&self.root)
    }

    /// One PMU for each type of core; none in most virtual machines.
    ///
    /// # Errors
    /// If the directory of one of them is unusable, since a sum without it would be wrong.
    pub fn core_pmus(&self) -> Result<Vec<Pmu>> {
        self.cores().iter().map(|(_, pmu)| pmu.clone()).collect()
    }

    /// The PMU named `unit`, or else its numbered boxes in order, or the PMUs that match it as a
    /// pattern with `*` and `?`. The prefix `uncore_` may be left out.
    ///
    /// # Errors
    /// If the directory of one of them is unusable, since a sum without it would be wrong.
    pub fn boxes(&self, unit: &str) -> Result<Vec<Pmu>> {
        if files::is_pattern(unit) {
            let matches = files::matcher(unit);
            return self.pmus_where(|name| {
                matches(name) || name.strip_prefix("uncore_").is_some_and(&matches)
            });
        }
        if self.sysfs().join(unit).is_dir() {
            return Ok(vec![Pmu::load(&self.sysfs(), unit)?]);
        }
        let exact = self.pmus_where(|name| name.eq_ignore_ascii_case(unit))?;
        if exact.is_empty() {
            self.pmus_where(|name| pmu::is_box_of(unit, name))
        } else {
            Ok(exact)
        }
    }

    /// Every PMU, or why its directory is unusable.
    pub fn pmus(&self) -> Vec<Result<Pmu>> {
        self.candidates(|_| true).into_iter().map(|(_, pmu)| pmu).collect()
    }

    pub(crate) fn has_core_pmu(&self) -> bool {
        !self.cores().is_empty()
    }

    pub(crate) fn is_c908(&self) -> bool {
        // Spares other hosts the reading of /proc/cpuinfo for each hardware event.
        let possible =
            cfg!(target_arch = "riscv64") || self.cpu.is_some() || self.root != Path::new("/");
        possible && *self.known.is_c908.get_or_init(|| self.cpu().is_some_and(|cpu| c908::is(&cpu)))
    }

    pub(super) fn is_c908_core(&self, pmu: &Pmu) -> bool {
        pmu.kind() == PmuKind::Core && self.is_c908()
    }

    pub(super) fn tables(&self) -> &Tables {
        &self.known.tables
    }

    pub(super) fn tables_dir(&self) -> Option<&Path> {
        self.tables.as_deref()
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn sysfs(&self) -> PathBuf {
        self.sysfs.clone().unwrap_or_else(|| self.root.join(PMU_DIR))
    }

    /// What `name` stands for on `pmu`, by sysfs or else by a table.
    pub(super) fn definition(&self, pmu: &Pmu, name: &str) -> Result<Option<Definition>> {
        if let Some(definition) = pmu.definition(name)? {
            return Ok(Some(definition));
        }
        match c908::definition(name).filter(|_| self.is_c908_core(pmu)) {
            None => self.tables().definition(self, pmu, name),
            definition => Ok(definition),
        }
    }

    fn pmus_where(&self, accept: impl Fn(&str) -> bool) -> Result<Vec<Pmu>> {
        self.candidates(accept).into_iter().map(|(_, pmu)| pmu).collect()
    }

    pub(super) fn candidates(&self, accept: impl Fn(&str) -> bool) -> Vec<Candidate> {
        let sysfs = self.sysfs();
        let mut names: Vec<_> = self.pmu_names().iter().map(String::as_str).collect();
        names.retain(|name| accept(name) && sysfs.join(name).is_dir());
        pmu::sort_names(&mut names);
        names.into_iter().map(|name| (name.into(), Pmu::load(&sysfs, name))).collect()
    }

    fn pmu_names(&self) -> &[String] {
        self.known.pmu_names.get_or_init(|| files::names(&self.sysfs()))
    }

    /// The type of CPU 0 comes first, which on Intel is the performance core.
    pub(super) fn cores(&self) -> &[Candidate] {
        self.known.cores.get_or_init(|| {
            let sysfs = self.sysfs();
            let load = |name: &str| (name.to_owned(), Pmu::load(&sysfs, name));
            let mut cores: Vec<_> = self.core_names().into_iter().map(load).collect();
            cores.sort_by_cached_key(|(name, pmu)| {
                let first_cpu = pmu.as_ref().ok().and_then(|pmu| pmu.cpus()?.iter().next());
                (first_cpu.unwrap_or(u32::MAX), name.clone())
            });
            cores
        })
    }

    /// Looks into one box of each uncore unit at most: a server has hundreds of boxes.
    fn core_names(&self) -> Vec<&str> {
        let sysfs = self.sysfs();
        if sysfs.join("cpu").is_dir() {
            return vec!["cpu"];
        }
        let mut uncore_units: Vec<&str> = Vec::new();
        let mut cores = Vec::new();
        for name in self.pmu_names().iter().filter(|name| may_be_core(name)) {
            let unit = pmu::unit_of(name);
            if uncore_units.iter().any(|known| without_digits(known).eq(without_digits(unit))) {
                continue;
            }
            let dir = sysfs.join(name);
            if SOLE_CORE_PMUS.contains(&name.as_str()) || dir.join("cpus").exists() {
                cores.push(name.as_str());
            } else if dir.join("cpumask").exists() {
                uncore_units.push(unit);
            }
        }
        cores
    }
}

fn may_be_core(name: &str) -> bool {
    let kernels_own = ["software", "tracepoint", "breakpoint", "kprobe", "uprobe"];
    !name.starts_with("uncore_") && !kernels_own.contains(&name)
}

/// Some drivers put numbers inside the name: `hisi_sccl1_l3c0`.
fn without_digits(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(|byte| !byte.is_ascii_digit())
}
