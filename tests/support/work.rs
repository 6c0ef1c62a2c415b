//! Work whose counts are known, and the kernel's own word on them.

use std::{mem, ptr};

use super::process::check;

pub use pmcount_arch::two_instruction_loop;

/// Gives up the CPU for a moment, or until a signal.
pub fn nap() {
    // SAFETY: takes no pointer.
    unsafe { libc::usleep(20) };
}

pub fn usage() -> libc::rusage {
    // SAFETY: zeros are valid, and the call writes only `usage`.
    unsafe {
        let mut usage = mem::zeroed();
        check(libc::getrusage(libc::RUSAGE_THREAD, &mut usage));
        usage
    }
}

pub fn switches() -> u64 {
    let usage = usage();
    (usage.ru_nvcsw + usage.ru_nivcsw) as u64
}

/// Runs `work` until no context switch falls into it.
pub fn undisturbed<T>(mut work: impl FnMut() -> T) -> T {
    for _ in 0..1000 {
        let (before, output) = (switches(), work());
        if switches() == before {
            return output;
        }
    }
    panic!("switched out in each of 1,000 tries");
}

/// Memory of which each touch is one page fault.
pub struct FreshPages {
    start: *mut u8,
    page_size: usize,
}

impl FreshPages {
    const PAGES: usize = 256;

    pub fn new() -> Self {
        // SAFETY: makes a new mapping, and advises only on that.
        unsafe {
            let page_size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let (bytes, flags) = (Self::PAGES * page_size, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            let start = libc::mmap(
                ptr::null_mut(),
                bytes,
                libc::PROT_READ | libc::PROT_WRITE,
                flags,
                -1,
                0,
            );
            assert_ne!(start, libc::MAP_FAILED);
            libc::madvise(start, bytes, libc::MADV_NOHUGEPAGE);
            let pages = Self { start: start.cast(), page_size };
            // The code below has faults of its own the first time.
            pages.touch(1);
            pages
        }
    }

    #[inline(never)]
    pub fn touch(&self, mut pages: usize) {
        while pages != 0 {
            let batch = pages.min(Self::PAGES);
            // SAFETY: stays within the mapping. A read maps the shared zero page, which is quick.
            unsafe {
                (0..batch)
                    .for_each(|page| _ = self.start.add(page * self.page_size).read_volatile());
                libc::madvise(self.start.cast(), batch * self.page_size, libc::MADV_DONTNEED);
            }
            pages -= batch;
        }
    }
}

impl Drop for FreshPages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours.
        unsafe { libc::munmap(self.start.cast(), Self::PAGES * self.page_size) };
    }
}
