//! The hot path: what a direct read needs, kept for as long as the page's `lock` stands still.
//!
//! Only the owning thread touches a cache, but a read in a signal handler may rewrite it between
//! any two instructions. So a read loads the expected `lock` first and compares it last, and a
//! rewrite withdraws that value first and publishes it last. The kernel writes the page from the
//! thread's own CPU, so compiler fences are enough.

use std::rc::Rc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, compiler_fence};

use pmcount_arch::{Register, SPOILT, is_unmoved, load_pair};

use super::{Page, Records, Timer, os};

/// What advances while `lock` stands still.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    /// The register that was published, if any.
    Register,
    Timer(Timer),
    /// The `data_head` of the watched page.
    Ring(Records),
}

/// `count = base + source`, while the watched `lock` equals the expected one.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct Cache {
    /// The expected `lock`, and the address of the real one.
    watch: [AtomicU64; 2],
    /// The register's bits, and the base.
    line: [AtomicU64; 2],
    source: Source,
    /// The highest count given out from an anchor, which a later anchor must not undercut.
    floor: AtomicU64,
    /// Keeps every address that `watch` can hold mapped.
    pages: Box<[Rc<Page>]>,
}

impl Cache {
    /// A cache that fails every read until it is published. With no pages it watches a word that
    /// moves only in the child of a `fork`.
    pub fn new(source: Source, pages: Box<[Rc<Page>]>) -> Self {
        assert!(!(matches!(source, Source::Ring(_)) && pages.is_empty()), "a ring is in a page");
        let cache = Self {
            watch: [AtomicU64::new(SPOILT as u64), AtomicU64::new(0)],
            line: [AtomicU64::new(Register::none().to_bits()), AtomicU64::new(0)],
            source,
            floor: AtomicU64::new(0),
            pages,
        };
        cache.watch[1].store(cache.lock_address(0) as u64, Relaxed);
        cache
    }

    /// Reads every cache into `counts`, and the timer once for all of them.
    ///
    /// The caches were published before this call, so the last one's unmoved `lock` shows that no
    /// context switch came between the first count and the last.
    #[inline(always)]
    pub fn read_all(caches: &[Self], counts: &mut [u64]) -> Option<()> {
        let mut now = None;
        for (position, (cache, count)) in caches.iter().zip(counts).enumerate() {
            *count = cache.read_with(position != 0, &mut now)?;
        }
        Some(())
    }

    /// [`read_all`](Self::read_all) with the loop unrolled, which the compiler will not do for a
    /// body of this size.
    #[inline(always)]
    pub fn read_fixed<const N: usize>(caches: &[Self; N], counts: &mut [u64; N]) -> Option<()> {
        let mut now = None;
        macro_rules! unrolled {
            ($($position:literal)*) => {$(
                if let (Some(cache), Some(count)) = (caches.get($position), counts.get_mut($position)) {
                    *count = cache.read_with($position != 0, &mut now)?;
                }
            )*};
        }
        if N > 8 {
            return Self::read_all(caches, counts);
        }
        unrolled!(0 1 2 3 4 5 6 7);
        Some(())
    }

    pub fn read(&self) -> Option<u64> {
        self.read_with(false, &mut None)
    }

    #[inline(always)]
    fn read_with(&self, just_checked: bool, now: &mut Option<u64>) -> Option<u64> {
        let count = self.while_unmoved(|lock, ticket| {
            let [register, base] = load_pair(&self.line);
            // SAFETY: only `Register::to_bits` is stored there, and `lock` is mapped.
            unsafe { Register::from_bits(register).read(base, lock, ticket, just_checked) }
        });
        if count.is_some() {
            return count;
        }
        match self.source {
            Source::Register => None,
            Source::Ring(records) => self.while_unmoved(|lock, _| {
                // SAFETY: a ring's cache watches a page, which `pages` keeps mapped.
                let written = unsafe { Page::data_head_beside(lock) };
                Some(self.line[1].load(Relaxed).wrapping_add(written >> records.shift()))
            }),
            Source::Timer(timer) => {
                let count = self.while_unmoved(|_, _| {
                    let nanos = *now.get_or_insert_with(|| timer.nanos());
                    Some(self.line[1].load(Relaxed).wrapping_add(nanos))
                })?;
                Some(self.raise_floor(count))
            }
        }
    }

