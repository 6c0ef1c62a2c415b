//! What `fork` does to readers.
//!
//! The kernel copies no perf mapping into the child. So that the hot path need not ask which
//! process it is in, a hook puts a page of zeros where each one was: its `lock` matches no cache.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32};

use super::page::page_size;

/// Even and not 0, so that a cache can watch it like a page's `lock`.
static GENERATION: AtomicI32 = AtomicI32::new(2);

thread_local! {
    /// Readers stay on their thread, so the child can reach only the forking thread's. There is no
    /// destructor, because readers are opened and dropped in other thread-locals' destructors.
    static MAPPED: RefCell<ManuallyDrop<Vec<*const u8>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// Differs between a process and its child, once [`watch_forks`] has run.
#[inline(always)]
pub(crate) fn fork_generation() -> i32 {
    GENERATION.load(Relaxed)
}

pub(in crate::sys) fn fork_generation_address() -> *const i32 {
    GENERATION.as_ptr()
}

pub(crate) fn watch_forks() {
    static HOOKED: AtomicBool = AtomicBool::new(false);
    // Racing threads may each add the hook, which is harmless; waiting for one would not be.
    if !HOOKED.load(Acquire) {
        // SAFETY: `in_child` makes only async-signal-safe calls.
        let failed = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        assert_eq!(failed, 0, "out of memory for a fork handler");
        HOOKED.store(true, Release);
    }
}

pub(super) fn cover_in_child(page: *const u8) {
    watch_forks();
    MAPPED.with_borrow_mut(|pages| pages.push(page));
}

pub(super) fn uncover(page: *const u8) {
    MAPPED.with_borrow_mut(|pages| {
        pages.retain(|&other| other != page);
        if pages.is_empty() {
            pages.shrink_to_fit();
        }
    });
}

extern "C" fn in_child() {
    GENERATION.fetch_add(2, Relaxed);
    MAPPED.with(|pages| {
        let Ok(mut pages) = pages.try_borrow_mut() else { return };
        for page in pages.drain(..) {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
            // SAFETY: fills a hole, and replaces nothing that an earlier hook has put there.
            unsafe {
                libc::mmap(page.cast_mut().cast(), page_size(), libc::PROT_READ, flags, -1, 0)
            };
        }
    });
}
