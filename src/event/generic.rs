//! The names that the kernel defines for every machine.

pub(super) const TYPE_HARDWARE: u32 = 0;
pub(super) const TYPE_SOFTWARE: u32 = 1;
pub(super) const TYPE_TRACEPOINT: u32 = 2;
pub(super) const TYPE_CACHE: u32 = 3;
pub(super) const TYPE_RAW: u32 = 4;
pub(super) const TYPE_BREAKPOINT: u32 = 5;

/// The spellings of one thing, the usual one first. Its place in its table is its number.
type Spellings = &'static [&'static str];

pub(super) const TIME: Spellings = &["time", "duration_time"];

pub(super) const HARDWARE: [(Spellings, &str); 10] = [
    (&["cycles", "cpu-cycles"], "core clock cycles"),
    (&["instructions"], "instructions retired"),
    (&["cache-references"], "cache accesses, usually of the last level"),
    (&["cache-misses"], "cache misses, usually of the last level"),
    (&["branches", "branch-instructions"], "branches retired"),
    (&["branch-misses"], "mispredicted branches"),
    (&["bus-cycles"], "bus clock cycles"),
    (&["stalled-cycles-frontend", "idle-cycles-frontend"], "cycles stalled in the front end"),
    (&["stalled-cycles-backend", "idle-cycles-backend"], "cycles stalled in the back end"),
    (&["ref-cycles"], "cycles at a rate that frequency scaling does not change"),
];

pub(super) const SOFTWARE: [(Spellings, &str); 12] = [
    (&["cpu-clock"], "nanoseconds by the CPU's timer"),
    (&["task-clock"], "nanoseconds in which the task ran"),
    (&["page-faults", "faults"], "page faults"),
    (&["context-switches", "cs"], "context switches"),
    (&["cpu-migrations", "migrations"], "moves to another CPU"),
    (&["minor-faults"], "page faults served without I/O"),
    (&["major-faults"], "page faults that needed I/O"),
    (&["alignment-faults"], "misaligned accesses that the kernel completed"),
    (&["emulation-faults"], "instructions that the kernel emulated"),
    (&["dummy"], "counts nothing"),
    (&["bpf-output"], "carries the output of BPF programs"),
    (&["cgroup-switches"], "context switches to a task of another cgroup"),
];

const LOAD: usize = 0;
const STORE: usize = 1;
const PREFETCH: usize = 2;

/// Each cache, with the operations that make sense for it.
const CACHES: [(Spellings, &[usize]); 7] = [
    (&["L1-dcache", "l1-d", "l1d", "L1-data"], &[LOAD, STORE, PREFETCH]),
    (&["L1-icache", "l1-i", "l1i", "L1-instruction"], &[LOAD, PREFETCH]),
    (&["LLC", "L2"], &[LOAD, STORE, PREFETCH]),
    (&["dTLB", "d-tlb", "Data-TLB"], &[LOAD, STORE, PREFETCH]),
    (&["iTLB", "i-tlb", "Instruction-TLB"], &[LOAD]),
    (&["branch", "branches", "bpu", "btb", "bpc"], &[LOAD]),
    (&["node"], &[LOAD, STORE, PREFETCH]),
];

const OPERATIONS: [Spellings; 3] = [
    &["loads", "load", "read"],
    &["stores", "store", "write"],
    &["prefetches", "prefetch", "speculative-read", "speculative-load"],
];

const OUTCOMES: [Spellings; 2] = [&["refs", "reference", "ops", "access"], &["misses", "miss"]];

/// A hardware or cache event, which each core PMU maps to a code of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Generic {
    pub type_id: u32,
    pub config: u64,
}

impl Generic {
    pub fn named(name: &str) -> Option<Self> {
        match position(&HARDWARE, name) {
            Some(config) => Some(Self { type_id: TYPE_HARDWARE, config }),
            None => Some(Self { type_id: TYPE_CACHE, config: cache_config(name)? }),
        }
    }

    pub fn is_cycles_or_instructions(self) -> bool {
        self.type_id == TYPE_HARDWARE && self.config <= 1
    }

    /// The names under which x86 and Arm drivers show the event's code in sysfs.
    pub fn sysfs_names(self) -> Spellings {
        match (self.type_id, self.config) {
            (TYPE_HARDWARE, 0) => &["cpu-cycles", "cpu_cycles"],
            (TYPE_HARDWARE, 1) => &["instructions", "inst_retired"],
            (TYPE_HARDWARE, 2) => &["cache-references", "l1d_cache"],
            (TYPE_HARDWARE, 3) => &["cache-misses", "l1d_cache_refill"],
            (TYPE_HARDWARE, 4) => &["branch-instructions", "br_retired", "pc_write_retired"],
            (TYPE_HARDWARE, 5) => &["branch-misses", "br_mis_pred"],
            (TYPE_HARDWARE, 6) => &["bus-cycles", "bus_cycles"],
            (TYPE_HARDWARE, 7) => &["stalled-cycles-frontend", "stall_frontend"],
            (TYPE_HARDWARE, 8) => &["stalled-cycles-backend", "stall_backend"],
            (TYPE_HARDWARE, 9) => &["ref-cycles"],
            _ => &[],
        }
    }
}

pub(super) fn is_one_of(spellings: &[&str], name: &str) -> bool {
    spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(name))
}

pub(super) fn software(name: &str) -> Option<u64> {
    position(&SOFTWARE, name)
}

fn position(table: &[(Spellings, &str)], name: &str) -> Option<u64> {
    table.iter().position(|(spellings, _)| is_one_of(spellings, name)).map(|index| index as u64)
}

/// A cache, then an operation and an outcome in either order. Both default to the first.
fn cache_config(name: &str) -> Option<u64> {
    let (cache, mut rest) = take(CACHES.iter().map(|cache| cache.0), name)?;
    let (mut operation, mut outcome) = (None, None);
    while !rest.is_empty() {
        let part = rest.strip_prefix('-')?;
        let (slot, (index, after)) = match take(OPERATIONS, part) {
            Some(found) => (&mut operation, found),
            None => (&mut outcome, take(OUTCOMES, part)?),
        };
        if slot.replace(index).is_some() {
            return None;
        }
        rest = after;
    }
    let (operation, outcome) = (operation.unwrap_or(LOAD), outcome.unwrap_or(0));
    let config = cache | operation << 8 | outcome << 16;
    CACHES[cache].1.contains(&operation).then_some(config as u64)
}

/// The row of `table` that `text` begins with, up to a hyphen or the end, and the rest.
fn take(table: impl IntoIterator<Item = Spellings>, text: &str) -> Option<(usize, &str)> {
    table.into_iter().enumerate().find_map(|(index, spellings)| {
        spellings.iter().find_map(|spelling| {
            let (head, rest) = text.split_at_checked(spelling.len())?;
            let whole = rest.is_empty() || rest.starts_with('-');
            (whole && head.eq_ignore_ascii_case(spelling)).then_some((index, rest))
        })
    })
}

/// The usual name of each cache event.
pub(super) fn cache_names() -> impl Iterator<Item = String> {
    CACHES.iter().flat_map(|(cache, operations)| {
        operations.iter().flat_map(|&operation| {
            let (cache, plural, singular) =
                (cache[0], OPERATIONS[operation][0], OPERATIONS[operation][1]);
            [format!("{cache}-{plural}"), format!("{cache}-{singular}-misses")]
        })
    })
}
