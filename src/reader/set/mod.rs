//! All of a reader but its hot path.

mod cold;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::atomic::AtomicBool;

use super::builder::Builder;
use super::bundle::Bundle;
use super::member::{How, Member, Piece, steady_value};
use super::{Access, EventAccess, choose};
use crate::error::Fault;
use crate::event::Event;
use crate::sys::{self, Cache, Place};
use crate::{Error, ErrorKind, MAX_EVENTS, Result};

pub(super) use cold::{Next, Purpose};

/// One bit for each member.
type Mask = u32;
const _: () = assert!(MAX_EVENTS <= Mask::BITS as usize);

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
    /// The direct members that read(2) can take over at any time.
    paged: Mask,
    /// The members whose value is a level, not a count.
    levels: Mask,
    is_rewriting: AtomicBool,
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

impl Set {
    pub fn open(builder: &Builder, events: Vec<Event>) -> Result<(Self, Vec<Cache>)> {
        let (members, caches) = choose::members(builder, &events)?;
        let mask = |test: &dyn Fn(usize) -> bool| {
            (0..members.len()).filter(|&index| test(index)).map(|index| 1 << index).sum()
        };
        let direct: Mask = mask(&|index| members[index].has_direct_way());
        let by_syscall = mask(&|index| matches!(members[index].how, How::Syscall));
        let without_perf = mask(&|_| true) & !direct & !by_syscall;
        let paged = mask(&|index| matches!(members[index].how, How::Page { .. }));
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
        let is_rewriting = AtomicBool::new(false);
        let mut set = Self {
            events,
            members,
            held,
            generation,
            direct,
            by_syscall,
            without_perf,
            paged,
            levels,
            is_rewriting,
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
            return Err(Fault::FORKED);
        }
        if self.held.iter().any(|held| held.gaps != held.bundle.gaps()) {
            return Err(Fault::DISPLACED);
        }
        Ok(())
    }

    pub fn access(&self, caches: &[Cache]) -> Access {
        // A reader that is in error has no way that works; it shows the ways that it had.
        if self.check().and_then(|()| self.refresh(caches)).is_ok() {
            self.members
                .iter()
                .zip(caches)
                .for_each(|(member, cache)| _ = self.try_cache(member, cache));
        }
        let events =
            self.events.iter().zip(&self.members).zip(caches).map(|((event, member), cache)| {
                let (way, hint) = member.way(cache);
                EventAccess { name: event.name().to_owned(), way, scope: member.scope, hint }
            });
        Access { events: events.collect() }
    }

    pub fn resume(&mut self) -> Result<()> {
        if self.generation != sys::fork_generation() {
            return Err(Fault::FORKED.into());
        }
        self.held.iter().try_for_each(|held| held.bundle.resume()).map_err(|fault| match fault {
            Fault::DISPLACED => Error::new(
                ErrorKind::Displaced,
                "there are still too few free counters; call `resume` again when their other user is done",
            ),
            other => other.into(),
        })?;
        self.held.iter_mut().for_each(|held| held.gaps = held.bundle.gaps());
        Ok(())
    }
}
