//! What a top-down measurement gives.

use std::fmt;

use super::scheme::Slots;

/// Counters are read one after another, so a share can stray a little past its bounds.
const HARMLESS_EXCESS: f64 = 0.02;

/// How one type of core spent its issue slots.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Breakdown {
    /// The core type's PMU, such as `cpu` or `cpu_atom`.
    pub pmu: String,
    /// The shares, or why there are none.
    pub shares: Result<Shares, Missing>,
}

/// Fractions of the issue slots, each from 0 to 1.
///
/// On AMD, what they leave of 1 went to the core's other thread.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Shares {
    /// Slots that did work which was kept.
    pub retiring: f64,
    /// Slots lost to a wrong guess.
    pub bad_speculation: f64,
    /// Slots for which no instruction was ready.
    pub frontend_bound: f64,
    /// Slots whose instruction the core could not take.
    pub backend_bound: f64,
    /// How many slots were seen, for weighing one result against another.
    pub slots: f64,
    /// The events took turns on too few counters, or their counts contradict each other and a
    /// share was cut to its bounds.
    pub is_approximate: bool,
}

/// Why a core type has no [`Shares`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Missing {
    /// The work did not run on this core type, or ended before each event had had a counter.
    NotCounted,
    /// This core type has no top-down events, though another one has.
    Unsupported,
}

impl Shares {
    pub(super) fn of(slots: Slots, took_turns: bool) -> Result<Self, Missing> {
        if slots.total <= 0.0 {
            return Err(Missing::NotCounted);
        }
        let shares = slots.kinds.map(|kind| kind / slots.total);
        let bounded = |share: f64| share.clamp(0.0, 1.0);
        let strays = shares.iter().any(|&share| (share - bounded(share)).abs() > HARMLESS_EXCESS);
        let [retiring, bad_speculation, frontend_bound, backend_bound] = shares.map(bounded);
        Ok(Self {
            retiring,
            bad_speculation,
            frontend_bound,
            backend_bound,
            slots: slots.total,
            is_approximate: took_turns || strays,
        })
    }

    /// The shares of two measurements together.
    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        let slots = self.slots + other.slots;
        let mean = |own: f64, others: f64| (own * self.slots + others * other.slots) / slots;
        Self {
            retiring: mean(self.retiring, other.retiring),
            bad_speculation: mean(self.bad_speculation, other.bad_speculation),
            frontend_bound: mean(self.frontend_bound, other.frontend_bound),
            backend_bound: mean(self.backend_bound, other.backend_bound),
            slots,
            is_approximate: self.is_approximate || other.is_approximate,
        }
    }
}

impl fmt::Display for Breakdown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shares {
            Ok(shares) => write!(f, "{}: {shares}", self.pmu),
            Err(missing) => write!(f, "{}: {missing}", self.pmu),
        }
    }
}

impl fmt::Display for Shares {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "retiring {:.1}%, bad speculation {:.1}%, front end {:.1}%, back end {:.1}%{}",
            self.retiring * 100.0,
            self.bad_speculation * 100.0,
            self.frontend_bound * 100.0,
            self.backend_bound * 100.0,
            if self.is_approximate { " (approximate)" } else { "" },
        )
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NotCounted => "no slots were counted on this core type",
            Self::Unsupported => "this core type has no top-down events",
        })
    }
}

impl std::error::Error for Missing {}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(total: f64, kinds: [f64; 4]) -> Shares {
        Shares::of(Slots { total, kinds }, false).unwrap()
    }

    #[test]
    fn a_share_cut_by_more_than_a_little_is_marked() {
        let slight = shares(1000.0, [500.0, -1.0, 300.0, 201.0]);
        assert_eq!((slight.bad_speculation, slight.is_approximate), (0.0, false));
        let gross = shares(1000.0, [500.0, 400.0, 300.0, -200.0]);
        assert_eq!((gross.backend_bound, gross.is_approximate), (0.0, true));
    }

    #[test]
    fn merging_weighs_by_slots() {
        let both =
            shares(300.0, [300.0, 0.0, 0.0, 0.0]).merge(shares(100.0, [0.0, 0.0, 0.0, 100.0]));
        assert_eq!((both.retiring, both.backend_bound, both.slots), (0.75, 0.25, 400.0));
    }
}
