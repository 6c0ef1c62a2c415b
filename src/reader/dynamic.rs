//! A group whose size is known only at run time.

use std::ops::Deref;

use pmcount_arch::fence;

use super::set::{Next, Purpose, Set};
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
pub struct Counts {
    len: usize,
    values: [u64; MAX_EVENTS],
}

impl Counts {
    #[inline(always)]
    fn zeros(len: usize) -> Self {
        Self { len, values: [0; MAX_EVENTS] }
    }

    #[inline(always)]
    fn as_mut_slice(&mut self) -> &mut [u64] {
        &mut self.values[..self.len]
    }
}

impl Deref for Counts {
    type Target = [u64];

    #[inline(always)]
    fn deref(&self) -> &[u64] {
        &self.values[..self.len]
    }
}

impl Value for Counts {
    #[inline(always)]
    fn since(&self, earlier: &Self) -> Self {
        let mut counts = self.clone();
        for (count, earlier) in counts.as_mut_slice().iter_mut().zip(earlier.iter()) {
            *count = count.since(earlier);
        }
        counts
    }

    #[inline(always)]
    fn count(&self, index: usize) -> Option<u64> {
        self.get(index).copied()
    }
}

impl DynGroup {
    /// Starts counting all the events in `lists`, each of which may be a comma list.
    pub fn open(lists: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        // One more than fit is enough to be refused.
        let named = lists.into_iter().filter(|list| !list.as_ref().trim().is_empty());
        let lists: Vec<_> = named.take(MAX_EVENTS + 1).collect();
        Builder::with_defaults(|builder| builder.dyn_group(&lists))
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
            self.read_cold(counts)?;
        }
        Ok(())
    }

    /// [`start`](Reader::start) into the caller's memory; see [`read_into`](Self::read_into).
    #[inline(always)]
    pub(crate) fn start_into(&self, counts: &mut [u64]) -> Result<()> {
        assert!(counts.len() == self.caches.len(), "one place is needed for each event");
        let mut tries = 0;
        loop {
            fence();
            if Cache::read_all(&self.caches, counts).is_some()
                || self.start_cold(counts, &mut tries)? == Next::Done
            {
                break;
            }
        }
        fence();
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn read_cold(&self, counts: &mut [u64]) -> Result<(), Fault> {
        self.set.read_cold(&self.caches, counts)
    }

    #[cold]
    #[inline(never)]
    fn start_cold(&self, counts: &mut [u64], tries: &mut u8) -> Result<Next, Fault> {
        self.set.recover(&self.caches, counts, Purpose::Start, tries)
    }

    #[inline(always)]
    fn collect(&self, fill: impl FnOnce(&mut [u64]) -> Result<()>) -> Result<Counts> {
        let mut counts = Counts::zeros(self.caches.len());
        fill(counts.as_mut_slice())?;
        Ok(counts)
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

    #[inline(always)]
    fn start_in_place(&self, counts: &mut Counts) -> Result<()> {
        self.start_into(counts.as_mut_slice())
    }

    #[inline(always)]
    fn stop_in_place(&self, counts: &mut Counts) -> Result<()> {
        fence();
        let mut ends = Counts::zeros(self.caches.len());
        self.read_into(ends.as_mut_slice())?;
        for (count, end) in counts.as_mut_slice().iter_mut().zip(ends.iter()) {
            *count = end.since(count);
        }
        Ok(())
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
