//! What the kernel tells about time and this thread without perf.

use std::fs;
use std::mem::MaybeUninit;

use crate::sys::Usage;

fn clock(id: libc::clockid_t) -> Option<u64> {
    let mut time = MaybeUninit::uninit();
    // SAFETY: the call fills `time` when it succeeds.
    let time =
        unsafe { (libc::clock_gettime(id, time.as_mut_ptr()) == 0).then(|| time.assume_init()) }?;
    Some(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// The clock that NTP does not steer, like the timer and the scheduler's clock.
pub(crate) fn os_nanos() -> u64 {
    clock(libc::CLOCK_MONOTONIC_RAW).expect("Linux has had CLOCK_MONOTONIC_RAW since 2.6.28")
}

pub(crate) fn thread_cpu_nanos() -> Option<u64> {
    clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

#[inline]
pub(crate) fn thread_usage() -> Option<Usage> {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the call writes no more than `usage`, which is valid from the start.
    let usage = unsafe {
        (libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr()) == 0).then(|| usage.assume_init())
    }?;
    Some(Usage {
        minor_faults: usage.ru_minflt as u64,
        major_faults: usage.ru_majflt as u64,
        switches: usage.ru_nvcsw as u64 + usage.ru_nivcsw as u64,
    })
}

/// Whether the kernel lists a clock source that passes `test`, if that can be told.
fn has_clock_source(test: impl Fn(&str) -> bool) -> Option<bool> {
    const SOURCES: &str = "/sys/devices/system/clocksource/clocksource0/available_clocksource";
    Some(fs::read_to_string(SOURCES).ok()?.split_whitespace().any(test))
}

/// On x86 the kernel watches the TSC, and strikes it from its list once it drifts between CPUs.
pub(in crate::sys) fn trusts_timer() -> bool {
    !cfg!(target_arch = "x86_64") || has_clock_source(|source| source == "tsc") != Some(false)
}

/// An x86 guest's page states no rate when the scheduler's clock is the hypervisor's. Asking anyway
/// would take milliseconds, since a machine's first event makes the kernel switch its hooks on.
pub(in crate::sys) fn page_may_state_rate() -> bool {
    let is_paravirtual =
        |source: &str| ["kvm-clock", "xen", "hyperv"].iter().any(|name| source.starts_with(name));
    !cfg!(target_arch = "x86_64") || has_clock_source(is_paravirtual) != Some(true)
}

pub(in crate::sys) fn device_tree_timer_hz() -> Option<u64> {
    let property = if cfg!(target_arch = "riscv64") {
        "/proc/device-tree/cpus/timebase-frequency"
    } else if cfg!(target_arch = "aarch64") {
        "/proc/device-tree/timer/clock-frequency"
    } else {
        return None;
    };
    // One or two big-endian cells.
    Some(fs::read(property).ok()?.into_iter().fold(0, |hz, byte| hz << 8 | u64::from(byte)))
}
