//! The handler that turns a refused counter instruction into a failed read.
//!
//! The kernel can take a counter away between any two instructions, and on RISC-V and Arm without
//! moving `lock`. Every other signal goes on to the action that was there before.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use pmcount_arch::{Register, SPOILT, TICKET_REGISTER};

use super::action::{Action, Handler, default_action, exchange_action};

const SIGNAL: c_int = if cfg!(target_arch = "x86_64") { libc::SIGSEGV } else { libc::SIGILL };

/// If the program installs a handler over ours, the next `open` goes on top again. It takes a new
/// layer to do so: the program's may chain to the old one, which must not lead back to it.
const HANDLERS: [Handler; 8] = [
    handle::<0>,
    handle::<1>,
    handle::<2>,
    handle::<3>,
    handle::<4>,
    handle::<5>,
    handle::<6>,
    handle::<7>,
];
static BENEATH: [Action; HANDLERS.len()] = [const { Action::new() }; HANDLERS.len()];
static LAYERS_TAKEN: AtomicUsize = AtomicUsize::new(0);
static INSTALLED: AtomicBool = AtomicBool::new(false);

/// Makes sure that this thread survives a counter's fault, or says why it would not.
pub(crate) fn guard_faults() -> Result<(), &'static str> {
    if is_blocked() {
        return Err(if SIGNAL == libc::SIGILL {
            "SIGILL was blocked when the reader was opened; unblock it for direct reads"
        } else {
            "SIGSEGV was blocked when the reader was opened; unblock it for direct reads"
        });
    }
    let current =
        exchange_action(SIGNAL, None).ok_or("the fault handler could not be installed")?;
    if HANDLERS.iter().any(|&ours| ours as usize == current.sa_sigaction) {
        return Ok(());
    }
    let layer = LAYERS_TAKEN.fetch_add(1, SeqCst);
    let Some(&handler) = HANDLERS.get(layer) else {
        // Such a tug of war is between libraries that chain, like two versions of this one.
        let is_handler = ![libc::SIG_DFL, libc::SIG_IGN].contains(&current.sa_sigaction);
        return (is_handler && INSTALLED.load(SeqCst))
            .then_some(())
            .ok_or("the program keeps removing the fault handler");
    };
    BENEATH[layer].set(&current);
    let mut ours = default_action();
    ours.sa_sigaction = handler as usize;
    // The alternate stack is for Rust's report of a stack overflow.
    ours.sa_flags = current.sa_flags & libc::SA_RESTART | libc::SA_SIGINFO | libc::SA_ONSTACK;
    // Another signal's handler, run on top of ours, might read and fault while ours is blocked.
    // SAFETY: only fills the set.
    unsafe { libc::sigfillset(&mut ours.sa_mask) };
    let replaced =
        exchange_action(SIGNAL, Some(&ours)).ok_or("the fault handler could not be installed")?;
    BENEATH[layer].set(&replaced);
    INSTALLED.store(true, SeqCst);
    Ok(())
}

fn is_blocked() -> bool {
    let mut mask = MaybeUninit::zeroed();
    // SAFETY: the first call only fills `mask`, and the second only reads it.
    unsafe {
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), mask.as_mut_ptr()) != 0
            || libc::sigismember(mask.as_ptr(), SIGNAL) == 1
    }
}

extern "C" fn handle<const LAYER: usize>(
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) {
    // SAFETY: the kernel, or a handler that chains, passes the information and context of this
    // signal, or null if it has none.
    unsafe {
        let is_fault = info.as_ref().is_none_or(|info| info.si_code > 0);
        let is_ours = is_fault
            && !context.is_null()
            && info.as_ref().is_some_and(|info| fail_read(info, context.cast()));
        if !is_ours {
            BENEATH[LAYER].run(signal, info, context, is_fault);
        }
    }
}

/// Steps over the instruction and spoils its ticket, if it is one of ours.
///
/// # Safety
/// The arguments must describe a fault of this thread.
unsafe fn fail_read(info: &libc::siginfo_t, context: *mut libc::ucontext_t) -> bool {
    // SAFETY: the context is ours to change until the handler returns.
    let machine = unsafe { &mut (*context).uc_mcontext };
    cfg_if::cfg_if! {
        if #[cfg(target_arch = "x86_64")] {
            const { assert!(TICKET_REGISTER == 6, "6 is rsi") };
            let indices = [libc::REG_RIP, libc::REG_RSI, libc::REG_RCX].map(|name| name as usize);
            let Ok([pc, ticket, rcx]) = machine.gregs.get_disjoint_mut(indices) else { return false };
            let rcx = *rcx as u64;
            // Any other code is a bad address, possibly that of the instruction itself.
            let was_fetched = info.si_code == libc::SI_KERNEL;
        } else if #[cfg(target_arch = "riscv64")] {
            let Ok([pc, ticket]) = machine.__gregs.get_disjoint_mut([0, TICKET_REGISTER]) else { return false };
            let (rcx, was_fetched) = (0, info.si_signo == SIGNAL);
        } else if #[cfg(target_arch = "aarch64")] {
            let (pc, ticket) = (&mut machine.pc, &mut machine.regs[TICKET_REGISTER]);
            let (rcx, was_fetched) = (0, info.si_signo == SIGNAL);
        } else {
            let _ = (info, machine, TICKET_REGISTER);
            let (pc, ticket, rcx, was_fetched) = (&mut 0usize, &mut 0usize, 0, false);
        }
    }
    // SAFETY: asked only about an instruction that was fetched and then faulted.
    let Some(next) =
        was_fetched.then(|| unsafe { Register::resume_address(*pc as usize, rcx) }).flatten()
    else {
        return false;
    };
    (*pc, *ticket) = (next as _, SPOILT as _);
    true
}
