//! One event of a reader: its way of reading, and how its cache catches up with the kernel.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use pmcount_arch::Register;

use super::anchor::Anchor;
use super::share::Share;
use super::{Way, refusal};
use crate::error::Fault;
use crate::event::Scope;
use crate::sys::{Cache, Place, Snapshot, Source, Usage};

/// How often a refresh starts again because `lock` moved. Under a tracer it moves at every call.
pub(super) const ATTEMPTS: usize = 3;

#[derive(Debug)]
pub(super) struct Member {
    pub how: How,
    /// The kernel events whose counts add up to this one's.
    pub pieces: Vec<Piece>,
    /// The source's value when the reader was opened.
    pub zero: u64,
    pub scope: Scope,
    pub hint: Option<String>,
}

#[derive(Debug)]
pub(super) struct Piece {
    pub share: Share,
    pub pmu: String,
    pub place: Place,
    pub zero: u64,
}

#[derive(Debug)]
pub(super) enum How {
    /// The cache's pages are those of the pieces. `faulted` is the page and lock at which the
    /// register last refused.
    Page {
        faulted: AtomicU64,
    },
    Anchored(Anchor),
    /// The timer or a ring, which is right whatever `lock` does.
    Steady,
    Syscall,
    ThreadClock,
    Usage(fn(&Usage) -> u64),
    OsClock,
}

impl Member {
    pub fn is_steady(&self) -> bool {
        matches!(self.how, How::Steady)
    }

    pub fn has_direct_way(&self) -> bool {
        matches!(self.how, How::Page { .. } | How::Anchored(_) | How::Steady)
    }

    /// Publishes the cache anew, if its way is open at present.
    #[inline(always)]
    pub fn refresh(&self, cache: &Cache) -> Result<bool, Fault> {
        match &self.how {
            How::Page { faulted } => self.follow_page(cache, faulted.load(Relaxed)),
            How::Anchored(anchor) => anchor.renew(cache, &self.pieces[0].share, self.zero),
            _ => {
                cache.publish(0, cache.lock(0), Register::none(), self.zero.wrapping_neg());
                Ok(true)
            }
        }
    }

    /// Publishes the register of the core type that the thread is on. While that page's `lock`
    /// stands still the thread has not left, so the other types' counts are constants.
    #[inline(always)]
    fn follow_page(&self, cache: &Cache, faulted: u64) -> Result<bool, Fault> {
        let has_other_types = cache.pages().len() > 1;
        for (index, page) in cache.pages().iter().enumerate() {
            if let Some(Snapshot { lock, counter: Some((number, width)), offset }) = page.snapshot()
                && let Some(register) = Register::new(number, width, has_other_types)
                && faulted != page_state(index, lock)
            {
                let idle = if has_other_types { self.count_of_types_but(index)? } else { 0 };
                cache.publish(
                    index,
                    lock,
                    register,
                    offset.wrapping_add(idle).wrapping_sub(self.zero),
                );
                return Ok(true);
            }
        }
        cache.withdraw();
        Ok(false)
    }

    /// By read(2), since an idle type's page would look the same had it been displaced.
    #[inline(never)]
    fn count_of_types_but(&self, active: usize) -> Result<u64, Fault> {
        let idle = self.pieces.iter().enumerate().filter(|&(index, _)| index != active);
        idle.map(|(_, piece)| piece.share.read()).sum()
    }

    /// After a failed read: if `lock` has not moved, the register refused, and is left alone.
    pub fn give_up_if_refused(&self, cache: &Cache) {
        let Some((page, lock)) = cache.current() else { return };
        match &self.how {
            How::Page { faulted } => faulted.store(page_state(page, lock), Relaxed),
            How::Anchored(anchor) => anchor.give_up(),
            _ => return,
        }
        cache.withdraw();
    }

    /// The count without the cache, unless the reader's read(2) of the pieces must give it.
    pub fn read_uncached(&self, cache: &Cache) -> Result<Option<u64>, Fault> {
        let value = match self.how {
            How::Anchored(_) => self.pieces[0].share.read()?,
            How::Steady => steady_value(cache),
            _ => return Ok(None),
        };
        Ok(Some(cache.raise_floor(value.saturating_sub(self.zero))))
    }

    /// The way in use at present, and why it is no faster.
    pub fn way(&self, cache: &Cache) -> (Way, Option<String>) {
        let fallen_back = |why: &str| (Way::Syscall, Some(why.to_owned()));
        let way = match (&self.how, cache.source()) {
            (How::Page { .. }, _) if !cache.is_published() => {
                return fallen_back(refusal::why_no_counter());
            }
            (How::Page { .. }, _) => Way::Page,
            (How::Anchored(anchor), _) if anchor.has_strayed() => {
                return fallen_back("its register strayed from the kernel's count");
            }
            (How::Anchored(_), _) => Way::Anchored,
            (How::Steady, Source::Ring(_)) => Way::Ring,
            (How::Steady, _) => Way::Timer,
            (How::Syscall, _) => Way::Syscall,
            (How::ThreadClock | How::Usage(_), _) => Way::NoPerf,
            (How::OsClock, _) => Way::OsClock,
        };
        (way, self.hint.clone())
    }
}

fn page_state(page: usize, lock: i32) -> u64 {
    (page as u64) << 32 | u64::from(lock as u32)
}

/// The source of a [`How::Steady`] member.
pub(super) fn steady_value(cache: &Cache) -> u64 {
    match cache.source() {
        Source::Timer(timer) => timer.nanos(),
        Source::Ring(records) => cache.pages()[0].data_head() >> records.shift(),
        Source::Register => unreachable!("a register is not steady"),
    }
}
