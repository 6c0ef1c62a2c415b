//! What follows a failed hot read: a refresh, or else a system call.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::compiler_fence;

use super::{Feed, Mask, Set};
use crate::MAX_EVENTS;
use crate::error::Fault;
use crate::reader::member::{ATTEMPTS, How, Member};
use crate::sys::{self, Cache, Reading};

/// What a cold read is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Read,
    /// Opens a measurement: slow sources go first, and levels are 0, so that none is subtracted.
    Start,
}

/// What follows a cold read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Done,
    /// The caches are up to date again.
    Retry,
}

fn indices(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(index)
    })
}

impl Set {
    /// Follows a failed hot read: fills `counts`, or asks for the hot read again.
    ///
    /// The caller's `tries` starts at 0. Counting here, out of its sight, keeps the compiler from
    /// making a second copy of the hot read, whose floor would differ.
    #[inline(always)]
    pub fn recover(
        &self,
        caches: &[Cache],
        counts: &mut [u64],
        purpose: Purpose,
        tries: &mut u8,
    ) -> Result<Next, Fault> {
        self.check()?;
        let mut pending = self.by_syscall;
        if self.direct | self.without_perf | self.levels != 0 {
            let is_mixed = self.by_syscall | self.without_perf != 0;
            let is_exhausted = usize::from(*tries) == ATTEMPTS;
            if !is_exhausted && self.refresh(caches)? && !is_mixed {
                *tries += 1;
                return Ok(Next::Retry);
            }
            pending = self.read_one_by_one(caches, counts, purpose, is_exhausted)?;
        }
        self.read_by_syscall(pending, counts)?;
        Ok(Next::Done)
    }

    /// Follows a failed hot read, and fills `counts` by whatever way works.
    #[inline(always)]
    pub fn read_cold(&self, caches: &[Cache], counts: &mut [u64]) -> Result<(), Fault> {
        let mut tries = 0;
        while self.recover(caches, counts, Purpose::Read, &mut tries)? == Next::Retry
            && Cache::read_all(caches, counts).is_none()
        {}
        Ok(())
    }

    /// Runs `rewrite`, unless this is a signal handler that has interrupted one.
    #[inline(always)]
    fn rewriting<T>(&self, rewrite: impl FnOnce() -> T) -> Option<T> {
        // A handler that comes between the load and the store puts back what it found.
        (!self.is_rewriting.load(Relaxed)).then(|| {
            self.is_rewriting.store(true, Relaxed);
            compiler_fence(SeqCst);
            let output = rewrite();
            compiler_fence(SeqCst);
            self.is_rewriting.store(false, Relaxed);
            output
        })
    }

    /// Whether every member that has a direct way could be brought up to date.
    #[inline(never)]
    pub(super) fn refresh(&self, caches: &[Cache]) -> Result<bool, Fault> {
        let refresh_all = || {
            let mut is_whole = true;
            for (member, cache) in self.members.iter().zip(caches) {
                if member.has_direct_way() && !cache.is_current() {
                    is_whole &= member.refresh(cache)?;
                }
            }
            Ok(is_whole)
        };
        self.rewriting(refresh_all).unwrap_or(Ok(false))
    }

    pub(super) fn try_cache(&self, member: &Member, cache: &Cache) -> Option<u64> {
        // No handler may publish between a failure and the verdict on it.
        let read_or_give_up = || {
            let count = cache.read();
            if count.is_none() {
                member.give_up_if_refused(cache);
            }
            count
        };
        self.rewriting(read_or_give_up).unwrap_or_else(|| cache.read())
    }

    /// Gives the members that are left for read(2).
    #[inline(never)]
    fn read_one_by_one(
        &self,
        caches: &[Cache],
        counts: &mut [u64],
        purpose: Purpose,
        is_exhausted: bool,
    ) -> Result<Mask, Fault> {
        if purpose == Purpose::Start {
            self.read_by_syscall(self.by_syscall & !self.levels, counts)?;
            indices(self.levels).for_each(|index| counts[index] = 0);
            self.read_without_perf(counts)?;
        }
        let mut pending = 0;
        for index in indices(self.direct) {
            let (member, cache) = (&self.members[index], &caches[index]);
            // In the end, one read(2) gives the pages' counts of one moment.
            let count = self
                .try_cache(member, cache)
                .filter(|_| !is_exhausted || self.paged & 1 << index == 0);
            match if count.is_some() { count } else { member.read_uncached(cache)? } {
                Some(count) => counts[index] = count,
                None => pending |= 1 << index,
            }
        }
        // The call that one member needs gives the rest of its bundle at the same moment.
        let called = self.held.iter().filter(|held| held.fed & pending != 0);
        pending = called.fold(pending, |pending, held| pending | held.fed & self.paged);
        if purpose == Purpose::Read {
            self.read_without_perf(counts)?;
            pending |= self.by_syscall;
        }
        Ok(pending)
    }

    #[inline(always)]
    fn read_by_syscall(&self, mask: Mask, counts: &mut [u64]) -> Result<(), Fault> {
        for index in indices(mask) {
            counts[index] = self.members[index].zero.wrapping_neg();
        }
        self.for_each_feed(mask, |feed, count, _| {
            counts[feed.member] = counts[feed.member].wrapping_add(count)
        })
    }

    /// Makes one call for each bundle that feeds a member of `mask`.
    #[inline(always)]
    fn for_each_feed(
        &self,
        mask: Mask,
        mut take: impl FnMut(&Feed, u64, &Reading),
    ) -> Result<(), Fault> {
        let mut buffer = MaybeUninit::uninit();
        for held in self.held.iter().filter(|held| held.fed & mask != 0) {
            let reading = held.bundle.read(&mut buffer)?;
            for feed in held.feeds.iter().filter(|feed| mask & 1 << feed.member != 0) {
                // The kernel dissolves a group whose CPU goes offline.
                take(feed, *reading.counts.get(feed.slot).ok_or(Fault::DISPLACED)?, &reading);
            }
        }
        Ok(())
    }

    pub(super) fn read_without_perf(&self, counts: &mut [u64]) -> Result<(), Fault> {
        let mut usage = None;
        for index in indices(self.without_perf) {
            let member = &self.members[index];
            let value = match member.how {
                How::ThreadClock => sys::thread_cpu_nanos(),
                How::Usage(field) => {
                    usage.get_or_insert_with(sys::thread_usage).as_ref().map(field)
                }
                _ => Some(sys::os_nanos()),
            };
            counts[index] = value.ok_or_else(Fault::last_os_error)?.saturating_sub(member.zero);
        }
        Ok(())
    }

    /// Calls `add` with a member's index, and a count and the times enabled and running to add to it.
    #[inline(always)]
    pub fn read_with_times(
        &self,
        caches: &[Cache],
        mut add: impl FnMut(usize, u64, u64, u64),
    ) -> Result<(), Fault> {
        self.check()?;
        if self.direct | self.without_perf != 0 {
            let counts = &mut [0; MAX_EVENTS][..caches.len()];
            self.read_one_by_one(caches, counts, Purpose::Read, false)?;
            indices(self.direct | self.without_perf)
                .for_each(|index| add(index, counts[index], 0, 0));
        }
        self.for_each_feed(self.by_syscall, |feed, count, reading| {
            add(
                feed.member,
                count,
                if feed.adds_enabled { reading.enabled } else { 0 },
                reading.running,
            );
        })
    }
}
