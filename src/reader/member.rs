//! One event of a reader: its way of reading, and how its cache catches up with the kernel.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use pmcount_arch::Register;

use super::anchor::Anchor;
use super::bundle::Share;
use super::{Way, refusal};
use crate::error::Fault;
use crate::event::Scope;
use crate::sys::{Cache, Place, Source, Usage};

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

    /// The count, unless only the reader's read(2) of the pieces can give it. `may_write` is false
    /// in a signal handler that has interrupted this very function.
    pub fn catch_up(&self, cache: &Cache, may_write: bool) -> Result<Option<u64>, Fault> {
        match &self.how {
            How::Page { faulted } if may_write => self.follow_page(cache, faulted),
            How::Anchored(anchor) => match cache.read() {
                None => anchor.renew(cache, &self.pieces[0].share, self.zero, may_write).map(Some),
                count => Ok(count),
            },
            How::Steady => {
                let base = self.zero.wrapping_neg();
                if may_write {
                    cache.publish(0, cache.lock(0), Register::none(), base);
                }
                Ok(Some(cache.raise_floor(steady_value(cache).saturating_sub(self.zero))))
            }
            _ => Ok(None),
        }
    }

    /// Publishes the register of the core type that the thread is on. While that page's `lock`
    /// stands still the thread has not left, so the other types' counts are constants.
    fn follow_page(&self, cache: &Cache, faulted: &AtomicU64) -> Result<Option<u64>, Fault> {
        let pages = cache.pages();
        for _ in 0..ATTEMPTS {
            let active = pages.iter().enumerate().find_map(|(index, page)| {
                let snapshot = page.snapshot()?;
                let (number, width) = snapshot.counter?;
                Some((index, snapshot, Register::new(number, width, pages.len() > 1)?))
            });
            let Some((index, snapshot, register)) = active else { break };
            let state = (index as u64) << 32 | u64::from(snapshot.lock as u32);
            if faulted.load(Relaxed) == state {
                break;
            }
            if !cache.is_current() {
                let mut base = snapshot.offset.wrapping_sub(self.zero);
                for (_, idle) in self.pieces.iter().enumerate().filter(|&(other, _)| other != index)
                {
                    // Its page would look the same had it been displaced.
                    base = base.wrapping_add(idle.share.read()?);
                }
                cache.publish(index, snapshot.lock, register, base);
            }
            if let Some(count) = cache.read() {
                return Ok(Some(count));
            }
            if cache.lock(index) == snapshot.lock {
                faulted.store(state, Relaxed);
                break;
            }
        }
        cache.withdraw();
        Ok(None)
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

/// The source of a [`How::Steady`] member.
pub(super) fn steady_value(cache: &Cache) -> u64 {
    match cache.source() {
        Source::Timer(timer) => timer.nanos(),
        Source::Ring(records) => cache.pages()[0].data_head() >> records.shift(),
        Source::Register => unreachable!("a register is not steady"),
    }
}
