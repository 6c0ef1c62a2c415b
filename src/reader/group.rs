//! A fixed number of events, read together.

use pmcount_arch::fence;

use super::set::{Next, Purpose, Set};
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
        Builder::with_defaults(|builder| builder.group(events.each_ref()))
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

    #[cold]
    #[inline(never)]
    fn read_cold(&self) -> Result<[u64; N], Fault> {
        let mut counts = [0; N];
        self.set.read_cold(&self.caches, &mut counts)?;
        Ok(counts)
    }

    #[cold]
    #[inline(never)]
    fn start_cold(&self, tries: &mut u8) -> Result<Option<[u64; N]>, Fault> {
        let mut counts = [0; N];
        let next = self.set.recover(&self.caches, &mut counts, Purpose::Start, tries)?;
        Ok((next == Next::Done).then_some(counts))
    }
}

impl<const N: usize> Reader for Group<N> {
    type Value = [u64; N];

    #[inline(always)]
    fn read(&self) -> Result<[u64; N]> {
        match self.read_hot() {
            Some(counts) => Ok(counts),
            None => Ok(self.read_cold()?),
        }
    }

    /// After a refresh it takes the same hot path again, so every measurement has the same floor.
    #[inline(always)]
    fn start(&self) -> Result<[u64; N]> {
        let mut tries = 0;
        let counts = loop {
            fence();
            if let Some(counts) = self.read_hot() {
                break counts;
            }
            if let Some(counts) = self.start_cold(&mut tries)? {
                break counts;
            }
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
