//! A fixed number of events, read together.

use pmcount_arch::fence;

use super::set::{Purpose, Set};
use super::{Access, Builder, Reader};
use crate::Result;
use crate::error::Fault;
use crate::event::Event;
use crate::sys::Cache;

/// `N` events of this thread, all counted or all refused.
///
/// When all are read directly, no context switch comes between their counts. When one read(2)
/// reads them all, the kernel takes them together.
///
/// ```
/// use pmcount::{Group, Reader};
///
/// let group = Group::open(["time", "page-faults"])?;
/// let (ones, [nanos, faults]) = group.measure(|| vec![1u8; 1 << 24])?;
/// assert!(ones.len() == 1 << 24 && nanos > 0 && faults > 0);
/// # Ok::<(), pmcount::Error>(())
/// ```
#[derive(Debug)]
pub struct Group<const N: usize> {
    caches: [Cache; N],
    pub(super) set: Set,
}

impl<const N: usize> Group<N> {
    /// Starts counting one event for each string, as `perf stat -e` takes them.
    pub fn open(events: [impl AsRef<str>; N]) -> Result<Self> {
        Builder::new().group(events)
    }

    pub(super) fn open_with(builder: &Builder, events: Vec<Event>) -> Result<Self> {
        let (set, caches) = Set::open(builder, events)?;
        Ok(Self { caches: caches.try_into().expect("one cache for each event"), set })
    }

    #[inline(always)]
    fn read_hot(&self) -> Option<[u64; N]> {
        let mut counts = [0; N];
        Cache::read_fixed(&self.caches, &mut counts)?;
        Some(counts)
    }

    /// The counts, and whether the hot path should work again.
    #[cold]
    #[inline(never)]
    fn read_cold(&self, purpose: Purpose) -> Result<([u64; N], bool), Fault> {
        let mut counts = [0; N];
        let is_hot = self.set.read(&self.caches, &mut counts, purpose)?;
        Ok((counts, is_hot))
    }
}

impl<const N: usize> Reader for Group<N> {
    type Value = [u64; N];

    #[inline(always)]
    fn read(&self) -> Result<[u64; N]> {
        match self.read_hot() {
            Some(counts) => Ok(counts),
            None => Ok(self.read_cold(Purpose::Read)?.0),
        }
    }

    /// After a refresh it takes the hot path again, so that every measurement has the same floor.
    #[inline(always)]
    fn start(&self) -> Result<[u64; N]> {
        let mut refreshed = false;
        let counts = loop {
            fence();
            if let Some(counts) = self.read_hot() {
                break counts;
            }
            let (counts, is_hot) = self.read_cold(Purpose::Start)?;
            if refreshed || !is_hot {
                break counts;
            }
            refreshed = true;
        };
        fence();
        Ok(counts)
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
