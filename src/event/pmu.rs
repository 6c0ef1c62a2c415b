//! One PMU's directory in sysfs.

use std::path::{Path, PathBuf};

use super::cpu_list::parse_ranges;
use super::error::Result;
use super::generic::{TYPE_RAW, TYPE_SOFTWARE, is_one_of};
use super::syntax::{number, strip_prefix};
use super::{CpuList, Encoding, PmuKind, files};

/// The core PMU of T-Head's 5.10 kernels.
pub(super) const THEAD_PMU: &str = "thead_xt_pmu";
/// Core PMUs that have no `cpus` file, as each is its machine's only one.
pub(super) const SOLE_CORE_PMUS: [&str; 3] = ["cpu", THEAD_PMU, "cpum_cf"];
pub(super) const CONFIG_WORDS: [&str; 4] = ["config", "config1", "config2", "config3"];

/// A performance monitoring unit: a source of events that the kernel knows.
#[derive(Clone, Debug)]
pub struct Pmu {
    name: String,
    dir: PathBuf,
    type_id: u32,
    kind: PmuKind,
    cpus: Option<CpuList>,
}

/// What a name stands for, from sysfs or a table.
#[derive(Clone, Debug, Default)]
pub(super) struct Definition {
    pub terms: String,
    pub scale: Option<f64>,
    pub unit: Option<String>,
    pub per_package: bool,
    pub snapshot: bool,
}

/// The bits that a term fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Field {
    pub word: usize,
    pub mask: u64,
}

impl Field {
    /// Parses `config:0-7,32-35`.
    fn parse(text: &str) -> Option<Self> {
        let (word, bits) = text.split_once(':')?;
        let word = CONFIG_WORDS.iter().position(|name| *name == word.trim())?;
        let mut bits = parse_ranges(bits)?.into_iter().flatten();
        let mask = bits.try_fold(0, |mask, bit| Some(mask | 1u64.checked_shl(bit)?))?;
        (mask != 0).then_some(Self { word, mask })
    }

    pub fn width(self) -> u32 {
        self.mask.count_ones()
    }

    /// Spreads `value` over the field from its lowest bit up; `None` if it does not fit.
    pub fn spread(self, mut value: u64) -> Option<u64> {
        let mut bits = 0;
        for bit in (0..64).filter(|bit| self.mask >> bit & 1 == 1) {
            bits |= (value & 1) << bit;
            value >>= 1;
        }
        (value == 0).then_some(bits)
    }
}

impl Pmu {
    /// The directory's name, such as `cpu_core` or `uncore_imc_0`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// `perf_event_attr.type`.
    pub fn type_id(&self) -> u32 {
        self.type_id
    }

    /// The CPUs that have this core PMU, or on which this uncore PMU is opened.
    pub fn cpus(&self) -> Option<&CpuList> {
        self.cpus.as_ref()
    }

    /// The text of a file in `caps/`, such as `pmu_name`.
    pub fn capability(&self, name: &str) -> Option<String> {
        files::attribute(&self.dir.join("caps").join(name)).ok().flatten()
    }

    /// A file in `caps/` that holds a number, such as Arm's `slots`.
    pub fn numeric_capability(&self, name: &str) -> Option<u64> {
        number(&self.capability(name)?)
    }

    /// Whether sysfs names this event.
    pub fn has_event(&self, name: &str) -> bool {
        event_file(&self.dir, name).is_some()
    }

    pub(super) fn load(sysfs: &Path, name: &str) -> Result<Self> {
        let dir = sysfs.join(name);
        let type_id = files::parsed(&dir.join("type"), "a PMU type", |text| text.parse().ok())?
            .ok_or_else(|| files::unusable(&dir, "the PMU has no `type` file"))?;
        let list =
            |file| files::parsed(&dir.join(file), "a list of CPUs", |text| text.parse().ok());
        let (kind, cpus) = match list("cpus")? {
            cpus if cpus.is_some() || SOLE_CORE_PMUS.contains(&name) => (PmuKind::Core, cpus),
            _ => match list("cpumask")? {
                Some(cpus) => (PmuKind::Uncore, Some(cpus)),
                None if type_id == TYPE_SOFTWARE => (PmuKind::Software, None),
                None => (PmuKind::Other, None),
            },
        };
        Ok(Self { name: name.into(), dir, type_id, kind, cpus })
    }

    /// Stands for the core PMU of a machine that has none, so that opening can say so.
    pub(super) fn absent_core(sysfs: &Path) -> Self {
        let dir = sysfs.join("cpu");
        Self { name: "cpu".into(), dir, type_id: TYPE_RAW, kind: PmuKind::Core, cpus: None }
    }

