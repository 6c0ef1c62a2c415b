//! The PMU's counters, the virtual timer, and `isb`.
//!
//! The PMU registers count for the **whole core**, and are undefined instructions unless
//! `PMUSERENR_EL0` allows them.

use core::arch::{asm, naked_asm};
use core::sync::atomic::AtomicU64;

use crate::SPOILT;

pub(crate) use {cntvct as timer, isb as fence};

pub(crate) const HAS_TIMER: bool = true;
pub(crate) const TICKET_REGISTER: usize = 15;

macro_rules! mrs {
    ($name:literal $(, $number:expr)?) => {{
        let value: u64;
        // SAFETY: writes only `value`; a refusal is a trap, not undefined behaviour.
        unsafe {
            asm!(concat!("mrs {}, ", $name), out(reg) value, $(const $number,)? options(nomem, nostack, preserves_flags));
        }
        value
    }};
}

/// The virtual timer, in ticks.
#[inline(always)]
pub fn cntvct() -> u64 {
    mrs!("cntvct_el0")
}

/// The timer's rate in hertz, as the firmware wrote it.
#[inline(always)]
pub fn cntfrq() -> u64 {
    mrs!("cntfrq_el0")
}

/// The cycle counter.
#[inline(always)]
pub fn pmccntr() -> u64 {
    mrs!("pmccntr_el0")
}

/// Event counter `N`, from 0 to 30.
#[inline(always)]
pub fn pmevcntr<const N: u32>() -> u64 {
    const { assert!(N <= 30, "the event counters are numbered 0 to 30") };
    mrs!("pmevcntr{}_el0", N)
}

/// Lets earlier instructions complete before later ones start.
#[inline(always)]
pub fn isb() {
    // SAFETY: changes no state.
    unsafe { asm!("isb", options(nostack, preserves_flags)) };
}

pub(crate) fn timer_hz() -> Option<u64> {
    Some(cntfrq())
}

pub(crate) fn timer_is_steady() -> bool {
    true
}

const FAILURE_BYTES: usize = 8;
const STUB_BYTES: usize = 24;
const COMPARISON_BYTES: usize = 12;

/// The register's name is part of the instruction, so each counter and width has a stub. A stub
/// adds the counter to `x13`, and may spoil the ticket in `x15`. It is entered at its start to
/// compare the ticket with the lock at `x14` first, or else just after that comparison.
#[unsafe(naked)]
unsafe extern "C" fn stubs() {
    naked_asm!(
        "2: mov x15, {spoilt}",
        "ret",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        ".irp width, 64, 32",
        "ldr w16, [x14]",
        "cmp w16, w15",
        "b.ne 2b",
        r".if \n == 31",
        "mrs x16, pmccntr_el0",
        ".else",
        r"mrs x16, pmevcntr\n\()_el0",
        ".endif",
        r".if \width == 64",
        "add x13, x13, x16",
        ".else",
        "add x13, x13, w16, sxtw",
        ".endif",
        "ret",
        ".endr",
        ".endr",
        spoilt = const SPOILT,
    )
}

#[inline]
pub(crate) fn no_register() -> u64 {
    stubs as *const () as u64
}

#[inline]
pub(crate) fn register(number: u32, width: u32, may_vanish: bool) -> Option<u64> {
    let set = [64, 32].iter().position(|&known| known == width)?;
    let entry = if may_vanish { 0 } else { COMPARISON_BYTES };
    let offset = FAILURE_BYTES + (number as usize * 2 + set) * STUB_BYTES + entry;
    (number < 32).then(|| no_register() + offset as u64)
}

#[inline(always)]
pub(crate) unsafe fn read_register(
    stub: u64,
    base: u64,
    lock: *const i32,
    ticket: &mut isize,
    _just_checked: bool,
) -> Option<u64> {
    let sum;
    // SAFETY: `stub` is one of `stubs`, which read `lock` and write only what is declared here.
    unsafe {
        asm!("blr {}", in(reg) stub, inout("x13") base => sum, in("x14") lock, inout("x15") *ticket, lateout("x16") _, out("lr") _, options(nostack));
    }
    Some(sum)
}

pub(crate) unsafe fn resume_address(pc: usize, _rcx: u64) -> Option<usize> {
    (pc.wrapping_sub(no_register() as usize) < FAILURE_BYTES + 64 * STUB_BYTES).then(|| pc + 4)
}

#[inline(always)]
pub(crate) fn load_pair(pair: &[AtomicU64; 2]) -> [u64; 2] {
    let (first, second);
    // SAFETY: `ldp` of aligned words is two single-copy atomic loads.
    unsafe {
        asm!("ldp {}, {}, [{}]", lateout(reg) first, lateout(reg) second, in(reg) pair, options(readonly, nostack, preserves_flags));
    }
    [first, second]
}

#[inline(always)]
pub(crate) fn escape(address: *const u8) {
    // SAFETY: emits no instruction.
    unsafe { asm!("/* {0} */", in(reg) address, options(nostack, preserves_flags)) };
}

#[inline(always)]
pub(crate) fn two_instruction_loop(turns: u64) {
    // SAFETY: changes only its own register and the flags.
    unsafe {
        asm!("2: subs {0}, {0}, 1", "b.ne 2b", inout(reg) turns => _, options(nomem, nostack))
    };
}
