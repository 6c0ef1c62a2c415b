//! The loop that perf_event_open(2) describes, for the count alone. It has no guard.

use std::os::fd::AsRawFd;
use std::ptr;
use std::sync::atomic::{Ordering, compiler_fence};

use perf_event_open_sys::bindings::perf_event_mmap_page;

use super::Bare;

pub struct Manual {
    event: Bare,
    page: *const perf_event_mmap_page,
}

macro_rules! field {
    ($self:ident, $($name:ident).+) => {
        // SAFETY: the page is mapped until `drop`.
        unsafe { (&raw const (*$self.page).$($name).+).read_volatile() }
    };
}

impl Manual {
    pub fn open(event: &str) -> Option<Self> {
        let event = Bare::open_disabled(event)?;
        // SAFETY: makes a new mapping.
        let page = unsafe {
            libc::mmap(
                ptr::null_mut(),
                4096,
                libc::PROT_READ,
                libc::MAP_SHARED,
                event.0.as_raw_fd(),
                0,
            )
        };
        (page != libc::MAP_FAILED).then_some(())?;
        event.enable();
        let manual = Self { event, page: page.cast() };
        (field!(manual, index) != 0).then_some(manual)
    }

    #[inline(always)]
    pub fn read(&self) -> i64 {
        loop {
            let lock = field!(self, lock);
            compiler_fence(Ordering::SeqCst);
            let (index, mut count) = (field!(self, index), field!(self, offset));
            if field!(self, __bindgen_anon_1.capabilities) & 4 != 0 && index != 0 {
                let shift = 64 - u32::from(field!(self, pmc_width));
                count += (counter(index - 1) as i64).wrapping_shl(shift).wrapping_shr(shift);
            }
            compiler_fence(Ordering::SeqCst);
            if field!(self, lock) == lock {
                return count;
            }
        }
    }
}

impl Drop for Manual {
    fn drop(&mut self) {
        // SAFETY: the page is not used again.
        unsafe {
            perf_event_open_sys::ioctls::DISABLE(self.event.0.as_raw_fd(), 0);
            libc::munmap(self.page.cast_mut().cast(), 4096);
        }
    }
}

#[inline(always)]
fn counter(number: u32) -> u64 {
    #[allow(unused_macros, reason = "x86 takes the number in a register")]
    macro_rules! choose {
        ($read:ident: $($n:literal)*; $($other:tt)*) => {
            match number { $($n => $read::<$n>(),)* $($other)* }
        };
    }
    #[cfg(target_arch = "riscv64")]
    {
        use pmcount_arch::riscv64::{hpmcounter, rdcycle, rdinstret};
        choose!(hpmcounter: 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31;
            0 => rdcycle(), 2 => rdinstret(), _ => 0)
    }
    #[cfg(target_arch = "aarch64")]
    {
        use pmcount_arch::aarch64::{pmccntr, pmevcntr};
        choose!(pmevcntr: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30;
            31 => pmccntr(), _ => 0)
    }
    #[cfg(target_arch = "x86_64")]
    pmcount_arch::x86_64::rdpmc(number)
}
