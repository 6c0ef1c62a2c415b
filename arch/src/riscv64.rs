//! `rdcycle`, `rdtime`, `rdinstret`, `hpmcounter3` to `hpmcounter31`, and `fence`.
//!
//! All but `time` count for the **whole hart**, whatever runs on it. Each raises an
//! illegal-instruction exception unless `mcounteren` and `scounteren` allow it, as they do on
//! RT-Smart and for `cycle` and `instret` on Linux before 6.6.

use core::arch::{asm, naked_asm};

use crate::SPOILT;

pub(crate) use rdtime as timer;

pub(crate) const HAS_TIMER: bool = true;
pub(crate) const TICKET_REGISTER: usize = 14;

#[inline(always)]
fn counter<const N: u32>() -> u64 {
    let value;
    // SAFETY: writes only `value`; a refusal is a trap, not undefined behaviour.
    unsafe { asm!("csrr {}, {}", out(reg) value, const 0xc00 + N, options(nomem, nostack)) };
    value
}

/// The cycles of the whole hart. Under qemu-user this is the host's timer instead.
#[inline(always)]
pub fn rdcycle() -> u64 {
    counter::<0>()
}

/// The timer, whose rate is the device tree's `timebase-frequency`.
#[inline(always)]
pub fn rdtime() -> u64 {
    counter::<1>()
}

/// The instructions of the whole hart. Under qemu-user this is the host's timer instead.
#[inline(always)]
pub fn rdinstret() -> u64 {
    counter::<2>()
}

/// `hpmcounter<N>`, for N from 3 to 31. Machine mode chooses its event.
#[inline(always)]
pub fn hpmcounter<const N: u32>() -> u64 {
    const { assert!(3 <= N && N <= 31, "the counters are numbered 3 to 31") };
    counter::<N>()
}

/// Orders memory accesses and CSR reads, which count as device input.
#[inline(always)]
pub fn fence() {
    // SAFETY: changes no state.
    unsafe { asm!("fence", options(nostack)) };
}

pub(crate) fn timer_hz() -> Option<u64> {
    None
}

pub(crate) fn timer_is_steady() -> bool {
    true
}

const STUB_BYTES: usize = 16;
/// Five widths of 32 counters, and the stub of no register.
const STUBS: usize = 5 * 32 + 1;

/// The CSR's number is part of the instruction, so each counter and width has a stub. A stub
/// leaves the value in `a5` and may spoil the ticket in `a4`.
#[unsafe(naked)]
unsafe extern "C" fn stubs() {
    naked_asm!(
        ".option push",
        ".option norvc",
        "li a4, {spoilt}; ret; nop; nop",
        ".irp shift, 0, 8, 16, 24, 32",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        r"csrr a5, 0xc00 + \n",
        r".if \shift",
        r"slli a5, a5, \shift; srai a5, a5, \shift; ret",
        ".else",
        "ret; nop; nop",
        ".endif",
        ".endr",
        ".endr",
        ".option pop",
        spoilt = const SPOILT,
    )
}

#[inline]
pub(crate) fn no_register() -> u64 {
    stubs as *const () as u64
}

#[inline]
pub(crate) fn register(number: u32, width: u32, _may_vanish: bool) -> Option<u64> {
    let set = [64, 56, 48, 40, 32].iter().position(|&known| known == width)?;
    let stub = 1 + set * 32 + number as usize;
    (number < 32).then(|| no_register() + (stub * STUB_BYTES) as u64)
}

#[inline(always)]
pub(crate) unsafe fn read_register(
    stub: u64,
    base: u64,
    lock: *const i32,
    ticket: &mut isize,
    just_checked: bool,
) -> Option<u64> {
    // Linux revokes a counter whenever it stops, so any stale register faults.
    // SAFETY: the caller vouches for `lock`.
    if !just_checked && !unsafe { crate::is_unmoved(lock, *ticket) } {
        return None;
    }
    let value: u64;
    // SAFETY: `stub` is one of `stubs`, which write only the registers that are declared here.
    unsafe {
        asm!("jalr {}", in(reg) stub, inout("a4") *ticket, lateout("a5") value, out("ra") _, options(nostack, preserves_flags));
    }
    Some(base.wrapping_add(value))
}

pub(crate) unsafe fn resume_address(pc: usize, _rcx: u64) -> Option<usize> {
    (pc.wrapping_sub(no_register() as usize) < STUBS * STUB_BYTES).then(|| pc + 4)
}

#[inline(always)]
pub(crate) fn escape(address: *const u8) {
    // SAFETY: emits no instruction.
    unsafe { asm!("/* {0} */", in(reg) address, options(nostack, preserves_flags)) };
}

#[inline(always)]
pub(crate) fn two_instruction_loop(turns: u64) {
    // SAFETY: changes only its own register.
    unsafe {
        asm!("2: addi {0}, {0}, -1", "bnez {0}, 2b", inout(reg) turns => _, options(nomem, nostack))
    };
}
