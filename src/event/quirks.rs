//! What a core PMU needs beyond the bits that sysfs describes.

use super::error::{EventError, Result};
use super::generic::{Generic, TYPE_HARDWARE};
use super::pmu::THEAD_PMU;
use super::{CpuId, Encoding, Machine, Pmu, PmuKind, c908, terms};

/// Intel's pseudo-events, as `umask << 8 | event`.
const INTEL_SLOTS: u64 = 0x0400;
const INTEL_METRIC_UMASKS: std::ops::RangeInclusive<u64> = 0x80..=0x87;
const RISCV_FIRMWARE: u64 = 1 << 63;

/// A generic event on one core PMU, of `core_types` in all.
pub(super) fn generic(
    machine: &Machine,
    pmu: &Pmu,
    generic: Generic,
    core_types: usize,
) -> Result<Encoding> {
    let mut encoding = pmu.blank();
    if !generic.is_cycles_or_instructions() {
        if machine.is_c908() {
            encoding.config[0] = c908::code_for(generic)?;
            return Ok(encoding);
        }
        if pmu.name() == THEAD_PMU && generic.type_id == TYPE_HARDWARE {
            return Err(EventError::new(format!(
                "of the generic hardware events {THEAD_PMU} counts only cycles and instructions, and \
                 others can corrupt the kernel's memory; use the core's raw code, as in r7"
            )));
        }
    }
    encoding.type_id = generic.type_id;
    encoding.config[0] = generic.config;
    if core_types > 1 {
        encoding.config[0] |= u64::from(pmu.type_id()) << 32;
        let raw = generic.sysfs_names().iter().find_map(|name| sysfs_event(pmu, name));
        encoding.raw_equivalent = raw.map(|raw| (raw.type_id, raw.config[0]));
    }
    Ok(encoding)
}

/// Marks what the reader must know about a finished encoding, and refuses what must not be opened.
pub(super) fn review(machine: &Machine, pmu: &Pmu, mut encoding: Encoding) -> Result<Encoding> {
    if pmu.kind() != PmuKind::Core {
        return Ok(encoding);
    }
    encoding.ignores_scope = pmu.name() == THEAD_PMU || machine.is_c908();
    if encoding.type_id != pmu.type_id() {
        return Ok(encoding);
    }
    let config = encoding.config[0];
    if pmu.name() == THEAD_PMU && config == 0 {
        return Err(EventError::new(format!(
            "raw code 0 counts nothing on {THEAD_PMU} and can corrupt the kernel's memory"
        )));
    }
    if config & RISCV_FIRMWARE != 0 {
        encoding.page_misleads =
            pmu.field("firmware")?.is_some() || matches!(machine.cpu(), Some(CpuId::RiscV { .. }));
    }
    let is_metric = config & 0xff == 0 && INTEL_METRIC_UMASKS.contains(&(config >> 8 & 0xff));
    if (is_metric || config & 0xffff == INTEL_SLOTS)
        && let Some(slots) = sysfs_event(pmu, "slots")
    {
        encoding.page_misleads = true;
        encoding.leader = is_metric.then(|| Box::new(Encoding { page_misleads: true, ..slots }));
    }
    Ok(encoding)
}

fn sysfs_event(pmu: &Pmu, name: &str) -> Option<Encoding> {
    terms::encode(pmu, name, &pmu.bare_definition(name)?, &[]).ok()
}
