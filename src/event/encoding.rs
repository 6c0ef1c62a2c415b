//! What an event string resolves to.

/// One event as the user named it, with all that must be opened to count it.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub(crate) name: String,
    pub(crate) encodings: Vec<Encoding>,
    pub(crate) modifiers: Modifiers,
}

impl Event {
    /// The event `time`, which no PMU counts.
    pub(crate) fn time() -> Self {
        Self { name: "time".into(), encodings: Vec::new(), modifiers: Modifiers::default() }
    }

    /// The name to show: the `name=` term, or else the string as it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// One encoding for each PMU that counts the event. `time` has none.
    pub fn encodings(&self) -> &[Encoding] {
        &self.encodings
    }

    /// The privilege levels that the modifiers `u`, `k` and `h` ask for, if the string has any.
    pub fn scope(&self) -> Option<Scope> {
        self.modifiers.scope
    }

    /// The factor that turns a count into [`unit`](Self::unit)s.
    pub fn scale(&self) -> f64 {
        self.encodings.first().map_or(1.0, |encoding| encoding.scale)
    }

    /// The unit of a scaled count, such as `ns` or `MiB`. Plain counts have none.
    pub fn unit(&self) -> Option<&str> {
        match self.encodings.first() {
            None => Some("ns"),
            Some(encoding) if encoding.counts_nanoseconds() => Some("ns"),
            Some(encoding) => encoding.unit.as_deref(),
        }
    }
}

/// The letters after an event's colon.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Modifiers {
    /// From `u`, `k` and `h`; `None` where the user gave none of them.
    pub scope: Option<Scope>,
    /// `G` without `H`.
    pub exclude_host: bool,
    /// `H` without `G`.
    pub exclude_guest: bool,
    /// `I`.
    pub exclude_idle: bool,
}

/// The privilege levels in which an event counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    /// The program's own code.
    pub user: bool,
    /// The kernel, while it works for the program or interrupts it.
    pub kernel: bool,
    /// The hypervisor.
    pub hypervisor: bool,
}

impl Scope {
    /// User mode only.
    pub const USER: Self = Self { user: true, kernel: false, hypervisor: false };
    /// Every level.
    pub const ALL: Self = Self { user: true, kernel: true, hypervisor: true };
}

/// What a PMU is attached to, which decides how its events are opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PmuKind {
    /// The kernel's software events.
    Software,
    /// The counters of one type of core.
    Core,
    /// A PMU with a `cpumask`: it counts for the machine, on those CPUs.
    Uncore,
    /// Any other that follows a thread, such as `msr` or `tracepoint`.
    Other,
}

/// An event in the terms of one PMU.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Encoding {
    /// The PMU's name in sysfs.
    pub pmu: String,
    /// `perf_event_attr.type`.
    pub type_id: u32,
    /// `config`, `config1`, `config2` and `config3`.
    pub config: [u64; 4],
    /// `perf_event_attr.bp_type`, which is 0 unless the event is a breakpoint. A breakpoint's
    /// address and length are `config1` and `config2`.
    pub bp_type: u32,
    /// The factor from the `.scale` file, or 1.
    pub scale: f64,
    /// The text of the `.unit` file.
    pub unit: Option<String>,
    /// The PMU's `cpus`, or else its `cpumask`.
    pub cpus: Option<super::CpuList>,
    /// The event is counted once in each package.
    pub per_package: bool,
    /// The value is a level, of which no differences are taken.
    pub snapshot: bool,
    pub(crate) kind: PmuKind,
    /// The page names a register that does not hold this count: RISC-V firmware
    /// events, and Intel's `slots` and its metrics.
    pub(crate) page_misleads: bool,
    /// The PMU cannot filter by privilege level, whatever its driver accepts.
    pub(crate) ignores_scope: bool,
    /// The event that must lead this one's group: `slots`, for Intel's metrics.
    pub(crate) leader: Option<Box<Encoding>>,
    /// `type_id` and `config` for a kernel that takes no PMU type in a generic `config`.
    pub(crate) raw_equivalent: Option<(u32, u64)>,
}

impl Encoding {
    pub(crate) fn new(pmu: &str, kind: PmuKind, type_id: u32, config: u64) -> Self {
        Self {
            pmu: pmu.into(),
            type_id,
            config: [config, 0, 0, 0],
            bp_type: 0,
            scale: 1.0,
            unit: None,
            cpus: None,
            per_package: false,
            snapshot: false,
            kind,
            page_misleads: false,
            ignores_scope: false,
            leader: None,
            raw_equivalent: None,
        }
    }

    /// `cpu-clock` and `task-clock`.
    fn counts_nanoseconds(&self) -> bool {
        self.kind == PmuKind::Software && self.config[0] <= 1
    }
}
