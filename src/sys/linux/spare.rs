//! A thread on which to try the kernel out, and work of a known size to try it with.

use std::mem::MaybeUninit;
use std::thread;

use super::page::page_size;

/// Runs `work` on a thread that takes none of the program's signals. `None` if none can start.
pub(crate) fn on_spare_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (mut quiet, mut usual) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
    // SAFETY: the calls use only the two sets.
    unsafe {
        libc::sigfillset(quiet.as_mut_ptr());
        // Blocking one of these would turn it into a kill.
        for raised in [libc::SIGILL, libc::SIGSEGV, libc::SIGBUS, libc::SIGSYS, libc::SIGTRAP] {
            libc::sigdelset(quiet.as_mut_ptr(), raised);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, quiet.as_ptr(), usual.as_mut_ptr());
    }
    let spawned = thread::Builder::new().name("pmcount-check".into()).spawn(work);
    // SAFETY: puts back the mask that was saved above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, usual.as_ptr(), std::ptr::null_mut()) };
    spawned.ok()?.join().ok()
}

pub(crate) fn touch_fresh_pages(pages: usize) -> Option<()> {
    let mut memory = memmap2::MmapMut::map_anon(pages * page_size()).ok()?;
    memory.chunks_mut(page_size()).for_each(|page| page[0] = 1);
    std::hint::black_box(&memory);
    Some(())
}
