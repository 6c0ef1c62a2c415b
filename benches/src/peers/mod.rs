//! Other ways to read a counter.

#[cfg(libperf)]
pub mod libperf;
pub mod manual;
#[cfg(target_arch = "x86_64")]
pub mod perf_event2;

use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use perf_event_open_sys::bindings::perf_event_attr;
use pmcount::{Builder, Reader};

/// The attributes under which pmcount counts `event`, disabled.
pub fn attributes(event: &str) -> Option<perf_event_attr> {
    let counter = Builder::new().force_syscall().counter(event).ok()?;
    let encoding = counter.event().encodings().first()?;
    let mut attr = perf_event_attr {
        size: size_of::<perf_event_attr>() as u32,
        type_: encoding.type_id,
        config: encoding.config[0],
        ..Default::default()
    };
    let is_software = encoding.pmu == "software";
    let filters = is_software || !counter.access().events()[0].scope.kernel;
    attr.set_exclude_kernel(filters.into());
    attr.set_exclude_hv(filters.into());
    attr.set_disabled(1);
    if cfg!(target_arch = "aarch64") && !is_software {
        attr.config1 = 2;
    }
    Some(attr)
}

/// An event, and nothing around it.
pub struct Bare(OwnedFd);

impl Bare {
    fn open_disabled(event: &str) -> Option<Self> {
        // SAFETY: the attributes are whole, and the new descriptor has no other owner.
        unsafe {
            let fd = perf_event_open_sys::perf_event_open(&mut attributes(event)?, 0, -1, -1, 0);
            (fd >= 0).then(|| Self(OwnedFd::from_raw_fd(fd)))
        }
    }

    fn enable(&self) {
        // SAFETY: takes no pointer.
        unsafe { perf_event_open_sys::ioctls::ENABLE(self.0.as_raw_fd(), 0) };
    }

    /// Starts counting `event`.
    pub fn open(event: &str) -> Option<Self> {
        Self::open_disabled(event).inspect(Self::enable)
    }

    /// One call of libc's `read`.
    #[inline(always)]
    pub fn read(&self) -> u64 {
        let mut count = 0u64;
        // SAFETY: the kernel writes at most the eight bytes.
        let bytes = unsafe { libc::read(self.0.as_raw_fd(), (&raw mut count).cast(), 8) };
        assert!(bytes == 8);
        count
    }
}

#[inline(always)]
pub fn thread_cpu_clock() -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: writes only `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

#[inline(always)]
pub fn getrusage() -> i64 {
    let mut usage = MaybeUninit::<libc::rusage>::uninit();
    // SAFETY: the call fills `usage`, and cannot fail with these arguments.
    unsafe {
        libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
        usage.assume_init_ref().ru_minflt
    }
}