    /// The sequence lock: `read`'s result, if `lock` had the expected value throughout.
    #[inline(always)]
    fn while_unmoved<T>(
        &self,
        read: impl FnOnce(*const i32, &mut isize) -> Option<T>,
    ) -> Option<T> {
        let [expected, lock] = load_pair(&self.watch);
        let (mut ticket, lock) = (expected as isize, lock as usize as *const i32);
        compiler_fence(SeqCst);
        let count = read(lock, &mut ticket)?;
        compiler_fence(SeqCst);
        // SAFETY: the address came from `lock_address`, which stays mapped as long as `self`.
        unsafe { is_unmoved(lock, ticket) }.then_some(count)
    }

    /// The timer, or else `register` if the first page's lock is still `lock`.
    #[inline]
    pub fn sample(&self, register: Register, lock: i32) -> Option<u64> {
        if let Source::Timer(timer) = self.source {
            return Some(timer.nanos());
        }
        let mut ticket = lock as isize;
        // SAFETY: the address stays mapped as long as `self`.
        let value = unsafe { register.read(0, self.lock_address(0), &mut ticket, false) };
        value.filter(|_| ticket != SPOILT)
    }

    /// The greater of `count` and every count that has passed through here.
    #[inline(always)]
    pub fn raise_floor(&self, count: u64) -> u64 {
        // Signed: a handler may have anchored later than the `now` of an earlier member.
        let count = (count as i64).max(self.floor() as i64) as u64;
        self.floor.store(count, Relaxed);
        count
    }

    #[inline(always)]
    pub fn floor(&self) -> u64 {
        self.floor.load(Relaxed)
    }

    /// Whether a published value is still good, without touching its register.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.while_unmoved(|_, _| Some(())).is_some()
    }

    /// The page and the lock of a published value that is still good.
    pub fn current(&self) -> Option<(usize, i32)> {
        let mut pages = 0..self.pages.len();
        self.while_unmoved(|lock, ticket| {
            Some((pages.find(|&page| self.lock_address(page) == lock)?, *ticket as i32))
        })
    }

    /// Whether the latest refresh succeeded, whatever `lock` has done since.
    #[inline]
    pub fn is_published(&self) -> bool {
        self.watch[0].load(Relaxed) != SPOILT as u64
    }

    pub fn source(&self) -> Source {
        self.source
    }

    #[inline]
    pub fn pages(&self) -> &[Rc<Page>] {
        &self.pages
    }

    #[inline]
    fn lock_address(&self, page: usize) -> *const i32 {
        self.pages.get(page).map_or_else(os::fork_generation_address, |page| page.lock_address())
    }

    /// The present value of the word that [`publish`](Self::publish) would watch for `page`.
    #[inline]
    pub fn lock(&self, page: usize) -> i32 {
        // SAFETY: a static, or a page that `pages` keeps mapped.
        unsafe { self.lock_address(page).read_volatile() }
    }

    /// Lets reads succeed while `page`'s lock is `lock`. Must not interrupt another rewrite.
    #[inline]
    pub fn publish(&self, page: usize, lock: i32, register: Register, base: u64) {
        assert!(page < self.pages.len().max(1));
        self.withdraw();
        // 0 is what the child of a `fork` finds in place of the page.
        if lock != 0 && lock & 1 == 0 {
            self.watch[1].store(self.lock_address(page) as u64, Relaxed);
            self.line[1].store(base, Relaxed);
            self.line[0].store(register.to_bits(), Relaxed);
            compiler_fence(SeqCst);
            self.watch[0].store(lock as isize as u64, Relaxed);
        }
    }

    /// Makes reads fail, and run no counter instruction, until the next `publish`.
    #[inline]
    pub fn withdraw(&self) {
        self.watch[0].store(SPOILT as u64, Relaxed);
        compiler_fence(SeqCst);
        self.line[0].store(Register::none().to_bits(), Relaxed);
        compiler_fence(SeqCst);
    }
}
