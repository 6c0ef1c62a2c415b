//! What is asked of the kernel and what it answers, in terms that compile on every system.

use std::mem::MaybeUninit;

/// Whose work an event counts, as `perf_event_open` takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    OwnThread,
    Thread(u32),
    Cpu(u32),
}

/// What an event writes into its ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Records {
    /// A bare 8-byte header for each occurrence.
    Samples = 3,
    /// 8 bytes on the way out of the CPU, and 8 on the way back.
    Switches = 4,
}

impl Records {
    /// Bytes for each count, as a shift.
    #[inline(always)]
    pub fn shift(self) -> u32 {
        self as u32
    }
}

/// The parts of `perf_event_attr` that pmcount sets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Request {
    pub type_id: u32,
    pub config: [u64; 4],
    pub breakpoint_type: u32,
    pub exclude_user: bool,
    pub exclude_kernel: bool,
    pub exclude_hypervisor: bool,
    pub exclude_host: bool,
    pub exclude_guest: bool,
    pub exclude_idle: bool,
    pub records: Option<Records>,
    pub inherit: bool,
    /// The rest is for a group's leader.
    pub enabled: bool,
    pub pinned: bool,
    pub enable_on_exec: bool,
    pub read_group: bool,
    pub read_times: bool,
}

impl Request {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;

    /// A software event that counts nothing and needs no privilege.
    pub fn dummy() -> Self {
        Self::software(9)
    }

    pub fn software(config: u64) -> Self {
        Self {
            type_id: Self::SOFTWARE,
            config: [config, 0, 0, 0],
            exclude_kernel: true,
            exclude_hypervisor: true,
            pinned: true,
            ..Self::default()
        }
    }
}

/// Room for the largest group that is opened, with its leader and its times.
pub(crate) type ReadingBuffer = MaybeUninit<[u64; 4 + crate::MAX_EVENTS]>;

/// What read(2) gives for an event or a group.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading<'a> {
    /// One for each member, and perhaps other words after them.
    pub counts: &'a [u64],
    /// Both 0 unless the times were asked for.
    pub enabled: u64,
    pub running: u64,
}

impl Reading<'_> {
    /// How long the event was enabled and had no counter.
    pub fn time_lost(&self) -> u64 {
        self.enabled.saturating_sub(self.running)
    }
}

/// The page's fields as of one value of `lock`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Snapshot {
    pub lock: i32,
    /// The number and width of the counter, while user space may read it.
    pub counter: Option<(u32, u32)>,
    pub offset: u64,
}

/// What `getrusage` has counted for this thread.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub minor_faults: u64,
    pub major_faults: u64,
    pub switches: u64,
}

/// The meaning of an errno from `perf_event_open`.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The paranoid level, or a security module.
    Denied,
    /// A seccomp filter.
    Filtered,
    /// No such system call.
    Absent,
    NoSuchEvent,
    Invalid,
    NoSuchTarget,
    OutOfDescriptors,
    Busy,
    Other,
}
