//! A free-running register as a thread's count: the kernel's count at one moment, plus how far the
//! register has advanced since, for as long as the thread stays on its CPU.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use pmcount_arch::Register;

use super::member::ATTEMPTS;
use super::share::Share;
use crate::error::Fault;
use crate::sys::{Cache, Source};

/// A read(2) that took more nanoseconds, cycles or instructions than this was interrupted, and
/// does not say closely enough when its count was taken.
const LOOSE: u64 = 8_000;

#[derive(Debug)]
pub(super) struct Anchor {
    /// None for the timer, which the cache reads by itself.
    register: Register,
    /// The kernel's count at the latest renewal.
    count: AtomicU64,
    strayed: AtomicBool,
}

impl Anchor {
    pub fn new(register: Register) -> Self {
        Self { register, count: AtomicU64::new(0), strayed: AtomicBool::new(false) }
    }

    pub fn has_strayed(&self) -> bool {
        self.strayed.load(Relaxed)
    }

    pub fn give_up(&self) {
        self.strayed.store(true, Relaxed);
    }

    /// Ties the cache to the kernel's count, unless `lock` moves meanwhile.
    ///
    /// The register is read after the kernel's count, so the cache lags by the way back from the
    /// call. The next renewal therefore steps forward, and differences lose nothing.
    pub fn renew(&self, cache: &Cache, share: &Share, zero: u64) -> Result<bool, Fault> {
        cache.withdraw();
        for attempts_left in (0..ATTEMPTS).rev().take_while(|_| !self.has_strayed()) {
            let (lock, floor) = (cache.lock(0), cache.floor());
            let before = cache.sample(self.register, lock);
            let count = share.read()?.saturating_sub(zero);
            let after = cache.sample(self.register, lock);
            if cache.lock(0) != lock || cache.floor() != floor {
                // Switched out, or a signal handler has given out a later count.
                continue;
            }
            let call = before.zip(after).map(|(before, after)| (after.wrapping_sub(before), after));
            match call.filter(|&(span, _)| self.agrees(cache, count, span)) {
                None => self.give_up(),
                Some((span, _)) if span > LOOSE && attempts_left != 0 => {}
                Some((_, after)) => {
                    self.count.store(count, Relaxed);
                    cache.publish(
                        0,
                        lock,
                        self.register,
                        cache.raise_floor(count).wrapping_sub(after),
                    );
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether the register still behaves as the kernel's count does.
    fn agrees(&self, cache: &Cache, count: u64, across_call: u64) -> bool {
        match cache.source() {
            // What was given out must not have run ahead, as it would had a switch gone unseen.
            Source::Timer(_) => {
                let elapsed = count.saturating_sub(self.count.load(Relaxed));
                cache.floor() <= count + elapsed / 64 + 1_000_000
            }
            _ => across_call as i64 > 0,
        }
    }
}
