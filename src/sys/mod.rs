//! The kernel and the CPU behind safe types. All of the library's `unsafe` is here.
#![allow(unsafe_code)]

mod cache;
mod request;
mod timer;

cfg_if::cfg_if! {
    // The CPUs that perf-event-open-sys has bindings for; Cargo.toml lists the same.
    if #[cfg(all(target_os = "linux", any(
        target_arch = "x86_64", target_arch = "riscv64", target_arch = "aarch64", target_arch = "x86",
        target_arch = "powerpc64", target_arch = "loongarch64", target_arch = "s390x",
    )))] {
        mod linux;
        use linux as os;
    } else {
        mod unsupported;
        use unsupported as os;
    }
}

pub(crate) use cache::{Cache, Source};
pub(crate) use os::{
    Descriptor, Page, classify, fork_generation, guard_faults, on_spare_thread, os_nanos,
    thread_cpu_nanos, thread_usage, touch_fresh_pages, watch_forks,
};
pub(crate) use request::{Cause, Place, Reading, ReadingBuffer, Records, Request, Snapshot, Usage};
pub use timer::RateSource;
pub(crate) use timer::Timer;
