//! Linux.

mod accounting;
mod action;
mod descriptor;
mod fork;
mod guard;
mod page;
mod spare;

pub(super) use accounting::{device_tree_timer_hz, page_may_state_rate, trusts_timer};
pub(crate) use accounting::{os_nanos, thread_cpu_nanos, thread_usage};
pub(crate) use descriptor::{Descriptor, classify};
pub(super) use fork::fork_generation_address;
pub(crate) use fork::{fork_generation, watch_forks};
pub(crate) use guard::guard_faults;
pub(crate) use page::Page;
pub(crate) use spare::{on_spare_thread, touch_fresh_pages};
