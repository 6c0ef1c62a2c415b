//! The lanes: which machines there are to run on.

use std::fmt;

use clap::ValueEnum;

use crate::arch::Arch;
use crate::guest::{Board, DeviceTree};
use crate::linux;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Lane {
    /// This machine
    Host,
    /// Two RISC-V harts with Sscofpmf and four programmable counters
    Riscv64,
    /// One hart with the identity of the K230's C908
    K230,
    /// The same hart under a kernel that publishes no counter index
    K230Old,
    /// One Cortex-A53
    Aarch64,
    /// Two Arm CPUs, each with a PMU of its own type
    Hybrid,
    /// qemu-riscv64 and qemu-aarch64, which have no perf_event_open
    User,
}

#[derive(Clone, Copy)]
pub enum Machine {
    Host,
    User(Arch),
    System(Board),
}

const RISCV64: Board = Board {
    arch: Arch::Riscv64,
    linux: linux::CURRENT,
    // Without AIA, a hart waits for the other in the firmware, with interrupts off. QEMU then
    // lets it spin for 100 million instructions before the other gets a turn.
    machine: "virt,aia=aplic-imsic",
    cpu: "rv64,sscofpmf=true,pmu-num=4",
    cpus: 2,
    paranoid: 2,
    device_tree: None,
};

const K230: Board = Board {
    machine: "virt",
    cpu: "rv64,mvendorid=0x5b7,marchid=0x8000000009140d00,mimpid=0x50000",
    cpus: 1,
    // This PMU cannot leave the kernel out, which level 2 demands of an unprivileged user.
    paranoid: 1,
    device_tree: Some(DeviceTree::Addition(include_str!("../kernel/k230.dtsi"))),
    ..RISCV64
};

const AARCH64: Board = Board {
    arch: Arch::Aarch64,
    machine: "virt,gic-version=3",
    cpu: "cortex-a53",
    cpus: 1,
    ..RISCV64
};

const HYBRID: Board = Board {
    cpus: 2,
    device_tree: Some(DeviceTree::Whole(include_str!("../kernel/hybrid.dts"))),
    ..AARCH64
};

impl Lane {
    /// The lanes that were asked for, or all if none was.
    pub fn chosen(asked: &[Self]) -> impl Iterator<Item = Self> {
        let all = Self::value_variants().iter().copied();
        all.filter(|lane| asked.is_empty() || asked.contains(lane))
    }

    pub fn machines(self) -> Vec<Machine> {
        match self {
            Self::Host => vec![Machine::Host],
            Self::Riscv64 => vec![Machine::System(RISCV64)],
            Self::K230 => vec![Machine::System(K230)],
            Self::K230Old => vec![Machine::System(Board { linux: linux::OLD, ..K230 })],
            Self::Aarch64 => vec![Machine::System(AARCH64)],
            Self::Hybrid => vec![Machine::System(HYBRID)],
            Self::User => Arch::ALL.map(Machine::User).into(),
        }
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

impl Machine {
    /// What to cross-compile for, if anything.
    pub fn arch(self) -> Option<Arch> {
        match self {
            Self::Host => None,
            Self::User(arch) | Self::System(Board { arch, .. }) => Some(arch),
        }
    }
}
