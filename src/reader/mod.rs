//! [`Reader`] and what implements it.
//!
//! A [`Builder`] resolves names, `plan` decides what to ask the kernel for, `share` finds or opens it, and
//! `choose` picks each member's way of reading. A reader is then one `Cache` for each event, which
//! is the hot path, and one `Set`, which is everything else.

mod access;
mod anchor;
mod builder;
mod bundle;
mod check;
mod choose;
mod clock;
mod counter;
mod dynamic;
mod group;
mod member;
mod multiplexed;
mod plan;
mod refusal;
mod set;
mod settings;
mod share;
mod switches;

pub use access::{Access, EventAccess, Way};
pub use builder::Builder;
pub use clock::Clock;
pub use counter::{Counter, Part, Quantity};
pub use dynamic::{Counts, DynGroup};
pub use group::Group;
pub use multiplexed::{Estimate, Estimates, Multiplexed};
#[cfg(feature = "record")]
pub(crate) use switches::SwitchRing;
pub use switches::SwitchWatch;

use pmcount_arch::{escape, fence};

use crate::Result;
use crate::event::Event;

/// Something that counts: a [`Counter`], a [`Group`], a [`DynGroup`], a [`Clock`] or a
/// [`Multiplexed`] set.
///
/// No read allocates or takes a lock, so all of them are safe in a signal handler.
pub trait Reader {
    /// One count for each event.
    type Value: Value;

    /// The counts so far. This is the cheapest read: the CPU may start it before earlier
    /// instructions have finished.
    fn read(&self) -> Result<Self::Value>;

    /// Runs `work`, and gives its result and what it counted.
    ///
    /// The counts include a small constant for the two reads. `work` is not run if the first fails.
    #[inline(always)]
    fn measure<T>(&self, work: impl FnOnce() -> T) -> Result<(T, Self::Value)>
    where
        Self: Sized,
    {
        between(
            #[inline(always)]
            || self.start(),
            work,
            #[inline(always)]
            |start| self.stop(start),
        )
    }

    /// The first half of [`measure`](Self::measure), for work that is not a closure and for
    /// `dyn Reader`. The value is only for [`stop`](Self::stop).
    #[inline(always)]
    fn start(&self) -> Result<Self::Value> {
        fence();
        let start = self.read();
        fence();
        start
    }

    /// The second half of [`measure`](Self::measure): what was counted since `start`.
    #[inline(always)]
    fn stop(&self, start: &Self::Value) -> Result<Self::Value> {
        fence();
        Ok(self.read()?.since(start))
    }

    /// [`start`](Self::start) into an earlier value of this reader, which saves moving a large one.
    #[doc(hidden)]
    #[inline(always)]
    fn start_in_place(&self, value: &mut Self::Value) -> Result<()> {
        *value = self.start()?;
        Ok(())
    }

    /// [`stop`](Self::stop), with the result in place of the start.
    #[doc(hidden)]
    #[inline(always)]
    fn stop_in_place(&self, value: &mut Self::Value) -> Result<()> {
        *value = self.stop(value)?;
        Ok(())
    }

    /// How each event is read at present, and what would make that faster.
    fn access(&self) -> Access;

    /// The events, in the order of their counts.
    fn events(&self) -> &[Event];

    /// Counts on after [`ErrorKind::Displaced`](crate::ErrorKind::Displaced). What happened in the
    /// gap is lost, so take no difference across this call. Does nothing to a sound reader.
    fn resume(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Runs `work` after `start` and before `stop`, and keeps the compiler from moving any of it out.
#[inline(always)]
pub(crate) fn between<S, T, V>(
    start: impl FnOnce() -> Result<S>,
    mut work: impl FnOnce() -> T,
    stop: impl FnOnce(&S) -> Result<V>,
) -> Result<(T, V)> {
    // What the closure captured is unknown until after the fence, so it cannot run early.
    escape(&raw mut work);
    let start = start()?;
    let output = work();
    escape(&raw const output);
    Ok((output, stop(&start)?))
}

/// What a [`Reader`] reads.
pub trait Value: Clone {
    /// What was counted after `earlier`. In the wrong order, that is 0.
    fn since(&self, earlier: &Self) -> Self;

    /// The count of the event at `index`, if there is one.
    fn count(&self, index: usize) -> Option<u64>;
}

impl Value for u64 {
    #[inline(always)]
    fn since(&self, earlier: &Self) -> Self {
        self.saturating_sub(*earlier)
    }

    #[inline(always)]
    fn count(&self, index: usize) -> Option<u64> {
        (index == 0).then_some(*self)
    }
}

impl<const N: usize> Value for [u64; N] {
    #[inline(always)]
    fn since(&self, earlier: &Self) -> Self {
        std::array::from_fn(|index| self[index].since(&earlier[index]))
    }

    #[inline(always)]
    fn count(&self, index: usize) -> Option<u64> {
        self.get(index).copied()
    }
}

macro_rules! forward_reader {
    ($($pointer:ty),*) => {$(
        impl<R: Reader + ?Sized> Reader for $pointer {
            type Value = R::Value;

            #[inline(always)]
            fn read(&self) -> Result<R::Value> {
                R::read(self)
            }

            #[inline(always)]
            fn start(&self) -> Result<R::Value> {
                R::start(self)
            }

            #[inline(always)]
            fn stop(&self, start: &R::Value) -> Result<R::Value> {
                R::stop(self, start)
            }

            #[inline(always)]
            fn start_in_place(&self, value: &mut R::Value) -> Result<()> {
                R::start_in_place(self, value)
            }

            #[inline(always)]
            fn stop_in_place(&self, value: &mut R::Value) -> Result<()> {
                R::stop_in_place(self, value)
            }

            fn access(&self) -> Access {
                R::access(self)
            }

            fn events(&self) -> &[Event] {
                R::events(self)
            }

            fn resume(&mut self) -> Result<()> {
                R::resume(self)
            }
        }
    )*};
}

forward_reader!(Box<R>, &mut R);
