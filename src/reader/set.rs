//! All of a reader but its hot path: the cold read, which ends in a system call if it must.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};

use super::builder::Builder;
use super::bundle::Bundle;
use super::member::{ATTEMPTS, How, Member, Piece, steady_value};
use super::{Access, EventAccess, choose};
use crate::error::Fault;
use crate::event::Event;
use crate::sys::{self, Cache, Place, Reading};
use crate::{Error, ErrorKind, MAX_EVENTS, Result};

/// One bit for each member.
type Mask = u32;
const _: () = assert!(MAX_EVENTS <= Mask::BITS as usize);

fn indices(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(index)
    })
}

#[derive(Debug)]
pub(super) struct Set {
    pub events: Vec<Event>,
    pub members: Vec<Member>,
    held: Vec<Held>,
    generation: i32,
    /// The members that may be read directly, those that only read(2) reads, and the rest.
    direct: Mask,
    by_syscall: Mask,
    without_perf: Mask,
    /// The members whose value is a level, not a count.
    levels: Mask,
    refreshing: AtomicBool,
}

/// A bundle as one reader sees it.
#[derive(Debug)]
struct Held {
    bundle: Rc<Bundle>,
    gaps: u32,
    feeds: Vec<Feed>,
    fed: Mask,
}

/// Which slot of a bundle adds to which member.
#[derive(Debug)]
struct Feed {
    slot: usize,
    member: usize,
    /// A thread's time enabled is the same on each core type, and must count once.
    adds_enabled: bool,
}

pub(super) fn is_level(event: &Event) -> bool {
    event.encodings().iter().any(|encoding| encoding.snapshot)
}

/// What a cold read is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Read,
    /// Opens a measurement: slow sources go first, and levels are 0, so that none is subtracted.
    Start,
}

impl Set {
    pub fn open(builder: &Builder, events: Vec<Event>) -> Result<(Self, Vec<Cache>)> {
        let (members, caches) = choose::members(builder, &events)?;
        let mask = |test: &dyn Fn(usize) -> bool| {
            (0..members.len()).filter(|&index| test(index)).map(|index| 1 << index).sum()
        };
        let direct: Mask = mask(&|index| members[index].has_direct_way());
        let by_syscall = mask(&|index| matches!(members[index].how, How::Syscall));
        let without_perf = mask(&|_| true) & !direct & !by_syscall;
        let levels = mask(&|index| is_level(&events[index]));

        let mut held: Vec<Held> = Vec::new();
        let mut positions = HashMap::new();
        for (index, member) in members.iter().enumerate() {
            for Piece { share, pmu, place, .. } in &member.pieces {
                let position = *positions.entry(Rc::as_ptr(&share.bundle)).or_insert(held.len());
                if position == held.len() {
                    held.push(Held {
                        bundle: share.bundle.clone(),
                        gaps: share.bundle.gaps(),
                        feeds: Vec::new(),
                        fed: 0,
                    });
                }
                let adds_enabled = matches!(place, Place::Cpu(_)) || *pmu == member.pieces[0].pmu;
                held[position].feeds.push(Feed { slot: share.slot, member: index, adds_enabled });
                held[position].fed |= 1 << index;
            }
        }
        let generation = sys::fork_generation();
        let refreshing = AtomicBool::new(false);
        let mut set = Self {
            events,
            members,
            held,
            generation,
            direct,
            by_syscall,
            without_perf,
            levels,
            refreshing,
        };
        set.take_zeros(&caches)?;
        set.refresh(&caches)?;
        Ok((set, caches))
    }

