//! An open event: `perf_event_open`, its ioctls and read(2).

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use perf_event_open_sys::bindings as abi;
use perf_event_open_sys::{ioctls, perf_event_open};

use crate::sys::{Cause, Place, Reading, ReadingBuffer, Records, Request};

#[derive(Debug)]
pub(crate) struct Descriptor {
    fd: OwnedFd,
    reads_times: bool,
    /// Where the counts start in what read(2) gives: after a group's size, and after its times.
    first_count: usize,
}

impl Descriptor {
    /// A member counts whenever its leader does.
    pub fn open(request: &Request, place: Place, leader: Option<&Self>) -> io::Result<Self> {
        let mut attr = attributes(request, leader.is_none());
        let out_of_range = |_| io::Error::from_raw_os_error(libc::ESRCH);
        let (pid, cpu) = match place {
            Place::OwnThread => (0, -1),
            Place::Thread(id) => (id.try_into().map_err(out_of_range)?, -1),
            Place::Cpu(cpu) => (-1, cpu.try_into().map_err(out_of_range)?),
        };
        let leader_fd = leader.map_or(-1, Self::raw);
        // SAFETY: `attr` is whole and states its own size.
        let fd = unsafe {
            perf_event_open(&mut attr, pid, cpu, leader_fd, abi::PERF_FLAG_FD_CLOEXEC.into())
        };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, so nothing else owns it.
        let fd = unsafe { OwnedFd::from_raw_fd(fd) };
        let first_count =
            if request.read_group { 1 + 2 * usize::from(request.read_times) } else { 0 };
        Ok(Self { fd, reads_times: request.read_times, first_count })
    }

    pub(super) fn raw(&self) -> RawFd {
        self.fd.as_raw_fd()
    }

    pub fn enable(&self) -> io::Result<()> {
        // SAFETY: the ioctl takes no pointer.
        if unsafe { ioctls::ENABLE(self.raw(), 0) } < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(())
    }

    pub fn disable_group(&self) {
        // SAFETY: the ioctl takes no pointer.
        unsafe { ioctls::DISABLE(self.raw(), abi::PERF_IOC_FLAG_GROUP) };
    }

    /// `None` for a pinned event that has lost its counter. The error is an errno.
    #[inline(always)]
    pub fn read<'a>(&self, buffer: &'a mut ReadingBuffer) -> Result<Option<Reading<'a>>, i32> {
        // SAFETY: uninitialised words are as many uninitialised bytes.
        let bytes: &mut [MaybeUninit<u8>; size_of::<ReadingBuffer>()] =
            unsafe { &mut *buffer.as_mut_ptr().cast() };
        // rustix makes the call in line. After a system call each return is mispredicted, and the
        // one from libc's wrapper would cost more than all else on this path.
        let (filled, _) =
            rustix::io::read(&self.fd, bytes).map_err(|errno| errno.raw_os_error())?;
        // SAFETY: the bytes are initialised, and lie in a buffer of words.
        let words = unsafe {
            std::slice::from_raw_parts(
                filled.as_ptr().cast::<u64>(),
                filled.len() / size_of::<u64>(),
            )
        };
        let Some(counts @ [_, ..]) = words.get(self.first_count..) else {
            return Ok(None);
        };
        Ok(Some(match *words {
            [_, enabled, running, ..] if self.reads_times => Reading { counts, enabled, running },
            _ => Reading { counts, enabled: 0, running: 0 },
        }))
    }
}

fn attributes(request: &Request, leads: bool) -> abi::perf_event_attr {
    let mut attr = abi::perf_event_attr {
        size: size_of::<abi::perf_event_attr>() as u32,
        type_: request.type_id,
        config: request.config[0],
        config3: request.config[3],
        bp_type: request.breakpoint_type,
        ..Default::default()
    };
    attr.config1 = request.config[1];
    attr.config2 = request.config[2];
    attr.set_exclude_user(request.exclude_user.into());
    attr.set_exclude_kernel(request.exclude_kernel.into());
    attr.set_exclude_hv(request.exclude_hypervisor.into());
    attr.set_exclude_host(request.exclude_host.into());
    attr.set_exclude_guest(request.exclude_guest.into());
    attr.set_exclude_idle(request.exclude_idle.into());
    attr.set_inherit(request.inherit.into());
    if leads {
        attr.set_disabled((!request.enabled).into());
        attr.set_pinned(request.pinned.into());
        attr.set_enable_on_exec(request.enable_on_exec.into());
        if request.read_times {
            attr.read_format |= u64::from(
                abi::PERF_FORMAT_TOTAL_TIME_ENABLED | abi::PERF_FORMAT_TOTAL_TIME_RUNNING,
            );
        }
        if request.read_group {
            attr.read_format |= u64::from(abi::PERF_FORMAT_GROUP);
        }
    }
    if let Some(records) = request.records {
        match records {
            Records::Samples => attr.sample_period = 1,
            Records::Switches => attr.set_context_switch(1),
        }
        // Nobody polls, and each wake-up is an interrupt: have them as seldom as the kernel allows.
        attr.set_watermark(1);
        attr.wakeup_watermark = u32::MAX;
    }
    attr
}

pub(crate) fn classify(error: &io::Error) -> Cause {
    match error.raw_os_error().unwrap_or(0) {
        libc::EACCES => Cause::Denied,
        libc::EPERM => Cause::Filtered,
        libc::ENOSYS => Cause::Absent,
        libc::ENOENT => Cause::NoSuchEvent,
        libc::EINVAL | libc::EOPNOTSUPP | libc::E2BIG => Cause::Invalid,
        libc::ESRCH | libc::ENODEV => Cause::NoSuchTarget,
        libc::EMFILE | libc::ENFILE => Cause::OutOfDescriptors,
        libc::EBUSY | libc::ENOSPC => Cause::Busy,
        _ => Cause::Other,
    }
}