    pub(crate) fn kind(&self) -> PmuKind {
        self.kind
    }

    /// This PMU's event with every bit clear.
    pub(super) fn blank(&self) -> Encoding {
        Encoding {
            cpus: self.cpus.clone(),
            ..Encoding::new(&self.name, self.kind, self.type_id, 0)
        }
    }

    /// The model of a device outside the CPU, where its driver tells.
    #[cfg(feature = "tables")]
    pub(super) fn identifier(&self) -> Option<String> {
        files::attribute(&self.dir.join("identifier")).ok().flatten()
    }

    pub(super) fn field(&self, name: &str) -> Result<Option<Field>> {
        if let Some(word) = CONFIG_WORDS.iter().position(|word| word.eq_ignore_ascii_case(name)) {
            return Ok(Some(Field { word, mask: u64::MAX }));
        }
        let dir = self.dir.join("format");
        let read =
            |file: &str| files::parsed(&dir.join(file), "a field such as config:0-7", Field::parse);
        match read(name)? {
            None => files::spelling(&dir, name).map_or(Ok(None), |file| read(&file)),
            field => Ok(field),
        }
    }

    pub(super) fn field_names(&self) -> Vec<String> {
        files::names(&self.dir.join("format"))
    }

    pub(super) fn event_names(&self) -> Vec<String> {
        let mut names = files::names(&self.dir.join("events"));
        names.retain(|name| !describes_another(name));
        names
    }

    /// The terms alone of an event whose exact name is known.
    pub(super) fn bare_definition(&self, name: &str) -> Option<Definition> {
        let terms = files::attribute(&self.dir.join("events").join(name)).ok()??;
        Some(Definition { terms, ..Definition::default() })
    }

    pub(super) fn definition(&self, name: &str) -> Result<Option<Definition>> {
        let Some(file) = event_file(&self.dir, name) else { return Ok(None) };
        let path = |suffix| self.dir.join(format!("events/{file}{suffix}"));
        let flag =
            |suffix| files::attribute(&path(suffix)).map(|text| text.is_some_and(|t| t != "0"));
        let Some(terms) = files::attribute(&path(""))? else { return Ok(None) };
        Ok(Some(Definition {
            terms,
            scale: files::parsed(&path(".scale"), "a scale", parse_scale)?,
            unit: files::attribute(&path(".unit"))?.filter(|unit| !unit.is_empty()),
            per_package: flag(".per-pkg")?,
            snapshot: flag(".snapshot")?,
        }))
    }
}

pub(super) fn parse_scale(text: &str) -> Option<f64> {
    text.parse().ok().filter(|scale: &f64| scale.is_finite() && *scale > 0.0)
}

/// The file that defines the event `name` of the PMU in `dir`.
pub(super) fn event_file(dir: &Path, name: &str) -> Option<String> {
    files::spelling(&dir.join("events"), name).filter(|file| !describes_another(file))
}

fn describes_another(file: &str) -> bool {
    let suffixes = ["scale", "unit", "per-pkg", "snapshot"];
    file.rsplit_once('.').is_some_and(|(_, suffix)| is_one_of(&suffixes, suffix))
}

/// Whether `name` is `unit`, or `unit` with a box number. `uncore_` may be left out of `unit`.
pub(super) fn is_box_of(unit: &str, name: &str) -> bool {
    let names = [Some(name), name.strip_prefix("uncore_")];
    names.into_iter().flatten().filter_map(|name| strip_prefix(name, unit)).any(|rest| {
        match rest.strip_prefix('_') {
            Some(suffix) => suffix.split('_').all(is_box_number),
            // `imx8_ddr0` is a box of `imx8_ddr`, but `uncore_cha_10` is none of `uncore_cha_1`.
            None if unit.ends_with(|c: char| c.is_ascii_digit()) => rest.is_empty(),
            None => rest.bytes().all(|byte| byte.is_ascii_digit()),
        }
    })
}

/// Decimal, or a hexadecimal address. A word such as `df` in `amd_df` is neither.
fn is_box_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit()) && text.contains(|c: char| c.is_ascii_digit())
}

/// `name` without its box number.
pub(super) fn unit_of(name: &str) -> &str {
    name.rsplit_once('_').filter(|(_, suffix)| is_box_number(suffix)).map_or(name, |(unit, _)| unit)
}

/// Sorts box 2 before box 10.
pub(super) fn sort_names(names: &mut [&str]) {
    names.sort_unstable_by_key(|name| (unit_of(name), name.len(), *name));
}
