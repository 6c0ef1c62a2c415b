//! The fault handler takes pmcount's faults and no others.

use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pmcount::{Builder, Counter, Reader, Way};

use crate::add_tests;
use crate::support::lane::require_pmu;
use crate::support::process::{self, End, Handler};
use crate::support::{Outcome, Skip, Suite, require};

const SIGNAL: c_int = if cfg!(target_arch = "x86_64") { libc::SIGSEGV } else { libc::SIGILL };

pub fn add(suite: &mut Suite) {
    add_tests!(
        suite,
        another_fault_still_kills,
        a_sent_signal_still_kills,
        another_fault_reaches_the_programs_handler,
        a_later_handler_may_chain_or_not,
        a_stack_overflow_is_still_reported,
        a_blocked_signal_or_a_declined_handler_gives_read_2,
    );
}

/// Real counters, or else on x86_64 the fake kernel's.
fn provide_counters() -> Outcome {
    // Asked in a child, so that this process has no handler of pmcount's yet.
    let end = process::in_child(|| require_pmu().unwrap_or_else(|_| std::process::exit(2)));
    #[cfg(target_arch = "x86_64")]
    if end != End::Exit(0) {
        return crate::support::fake_kernel::start();
    }
    require(end == End::Exit(0), "no hardware counters here")
}

fn handler_address() -> usize {
    // SAFETY: zeros are a valid action, and the call only fills it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGNAL, std::ptr::null(), &mut action);
        action.sa_sigaction
    }
}

fn open_guarded() -> Counter {
    let before = handler_address();
    let counter = Counter::open("cycles").unwrap();
    assert_ne!(handler_address(), before, "the guard is installed");
    counter
}

/// A counter instruction that is not pmcount's, of a counter that does not exist.
fn fault() {
    #[cfg(target_arch = "x86_64")]
    pmcount_arch::x86_64::rdpmc(0x0fff_ffff);
    #[cfg(target_arch = "riscv64")]
    pmcount_arch::riscv64::hpmcounter::<31>();
    #[cfg(target_arch = "aarch64")]
    pmcount_arch::aarch64::pmevcntr::<30>();
}

extern "C" fn exit_with_42(_: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
    let has_own_mask = process::is_blocked(SIGNAL) && !process::is_blocked(libc::SIGUSR1);
    // SAFETY: ends the process.
    unsafe { libc::_exit(if has_own_mask { 42 } else { 1 }) }
}

/// How a child ends that runs `before`, opens a guarded counter, and runs `after`.
fn end_of(before: impl FnOnce(), after: impl FnOnce()) -> Result<End, Skip> {
    provide_counters()?;
    Ok(process::in_child(|| {
        before();
        let _counter = open_guarded();
        after();
    }))
}

fn another_fault_still_kills() -> Outcome {
    assert_eq!(end_of(|| (), fault)?, End::Signal(SIGNAL));
    Ok(())
}

fn a_sent_signal_still_kills() -> Outcome {
    // SAFETY: takes no pointer.
    let send = || _ = unsafe { libc::raise(SIGNAL) };
    assert_eq!(end_of(|| _ = process::on_signal(SIGNAL, None), send)?, End::Signal(SIGNAL));
    Ok(())
}

fn another_fault_reaches_the_programs_handler() -> Outcome {
    assert_eq!(
        end_of(|| _ = process::on_signal(SIGNAL, Some(exit_with_42)), fault)?,
        End::Exit(42)
    );
    Ok(())
}

fn a_later_handler_may_chain_or_not() -> Outcome {
    static BENEATH: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn chain(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
        // SAFETY: it is the guard, which has this signature.
        unsafe {
            std::mem::transmute::<usize, Handler>(BENEATH.load(Relaxed))(signal, info, context)
        }
    }
    // Through the new guard, the chaining handler and the old guard, to the first handler.
    let end = end_of(
        || _ = process::on_signal(SIGNAL, Some(exit_with_42)),
        || {
            BENEATH.store(process::on_signal(SIGNAL, Some(chain)), Relaxed);
            let _again = open_guarded();
            fault();
        },
    );
    assert_eq!(end?, End::Exit(42));
    Ok(())
}

fn a_stack_overflow_is_still_reported() -> Outcome {
    #[allow(unconditional_recursion, reason = "it must overflow")]
    fn recurse(depth: u64) -> u64 {
        black_box(recurse(black_box([depth; 64])[0] + 1)) + 1
    }
    let (mut reader, writer) = std::io::pipe().unwrap();
    // SAFETY: both descriptors are open.
    let redirect = || _ = unsafe { libc::dup2(writer.as_raw_fd(), 2) };
    let end = end_of(redirect, || _ = std::thread::spawn(|| recurse(0)).join())?;
    drop(writer);
    let mut message = String::new();
    reader.read_to_string(&mut message).unwrap();
    assert!(
        end == End::Signal(libc::SIGABRT) && message.contains("overflowed its stack"),
        "{end:?} {message}"
    );
    Ok(())
}

fn a_blocked_signal_or_a_declined_handler_gives_read_2() -> Outcome {
    provide_counters()?;
    let before = handler_address();
    let declined = Builder::new().without_fault_handler().counter("cycles").unwrap();
    // SAFETY: the calls use only the set.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&mut set, SIGNAL);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
    let blocked = Counter::open("cycles").unwrap();
    for (counter, why) in [(declined, "declined"), (blocked, "blocked")] {
        let access = counter.access();
        assert!(
            access.events()[0].way == Way::Syscall && access.to_string().contains(why),
            "{access}"
        );
        assert!(counter.measure(|| ()).is_ok());
    }
    assert_eq!(handler_address(), before);
    Ok(())
}
