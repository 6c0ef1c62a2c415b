//! An event's mapped page.

use std::io;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, offset_of};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page as Layout;

use super::{Descriptor, fork};
use crate::sys::{Records, Snapshot};

const CAP_USER_RDPMC: u64 = 1 << 2;
const CAP_USER_TIME: u64 = 1 << 3;

/// Stays readable until it is dropped: in the child of a `fork`, as zeros.
#[derive(Debug)]
pub(crate) struct Page {
    mapping: ManuallyDrop<MmapRaw>,
    generation: i32,
    /// The fork hook finds a page through the thread that mapped it.
    not_send: PhantomData<*const ()>,
}

macro_rules! field {
    ($page:expr, $($name:ident).+) => {
        // SAFETY: the mapping is live and at least a page long. The kernel writes it, so the
        // load is volatile and no reference is made.
        unsafe { (&raw const (*$page.layout()).$($name).+).read_volatile() }
    };
}

pub(super) fn page_size() -> usize {
    // SAFETY: takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

impl Page {
    /// An event that writes `records` gets the smallest ring. It is read-only, so the kernel
    /// overwrites it for ever and loses nothing.
    pub fn map(descriptor: &Descriptor, records: Option<Records>) -> io::Result<Self> {
        let pages = 1 + usize::from(records.is_some());
        let mapping =
            MmapOptions::new().len(pages * page_size()).map_raw_read_only(descriptor.raw())?;
        fork::cover_in_child(mapping.as_ptr());
        let page = Self {
            mapping: ManuallyDrop::new(mapping),
            generation: fork::fork_generation(),
            not_send: PhantomData,
        };
        // Older kernels fault the page in on first use, which must not count as the caller's.
        page.data_head();
        Ok(page)
    }

    #[inline(always)]
    fn layout(&self) -> *const Layout {
        self.mapping.as_ptr().cast()
    }

    /// `None` if the kernel keeps rewriting the page, as it does under a single-stepping debugger.
    #[inline]
    pub fn snapshot(&self) -> Option<Snapshot> {
        (0..3).find_map(|_| self.try_snapshot())
    }

    #[inline]
    fn try_snapshot(&self) -> Option<Snapshot> {
        let lock = field!(self, lock);
        let capabilities = field!(self, __bindgen_anon_1.capabilities);
        let number = field!(self, index).checked_sub(1);
        let snapshot = Snapshot {
            lock: lock as i32,
            counter: number
                .filter(|_| capabilities & CAP_USER_RDPMC != 0)
                .map(|number| (number, field!(self, pmc_width).into())),
            offset: field!(self, offset) as u64,
        };
        (lock & 1 == 0 && field!(self, lock) == lock).then_some(snapshot)
    }

    /// `time_mult` and `time_shift`, if the page vouches for them.
    pub fn time_scale(&self) -> Option<(u32, u32)> {
        (field!(self, __bindgen_anon_1.capabilities) & CAP_USER_TIME != 0)
            .then(|| (field!(self, time_mult), field!(self, time_shift).into()))
    }

    #[inline(always)]
    pub fn data_head(&self) -> u64 {
        field!(self, data_head)
    }

    #[inline]
    pub(in crate::sys) fn lock_address(&self) -> *const i32 {
        self.mapping.as_ptr().wrapping_add(offset_of!(Layout, lock)).cast()
    }

    /// # Safety
    /// `lock` must be the [`lock_address`](Self::lock_address) of a live page.
    #[inline(always)]
    pub(in crate::sys) unsafe fn data_head_beside(lock: *const i32) -> u64 {
        const DISTANCE: usize = offset_of!(Layout, data_head) - offset_of!(Layout, lock);
        // SAFETY: the field is in the same page.
        unsafe { lock.byte_add(DISTANCE).cast::<u64>().read_volatile() }
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        // A child never had the mapping, and something else may lie where its ring was.
        if self.generation == fork::fork_generation() {
            fork::uncover(self.mapping.as_ptr());
            // SAFETY: this is the last use.
            unsafe { ManuallyDrop::drop(&mut self.mapping) };
        }
    }
}
