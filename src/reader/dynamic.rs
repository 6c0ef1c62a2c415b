//! A group whose size is known only at run time.

use std::ops::Deref;

use arrayvec::ArrayVec;
use pmcount_arch::fence;

use super::set::{Purpose, Set};
use super::{Access, Builder, Reader, Value};
use crate::error::Fault;
use crate::event::Event;
use crate::sys::Cache;
use crate::{MAX_EVENTS, Result};

/// Like a [`Group`](crate::Group), for events that come from a command line or a file.
///
/// ```
/// use pmcount::{DynGroup, Reader};
///
/// let group = DynGroup::open(["task-clock, page-faults"])?;
/// for (event, count) in group.events().iter().zip(group.read()?.iter()) {
///     println!("{}: {count}", event.name());
/// }
/// # Ok::<(), pmcount::Error>(())
/// ```
#[derive(Debug)]
pub struct DynGroup {
    caches: Box<[Cache]>,
    set: Set,
}

/// The counts of a [`DynGroup`], as a slice that needs no allocation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counts(ArrayVec<u64, MAX_EVENTS>);

impl Deref for Counts {
    type Target = [u64];

    #[inline(always)]
    fn deref(&self) -> &[u64] {
        &self.0
    }
}

impl Value for Counts {
    #[inline]
    fn since(&self, earlier: &Self) -> Self {
        Self(self.iter().zip(earlier.iter()).map(|(later, earlier)| later.since(earlier)).collect())
    }

    #[inline(always)]
    fn count(&self, index: usize) -> Option<u64> {
        self.get(index).copied()
    }
}

impl DynGroup {
    /// Starts counting all the events in `lists`, each of which may be a comma list.
    pub fn open(lists: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        Builder::new().dyn_group(lists)
    }

    pub(super) fn open_with(builder: &Builder, events: Vec<Event>) -> Result<Self> {
        let (set, caches) = Set::open(builder, events)?;
        Ok(Self { caches: caches.into(), set })
    }

    /// [`read`](Reader::read) into the caller's memory, which saves moving a [`Counts`].
    ///
    /// # Panics
    /// If `counts` has not exactly one place for each event.
    #[inline(always)]
    pub fn read_into(&self, counts: &mut [u64]) -> Result<()> {
        assert!(counts.len() == self.caches.len(), "one place is needed for each event");
        if Cache::read_all(&self.caches, counts).is_none() {
            self.read_cold(counts, Purpose::Read)?;
        }
        Ok(())
    }

    /// [`start`](Reader::start) into the caller's memory; see [`read_into`](Self::read_into).
    #[inline(always)]
    pub(crate) fn start_into(&self, counts: &mut [u64]) -> Result<()> {
        assert!(counts.len() == self.caches.len(), "one place is needed for each event");
        for _ in 0..2 {
            fence();
            if Cache::read_all(&self.caches, counts).is_some()
                || !self.read_cold(counts, Purpose::Start)?
            {
                break;
            }
        }
        fence();
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn read_cold(&self, counts: &mut [u64], purpose: Purpose) -> Result<bool, Fault> {
        self.set.read(&self.caches, counts, purpose)
    }

    #[inline(always)]
    fn collect(&self, fill: impl FnOnce(&mut [u64]) -> Result<()>) -> Result<Counts> {
        let mut counts: ArrayVec<_, MAX_EVENTS> =
            std::iter::repeat_n(0, self.caches.len()).collect();
        fill(&mut counts)?;
        Ok(Counts(counts))
    }
}

impl Reader for DynGroup {
    type Value = Counts;

    #[inline]
    fn read(&self) -> Result<Counts> {
        self.collect(|counts| self.read_into(counts))
    }

    #[inline]
    fn start(&self) -> Result<Counts> {
        self.collect(|counts| self.start_into(counts))
    }

    fn access(&self) -> Access {
        self.set.access(&self.caches)
    }

    fn events(&self) -> &[Event] {
        &self.set.events
    }

    fn resume(&mut self) -> Result<()> {
        self.set.resume()
    }
}
