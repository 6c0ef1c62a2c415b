//! A signal's earlier action, run from a handler as the kernel would have run it.

use std::ffi::{c_int, c_void};
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize};
use std::{mem, ptr};

const SIGNALS: RangeInclusive<c_int> = 1..=64;

pub(super) type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

pub(super) fn default_action() -> libc::sigaction {
    // SAFETY: all zeros is `SIG_DFL` with an empty mask.
    unsafe { mem::zeroed() }
}

pub(super) fn exchange_action(
    signal: c_int,
    new: Option<&libc::sigaction>,
) -> Option<libc::sigaction> {
    let mut old = default_action();
    // SAFETY: the only handlers installed are the guard's, which are async-signal-safe.
    let failed =
        unsafe { libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old) };
    (failed == 0).then_some(old)
}

/// A `sigaction` that a handler can read.
pub(super) struct Action {
    handler: AtomicUsize,
    flags: AtomicI32,
    /// Bit n - 1 for signal n.
    mask: AtomicU64,
}

impl Action {
    pub const fn new() -> Self {
        Self {
            handler: AtomicUsize::new(libc::SIG_DFL),
            flags: AtomicI32::new(0),
            mask: AtomicU64::new(0),
        }
    }

    pub fn set(&self, action: &libc::sigaction) {
        // SAFETY: only reads the set.
        let masked =
            SIGNALS.filter(|&signal| unsafe { libc::sigismember(&action.sa_mask, signal) } == 1);
        self.mask.store(masked.map(bit).sum(), SeqCst);
        self.flags.store(action.sa_flags, SeqCst);
        self.handler.store(action.sa_sigaction, SeqCst);
    }

    /// Does what the kernel would have done with this action.
    ///
    /// # Safety
    /// The arguments must be those of a running handler.
    pub unsafe fn run(
        &self,
        signal: c_int,
        info: *mut libc::siginfo_t,
        context: *mut c_void,
        is_fault: bool,
    ) {
        let flags = self.flags.load(SeqCst);
        let handler = if flags & libc::SA_RESETHAND == 0 {
            self.handler.load(SeqCst)
        } else {
            self.handler.swap(libc::SIG_DFL, SeqCst)
        };
        match handler {
            libc::SIG_IGN if !is_fault => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                // A fault comes again on return, at its true address; a sent signal does not.
                exchange_action(signal, Some(&default_action()));
                if !is_fault {
                    // SAFETY: takes no pointer.
                    unsafe { libc::raise(signal) };
                }
            }
            // SAFETY: the context is the caller's, and the flag says which signature the handler has.
            _ => unsafe {
                self.take_mask(signal, context.cast());
                if flags & libc::SA_SIGINFO != 0 {
                    mem::transmute::<usize, Handler>(handler)(signal, info, context);
                } else {
                    mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal);
                }
            },
        }
    }

    /// Blocks what the kernel would have blocked for this action, and no more.
    ///
    /// # Safety
    /// `context` must be null or a running handler's.
    unsafe fn take_mask(&self, signal: c_int, context: *const libc::ucontext_t) {
        let own = if self.flags.load(SeqCst) & libc::SA_NODEFER == 0 { bit(signal) } else { 0 };
        let added = self.mask.load(SeqCst) | own;
        // SAFETY: the calls use only the two sets.
        unsafe {
            let Some(interrupted) = context.as_ref() else { return };
            let mut mask = interrupted.uc_sigmask;
            for signal in SIGNALS.filter(|&signal| added & bit(signal) != 0) {
                libc::sigaddset(&mut mask, signal);
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
        }
    }
}

fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}
