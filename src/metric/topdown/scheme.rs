//! Which events give a core's top-down shares, and by what arithmetic.

use crate::event::{CpuId, Machine, Pmu};

const SLOTS_GROUP: [&str; 5] =
    ["slots", "topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound"];

const BUBBLES: [&str; 5] = [
    "topdown-total-slots",
    "topdown-slots-issued",
    "topdown-slots-retired",
    "topdown-fetch-bubbles",
    "topdown-recovery-bubbles",
];

/// Cycles, operations dispatched and retired, and slots left empty by the front and the back end.
/// AMD's driver names none of them.
const ZEN: [&str; 5] = [
    "event=0x76",
    "event=0xaa,umask=0x7",
    "event=0xc1",
    "event=0x1a0,umask=0x1",
    "event=0x1a0,umask=0x1e",
];

const ARM: [&str; 7] = [
    "cpu_cycles",
    "stall_slot",
    "stall_slot_frontend",
    "stall_slot_backend",
    "op_spec",
    "op_retired",
    "br_mis_pred",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scheme {
    /// Intel's Atom from Tremont on: one plain event for each share.
    FourEvents,
    /// Intel's big cores from Ice Lake on: the same four, but only in a group that `slots` leads.
    SlotsGroup,
    /// Older Intel cores. Silvermont has no event for recovery.
    Bubbles {
        recovery: bool,
    },
    Zen {
        width: f64,
    },
    Arm {
        width: f64,
        corrections: Corrections,
    },
}

/// How an Arm core's stall events depart from the architecture's meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Corrections {
    /// The cycles of each mispredicted branch that show as stalls of the front end.
    front_cycles: f64,
    /// The same for the back end.
    back_cycles: f64,
    /// Stalls that are counted in each cycle and did not happen.
    false_stalls: f64,
}

impl Corrections {
    fn of(cpu: Option<CpuId>) -> Self {
        const NEOVERSE_V1: u64 = 0x4100_d400;
        const NEOVERSE_N2: u64 = 0x4100_d490;
        const NEOVERSE_V2: u64 = 0x4100_d4f0;
        let Some(CpuId::Arm { midr }) = cpu else { return Self::default() };
        let (design, variant, revision) = (midr & 0xff00_fff0, midr >> 20 & 0xf, midr & 0xf);
        let (front_cycles, back_cycles) = match design {
            NEOVERSE_V1 => (4.0, 0.0),
            NEOVERSE_N2 | NEOVERSE_V2 => (1.0, 3.0),
            _ => (0.0, 0.0),
        };
        let has_erratum = design == NEOVERSE_N2 && (variant, revision) < (0, 3);
        Self { front_cycles, back_cycles, false_stalls: f64::from(has_erratum) }
    }
}

/// Issue slots: all of them, and those of each kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Slots {
    pub total: f64,
    /// Retiring, bad speculation, front end and back end.
    pub kinds: [f64; 4],
}

impl Scheme {
    pub fn of(machine: &Machine, pmu: &Pmu) -> Option<Self> {
        let is_named = |scheme: &Self| scheme.events().iter().all(|name| pmu.has_event(name));
        let intel = [
            Self::SlotsGroup,
            Self::FourEvents,
            Self::Bubbles { recovery: true },
            Self::Bubbles { recovery: false },
        ];
        let arm = || {
            let width = pmu.numeric_capability("slots").filter(|&slots| slots != 0)? as f64;
            Some(Self::Arm { width, corrections: Corrections::of(machine.cpu_of(pmu)) })
        };
        let zen = || Self::zen(&machine.cpu_of(pmu)?).filter(|_| pmu.name() == "cpu");
        intel.into_iter().find(is_named).or_else(|| arm().filter(is_named)).or_else(zen)
    }

    fn zen(cpu: &CpuId) -> Option<Self> {
        let CpuId::X86 { vendor, family, model, .. } = cpu else { return None };
        match (vendor.as_str(), family, model) {
            // Zen 3 shares its family with Zen 4, and lacks the events.
            ("AuthenticAMD", 25, 0x00..=0x0f | 0x20..=0x2f | 0x40..=0x5f) => None,
            ("AuthenticAMD", 25, _) => Some(Self::Zen { width: 6.0 }),
            ("AuthenticAMD", 26, _) => Some(Self::Zen { width: 8.0 }),
            _ => None,
        }
    }

