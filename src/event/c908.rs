//! The XuanTie C908, the core of the K230, whose events neither sysfs nor perf names.

mod events;

use super::CpuId;
use super::error::{EventError, Result};
use super::generic::Generic;
use super::pmu::Definition;
pub(super) use events::EVENTS;

const MVENDORID: u64 = 0x5b7;
const MARCHID: u64 = 0x8000_0000_0914_0d00;
const K230_MIMPID: u64 = 0x50000;
const K230_COMPATIBLE: [&str; 2] = ["kendryte,k230", "canaan,kendryte-k230"];

/// Generic events, but for cycles and instructions, always become raw codes: the vendor's device
/// tree gives several of them the C910's codes, and its 5.10 driver mishandles others.
const GENERIC: [(&str, &str); 19] = [
    ("cache-references", "l2_access"),
    ("cache-misses", "l2_miss"),
    ("branches", "branch"),
    ("branch-misses", "branch_miss"),
    ("stalled-cycles-frontend", "frontend_stall"),
    ("stalled-cycles-backend", "backend_stall"),
    ("L1-dcache-loads", "l1d_read"),
    ("L1-dcache-load-misses", "l1d_read_miss"),
    ("L1-dcache-stores", "l1d_write"),
    ("L1-dcache-store-misses", "l1d_write_miss"),
    ("L1-icache-loads", "l1i_access"),
    ("L1-icache-load-misses", "l1i_miss"),
    ("LLC-loads", "l2_access"),
    ("LLC-load-misses", "l2_miss"),
    ("dTLB-load-misses", "dtlb_load_miss"),
    ("dTLB-store-misses", "dtlb_store_miss"),
    ("iTLB-load-misses", "itlb_miss"),
    ("branch-loads", "branch"),
    ("branch-load-misses", "branch_miss"),
];

pub(super) fn is(cpu: &CpuId) -> bool {
    matches!(cpu, CpuId::RiscV { mvendorid: MVENDORID, marchid: MARCHID, .. })
}

/// The core, if the device tree's root names a K230.
pub(super) fn on_board(compatible: &[String]) -> Option<CpuId> {
    let is_k230 = compatible.iter().any(|name| K230_COMPATIBLE.contains(&name.as_str()));
    is_k230.then_some(CpuId::RiscV { mvendorid: MVENDORID, marchid: MARCHID, mimpid: K230_MIMPID })
}

/// It sets `config` whole, as the 5.10 driver has no `format/`.
pub(super) fn definition(name: &str) -> Option<Definition> {
    Some(Definition { terms: format!("config={:#x}", code(name)?), ..Definition::default() })
}

pub(super) fn code_for(generic: Generic) -> Result<u64> {
    let row = GENERIC.iter().find(|(name, _)| Generic::named(name) == Some(generic));
    row.and_then(|(_, name)| code(name)).ok_or_else(|| {
        EventError::new("the C908 has no such generic event; `pmcount list` shows what it counts")
    })
}

fn code(name: &str) -> Option<u64> {
    EVENTS.iter().find(|event| event.1.eq_ignore_ascii_case(name)).map(|event| event.0.into())
}
