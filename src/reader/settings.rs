//! The machine's settings that bear on counting. They are only ever read.

use std::fs;

use crate::event::CpuList;

fn number(path: &str) -> Option<i64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

pub(super) fn paranoid() -> Option<i64> {
    number("/proc/sys/kernel/perf_event_paranoid")
}

/// Absent on x86, and on kernels that have no direct access to offer.
pub(super) fn user_access() -> Option<i64> {
    number("/proc/sys/kernel/perf_user_access")
}

/// The mode in which RISC-V opens `cycle` and `instret` to all, and misleads about the rest.
pub(super) fn is_legacy_riscv() -> bool {
    cfg!(target_arch = "riscv64") && user_access() == Some(2)
}

pub(super) fn online_cpus() -> Option<CpuList> {
    fs::read_to_string("/sys/devices/system/cpu/online").ok()?.trim().parse().ok()
}

pub(super) fn package_of(cpu: u32) -> Option<i64> {
    number(&format!("/sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id"))
}

pub(super) fn threads_of(process: u32) -> Option<Vec<u32>> {
    let entries = fs::read_dir(format!("/proc/{process}/task")).ok()?;
    Some(entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
}