    /// What to write between the PMU's slashes.
    pub fn events(&self) -> &'static [&'static str] {
        match self {
            Self::FourEvents => &SLOTS_GROUP[1..],
            Self::SlotsGroup => &SLOTS_GROUP,
            Self::Bubbles { recovery: true } => &BUBBLES,
            Self::Bubbles { recovery: false } => &BUBBLES[..4],
            Self::Zen { .. } => &ZEN,
            Self::Arm { corrections, .. } if *corrections == Corrections::default() => &ARM[..6],
            Self::Arm { .. } => &ARM,
        }
    }

    /// From the scaled count of each of [`events`](Self::events).
    pub fn slots(&self, counts: &[f64]) -> Slots {
        /// An event that the core lacks or does not need is 0.
        fn padded<const N: usize>(counts: &[f64]) -> [f64; N] {
            std::array::from_fn(|index| counts.get(index).copied().unwrap_or(0.0))
        }
        match *self {
            Self::FourEvents => Slots { total: counts.iter().sum(), kinds: padded(counts) },
            Self::SlotsGroup => Self::FourEvents.slots(&counts[1..]),
            Self::Bubbles { .. } => {
                let [total, issued, retired, front, recovery] = padded(counts);
                let wasted = issued - retired + recovery;
                Slots { total, kinds: [retired, wasted, front, total - retired - wasted - front] }
            }
            Self::Zen { width } => {
                let [cycles, dispatched, retired, front, back] = padded(counts);
                Slots { total: width * cycles, kinds: [retired, dispatched - retired, front, back] }
            }
            Self::Arm { width, corrections } => {
                let [cycles, stalled, front, back, issued, retired, mispredicted] = padded(counts);
                let total = width * cycles;
                let false_stalls = corrections.false_stalls * cycles;
                let used = total - (stalled - false_stalls);
                let useful = if issued > 0.0 { used * retired / issued } else { 0.0 };
                let front_flush = corrections.front_cycles * width * mispredicted;
                let back_flush = corrections.back_cycles * width * mispredicted;
                let wasted = used - useful + front_flush + back_flush;
                let front = front - false_stalls - front_flush;
                Slots { total, kinds: [useful, wasted, front, back - back_flush] }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn per_mille(scheme: Scheme, counts: &[u32]) -> [i32; 4] {
        assert_eq!(counts.len(), scheme.events().len());
        let slots = scheme.slots(&counts.iter().map(|&count| count.into()).collect::<Vec<_>>());
        slots.kinds.map(|kind| (kind / slots.total * 1000.0).round() as i32)
    }

    fn zen(model: &str) -> Option<Scheme> {
        Scheme::zen(&model.parse().unwrap())
    }

    fn arm(width: f64, midr: u64) -> Scheme {
        Scheme::Arm { width, corrections: Corrections::of(Some(CpuId::Arm { midr })) }
    }

    #[test]
    fn intel_shares() {
        assert_eq!(per_mille(Scheme::FourEvents, &[747, 504, 951, 798]), [249, 168, 317, 266]);
        assert_eq!(per_mille(Scheme::SlotsGroup, &[205, 20, 40, 60, 80]), [100, 200, 300, 400]);
        let bubbles = |recovery| Scheme::Bubbles { recovery };
        assert_eq!(per_mille(bubbles(true), &[1000, 450, 400, 200, 30]), [400, 80, 200, 320]);
        assert_eq!(per_mille(bubbles(false), &[1000, 400, 400, 250]), [400, 0, 250, 350]);
    }

    #[test]
    fn zen_shares_follow_the_width() {
        let counts = [1000, 3000, 2400, 1200, 480];
        assert_eq!(per_mille(zen("AuthenticAMD-25-11").unwrap(), &counts), [400, 100, 200, 80]);
        assert_eq!(per_mille(zen("AuthenticAMD-26-2").unwrap(), &counts), [300, 75, 150, 60]);
        for older in ["AuthenticAMD-25-1", "AuthenticAMD-25-50", "AuthenticAMD-23-31"] {
            assert_eq!(zen(older), None, "{older}");
        }
    }

    #[test]
    fn arm_shares_take_each_core_s_corrections() {
        let counts = [1000, 3000, 1750, 1250, 2000, 1500, 10];
        assert_eq!(per_mille(arm(5.0, 0x410f_d8e0), &counts[..6]), [300, 100, 350, 250]);
        assert_eq!(per_mille(arm(5.0, 0x411f_d401), &counts), [300, 140, 310, 250]);
        for sound in [0x410f_d493, 0x411f_d490, 0x410f_d4f0] {
            assert_eq!(per_mille(arm(5.0, sound), &counts), [300, 140, 340, 220]);
        }
        assert_eq!(per_mille(arm(5.0, 0x410f_d492), &counts), [450, 190, 140, 220]);
    }
}
