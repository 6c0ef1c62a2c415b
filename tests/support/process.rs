//! Children, signals, users, limits and CPUs.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fs, io, mem, ptr};

use super::{Lane, Outcome, require};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exit(i32),
    Signal(c_int),
}

#[track_caller]
pub fn check(result: c_int) -> c_int {
    assert!(result >= 0, "{}", io::Error::last_os_error());
    result
}

/// Starts `work` in a child, which exits with 0, or with 101 if it panics.
pub fn fork(work: impl FnOnce()) -> libc::pid_t {
    // SAFETY: the child leaves through `_exit`, and glibc keeps `malloc` usable in it.
    unsafe {
        let child = check(libc::fork());
        if child == 0 {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            set_limit(libc::RLIMIT_CORE as _, 0);
            libc::_exit(if catch_unwind(AssertUnwindSafe(work)).is_ok() { 0 } else { 101 });
        }
        child
    }
}

pub fn wait_status(child: libc::pid_t) -> c_int {
    let mut status = 0;
    // SAFETY: writes only `status`.
    while unsafe { libc::waitpid(child, &mut status, 0) } < 0 {
        assert_eq!(io::Error::last_os_error().kind(), io::ErrorKind::Interrupted);
    }
    status
}

pub fn end_of(status: c_int) -> End {
    if libc::WIFSIGNALED(status) {
        End::Signal(libc::WTERMSIG(status))
    } else {
        End::Exit(libc::WEXITSTATUS(status))
    }
}

pub fn wait(child: libc::pid_t) -> End {
    end_of(wait_status(child))
}

pub fn in_child(work: impl FnOnce()) -> End {
    wait(fork(work))
}

pub type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// Installs `handler`, or the default action, and gives the address of the handler before it.
pub fn on_signal(signal: c_int, handler: Option<Handler>) -> usize {
    // SAFETY: zeros are a valid action, and the tests' handlers do only what a handler may.
    unsafe {
        let (mut action, mut old): (libc::sigaction, libc::sigaction) = mem::zeroed();
        action.sa_sigaction = handler.map_or(libc::SIG_DFL, |handler| handler as usize);
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        check(libc::sigaction(signal, &action, &mut old));
        old.sa_sigaction
    }
}

pub fn is_blocked(signal: c_int) -> bool {
    // SAFETY: zeros are an empty set, which the calls stay within.
    unsafe {
        let mut mask = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
        libc::sigismember(&mask, signal) == 1
    }
}

/// Sends this thread `SIGALRM` every `micros`, until it is dropped.
pub struct Alarms(libc::timer_t);

impl Alarms {
    pub fn every(micros: i64) -> Self {
        // SAFETY: zeros are valid for both structures, and the calls use only what they are given.
        unsafe {
            let (mut event, mut timer): (libc::sigevent, libc::timer_t) = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = libc::SIGALRM;
            event.sigev_notify_thread_id = libc::gettid();
            check(libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer));
            let period = libc::timespec { tv_sec: 0, tv_nsec: micros * 1000 };
            let times = libc::itimerspec { it_interval: period, it_value: period };
            check(libc::timer_settime(timer, 0, &times, ptr::null_mut()));
            Self(timer)
        }
    }
}

impl Drop for Alarms {
    fn drop(&mut self) {
        // SAFETY: the timer is ours.
        unsafe { libc::timer_delete(self.0) };
    }
}

pub fn is_root() -> bool {
    // SAFETY: takes no pointer.
    unsafe { libc::geteuid() == 0 }
}

/// Goes on as a user of its own, whose mapping allowance no other test shares.
pub fn drop_privileges() {
    if is_root() {
        let user = 40_000 + std::process::id() % 20_000;
        // SAFETY: the calls take no pointer.
        unsafe {
            check(libc::setgid(user));
            check(libc::setuid(user));
            // Changing user hands /proc/self to root.
            libc::prctl(libc::PR_SET_DUMPABLE, 1);
        }
    }
}

pub fn set_limit(resource: c_int, limit: u64) {
    let limits = libc::rlimit { rlim_cur: limit, rlim_max: limit };
    // SAFETY: reads only `limits`.
    check(unsafe { libc::setrlimit(resource as _, &limits) });
}

/// The CPUs that this thread may move to, wherever it has moved so far.
pub fn allowed_cpus() -> Vec<usize> {
    static AT_START: std::sync::OnceLock<Vec<usize>> = std::sync::OnceLock::new();
    if Lane::current().is_guest() {
        let online = fs::read_to_string("/sys/devices/system/cpu/online").unwrap();
        return online
            .trim()
            .parse::<pmcount::event::CpuList>()
            .unwrap()
            .iter()
            .map(|cpu| cpu as usize)
            .collect();
    }
    AT_START.get_or_init(affinity).clone()
}

fn affinity() -> Vec<usize> {
    // SAFETY: zeros are an empty set, which the calls stay within.
    unsafe {
        let mut set = mem::zeroed();
        check(libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut set));
        (0..libc::CPU_SETSIZE as usize).filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect()
    }
}

/// Moves this thread to `cpu`, unless that is offline.
pub fn move_to(cpu: usize) -> bool {
    // SAFETY: as in `affinity`.
    unsafe {
        let mut set = mem::zeroed();
        libc::CPU_SET(cpu, &mut set);
        libc::sched_setaffinity(0, size_of::<libc::cpu_set_t>(), &set) == 0
    }
}

/// The open descriptors of perf events, and their mappings.
pub fn perf_resources() -> (usize, usize) {
    let links = fs::read_dir("/proc/self/fd")
        .unwrap()
        .filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    let descriptors = links.filter(|link| link.to_string_lossy().contains("perf_event")).count();
    (descriptors, fs::read_to_string("/proc/self/maps").unwrap().matches("perf_event").count())
}

/// One instruction of a seccomp filter.
pub fn bpf(code: u32, value: u32, if_true: u8, if_false: u8) -> libc::sock_filter {
    libc::sock_filter { code: code as u16, jt: if_true, jf: if_false, k: value }
}

pub const LOAD: u32 = libc::BPF_LD | libc::BPF_W | libc::BPF_ABS;
pub const IF_EQUAL: u32 = libc::BPF_JMP | libc::BPF_JEQ;

pub fn install_filter(filter: &mut [libc::sock_filter]) -> Outcome {
    require(Lane::current() != Lane::User, "qemu-user has no seccomp")?;
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the kernel copies the program.
    unsafe {
        check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
        check(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program));
    }
    Ok(())
}

/// Makes system call `number` fail with `errno`, in this thread and all that it starts.
pub fn deny(number: libc::c_long, errno: c_int) -> Outcome {
    install_filter(&mut [
        bpf(LOAD, 0, 0, 0),
        bpf(IF_EQUAL, number as u32, 0, 1),
        bpf(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | errno as u32, 0, 0),
        bpf(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0),
    ])
}

/// Refuses `perf_event_open` as Docker does. Under qemu-user it is absent already.
pub fn deny_perf() {
    let _ = deny(libc::SYS_perf_event_open, libc::EPERM);
}