    /// Counts start at 0 for each reader. Resetting the event would spoil its page.
    fn take_zeros(&mut self, caches: &[Cache]) -> Result<(), Fault> {
        let mut others = [0; MAX_EVENTS];
        self.read_without_perf(&mut others)?;
        for (index, member) in self.members.iter_mut().enumerate() {
            if let How::Steady = member.how {
                member.zero = steady_value(&caches[index]);
            } else if self.levels & 1 << index == 0 {
                member.zero = others[index];
                for piece in &mut member.pieces {
                    piece.zero = piece.share.read()?;
                    member.zero += piece.zero;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn check(&self) -> Result<(), Fault> {
        if self.generation != sys::fork_generation() {
            return Err(Fault::Forked);
        }
        if self.held.iter().any(|held| held.gaps != held.bundle.gaps()) {
            return Err(Fault::Displaced);
        }
        Ok(())
    }

    /// Fills `counts` by whatever way works. Gives whether the hot path should work again.
    #[inline(always)]
    pub fn read(
        &self,
        caches: &[Cache],
        counts: &mut [u64],
        purpose: Purpose,
    ) -> Result<bool, Fault> {
        self.check()?;
        let mut pending = self.by_syscall;
        if self.direct | self.without_perf | self.levels != 0 {
            pending = self.read_all_but_pending(caches, counts, purpose)?;
        }
        self.read_by_syscall(pending, counts)?;
        Ok(pending | self.by_syscall | self.without_perf == 0)
    }

    /// Kept apart so that a reader with nothing but read(2) goes straight to the call.
    #[inline(never)]
    fn read_all_but_pending(
        &self,
        caches: &[Cache],
        counts: &mut [u64],
        purpose: Purpose,
    ) -> Result<Mask, Fault> {
        if purpose == Purpose::Read {
            let pending = self.read_directly(caches, counts)?;
            self.read_without_perf(counts)?;
            return Ok(pending | self.by_syscall);
        }
        self.read_by_syscall(self.by_syscall & !self.levels, counts)?;
        indices(self.levels).for_each(|index| counts[index] = 0);
        self.read_without_perf(counts)?;
        self.read_directly(caches, counts)
    }

    /// Gives the direct members that need read(2) this time.
    fn read_directly(&self, caches: &[Cache], counts: &mut [u64]) -> Result<Mask, Fault> {
        // Only a signal handler can come between these, and it puts back what it found.
        let interrupts_refresh = self.refreshing.load(Relaxed);
        self.refreshing.store(true, Relaxed);
        compiler_fence(SeqCst);
        let pending = self.catch_up(caches, counts, !interrupts_refresh);
        compiler_fence(SeqCst);
        self.refreshing.store(interrupts_refresh, Relaxed);
        pending
    }

    fn catch_up(
        &self,
        caches: &[Cache],
        counts: &mut [u64],
        may_write: bool,
    ) -> Result<Mask, Fault> {
        let mut attempts_left = if may_write { ATTEMPTS } else { 0 };
        loop {
            let mut pending = 0;
            for index in indices(self.direct) {
                let member = &self.members[index];
                // In the end, one read(2) gives the pages' counts of one moment.
                let gives_up = attempts_left == 0 && matches!(member.how, How::Page { .. });
                match if gives_up { None } else { member.catch_up(&caches[index], may_write)? } {
                    Some(count) => counts[index] = count,
                    None => pending |= 1 << index,
                }
            }
            let is_mixed = pending | self.by_syscall | self.without_perf != 0;
            // Catching up took time, so a wholly direct group is read once more, at one moment.
            if is_mixed
                || caches.len() == 1
                || attempts_left == 0
                || Cache::read_all(caches, counts).is_some()
            {
                // The call that one member needs gives those of its bundle at the same moment.
                let called = self.held.iter().filter(|held| held.fed & pending != 0);
                return Ok(called.fold(pending, |pending, held| pending | held.fed & self.direct));
            }
            attempts_left -= 1;
        }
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
                take(feed, *reading.counts.get(feed.slot).ok_or(Fault::Displaced)?, &reading);
            }
        }
        Ok(())
    }

    fn read_without_perf(&self, counts: &mut [u64]) -> Result<(), Fault> {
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
    pub fn read_with_times(
        &self,
        caches: &[Cache],
        mut add: impl FnMut(usize, u64, u64, u64),
    ) -> Result<(), Fault> {
        self.check()?;
        if self.direct | self.without_perf != 0 {
            let counts = &mut [0; MAX_EVENTS][..caches.len()];
            self.read_all_but_pending(caches, counts, Purpose::Read)?;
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

    fn refresh(&self, caches: &[Cache]) -> Result<(), Fault> {
        self.check()?;
        self.read_directly(caches, &mut [0; MAX_EVENTS][..caches.len()]).map(drop)
    }

    pub fn access(&self, caches: &[Cache]) -> Access {
        // A reader that is in error has no way that works; it shows the ways that it had.
        let _ = self.refresh(caches);
        let events =
            self.events.iter().zip(&self.members).zip(caches).map(|((event, member), cache)| {
                let (way, hint) = member.way(cache);
                EventAccess { name: event.name().to_owned(), way, scope: member.scope, hint }
            });
        Access { events: events.collect() }
    }

    pub fn resume(&mut self) -> Result<()> {
        if self.generation != sys::fork_generation() {
            return Err(Fault::Forked.into());
        }
        self.held.iter().try_for_each(|held| held.bundle.resume()).map_err(|fault| match fault {
            Fault::Displaced => Error::new(
                ErrorKind::Displaced,
                "there are still too few free counters; call `resume` again when their other user is done",
            ),
            other => other.into(),
        })?;
        self.held.iter_mut().for_each(|held| held.gaps = held.bundle.gaps());
        Ok(())
    }
}
