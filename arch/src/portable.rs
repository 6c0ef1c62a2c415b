//! Any other CPU: no register is known.

use core::hint::black_box;
use core::sync::atomic::{Ordering, compiler_fence};

pub(crate) const HAS_TIMER: bool = false;
pub(crate) const TICKET_REGISTER: usize = 0;

#[inline(always)]
pub(crate) fn timer() -> u64 {
    0
}

pub(crate) fn timer_hz() -> Option<u64> {
    None
}

pub(crate) fn timer_is_steady() -> bool {
    false
}

#[inline(always)]
pub(crate) fn fence() {
    compiler_fence(Ordering::SeqCst);
}

pub(crate) fn no_register() -> u64 {
    0
}

pub(crate) fn register(_number: u32, _width: u32, _may_vanish: bool) -> Option<u64> {
    None
}

#[inline(always)]
pub(crate) unsafe fn read_register(
    _bits: u64,
    _base: u64,
    _lock: *const i32,
    _ticket: &mut isize,
    _just_checked: bool,
) -> Option<u64> {
    None
}

pub(crate) unsafe fn resume_address(_pc: usize, _rcx: u64) -> Option<usize> {
    None
}

#[inline(always)]
pub(crate) fn escape(address: *const u8) {
    black_box(address);
}

#[inline(always)]
pub(crate) fn two_instruction_loop(turns: u64) {
    for turn in 0..turns {
        black_box(turn);
    }
}
