//! `rdpmc`, `rdtsc` and `lfence`.

use core::arch::asm;
use core::arch::x86_64::{__cpuid, CpuidResult};

pub(crate) use {lfence as fence, rdtsc as timer};

pub(crate) const HAS_TIMER: bool = true;
pub(crate) const TICKET_REGISTER: usize = 6;

/// The time-stamp counter, which ticks at a constant rate and does not count cycles.
#[inline(always)]
pub fn rdtsc() -> u64 {
    let (low, high): (u64, u64);
    // SAFETY: writes only the two named registers.
    unsafe {
        asm!("rdtsc", out("rax") low, out("rdx") high, options(nomem, nostack, preserves_flags))
    };
    high << 32 | low
}

/// General counter `number`, or fixed counter n as `1 << 30 | n`.
///
/// Faults unless the kernel has allowed it and the core has that counter.
#[inline(always)]
pub fn rdpmc(number: u32) -> u64 {
    let (low, high): (u64, u64);
    // SAFETY: writes only the two named registers; a refusal is a trap, not undefined behaviour.
    unsafe {
        asm!("rdpmc", in("ecx") number, out("rax") low, out("rdx") high, options(nomem, nostack, preserves_flags));
    }
    high << 32 | low
}

/// Lets earlier instructions complete before later ones start.
#[inline(always)]
pub fn lfence() {
    // SAFETY: changes no state.
    unsafe { asm!("lfence", options(nostack, preserves_flags)) };
}

/// `leaf`, if the range that it belongs to reaches that far.
#[allow(unused_unsafe, reason = "older compilers declare `__cpuid` unsafe")]
fn cpuid(leaf: u32) -> Option<CpuidResult> {
    // SAFETY: every x86_64 CPU has `cpuid`.
    unsafe { (__cpuid(leaf & 0xf000_0000).eax >= leaf).then(|| __cpuid(leaf)) }
}

pub(crate) fn timer_hz() -> Option<u64> {
    let in_guest = cpuid(1)?.ecx >> 31 == 1;
    if in_guest {
        // A guest's timer may be scaled, so only the hypervisor's own leaf can be believed.
        return Some(u64::from(cpuid(0x4000_0010)?.eax) * 1000);
    }
    let crystal = cpuid(0x15)?;
    (u64::from(crystal.ecx) * u64::from(crystal.ebx)).checked_div(crystal.eax.into())
}

pub(crate) fn timer_is_steady() -> bool {
    cpuid(0x8000_0007).is_some_and(|power| power.edx & 1 << 8 != 0)
}

/// `rdpmc` ignores the upper half of `rcx`. That half carries the shift for the width, and this
/// mark, by which a fault handler tells our instruction from any other `rdpmc`.
const MARK: u64 = 0x70_6d63;

pub(crate) fn no_register() -> u64 {
    0
}

#[inline]
pub(crate) fn register(number: u32, width: u32, _may_vanish: bool) -> Option<u64> {
    (1..=64).contains(&width).then(|| MARK << 40 | u64::from(64 - width) << 32 | u64::from(number))
}

#[inline(always)]
pub(crate) unsafe fn read_register(
    bits: u64,
    base: u64,
    lock: *const i32,
    ticket: &mut isize,
    just_checked: bool,
) -> Option<u64> {
    // SAFETY: the caller vouches for `lock`.
    if bits == 0 || !just_checked && !unsafe { crate::is_unmoved(lock, *ticket) } {
        return None;
    }
    let (low, high): (u64, u64);
    // SAFETY: as in `rdpmc`; a fault handler may write the ticket, which is declared.
    unsafe {
        asm!("rdpmc", in("rcx") bits, inout("rsi") *ticket, out("rax") low, out("rdx") high, options(nostack, preserves_flags));
    }
    let shift = (bits >> 32) as u32;
    let extended = ((high << 32 | low) as i64).wrapping_shl(shift).wrapping_shr(shift);
    Some(base.wrapping_add_signed(extended))
}

pub(crate) unsafe fn resume_address(pc: usize, rcx: u64) -> Option<usize> {
    let code = pc as *const u8;
    // SAFETY: the instruction was fetched, and one that starts with 0x0f has a second byte.
    let is_ours = rcx >> 40 == MARK && unsafe { *code == 0x0f && *code.add(1) == 0x33 };
    is_ours.then_some(pc + 2)
}

#[inline(always)]
pub(crate) fn escape(address: *const u8) {
    // SAFETY: emits no instruction.
    unsafe { asm!("/* {0} */", in(reg) address, options(nostack, preserves_flags)) };
}

#[inline(always)]
pub(crate) fn two_instruction_loop(turns: u64) {
    // SAFETY: changes only its own register and the flags.
    unsafe { asm!("2: dec {0}", "jnz 2b", inout(reg) turns => _, options(nomem, nostack)) };
}
