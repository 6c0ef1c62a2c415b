//! The counter, timer and fence instructions of x86_64, RISC-V and aarch64, with no need
//! for an operating system.
//!
//! ```
//! if pmcount_arch::HAS_TIMER {
//!     pmcount_arch::fence();
//!     let start = pmcount_arch::timer();
//!     std::thread::sleep(std::time::Duration::from_millis(1));
//!     pmcount_arch::fence();
//!     assert!(pmcount_arch::timer() > start);
//! }
//! ```
//!
//! The crate's root has what all CPUs share. The module `x86_64`, `riscv64` or `aarch64`,
//! whichever the target is, has each instruction by its own name.
//!
//! # What a bare register counts
//!
//! A register belongs to the CPU, not to a thread: it takes in every program, the kernel and
//! the firmware on that hart or core. It may stand still, an emulator may answer with the
//! host's ticks, and reading it faults unless a higher privilege level has allowed it. That
//! suits bare metal and RT-Smart. On Linux, the crate `pmcount` deals with all of it.
#![no_std]

cfg_if::cfg_if! {
    if #[cfg(all(target_arch = "x86_64", target_pointer_width = "64"))] {
        pub mod x86_64;
        use x86_64 as cpu;
    } else if #[cfg(target_arch = "riscv64")] {
        pub mod riscv64;
        use riscv64 as cpu;
    } else if #[cfg(all(target_arch = "aarch64", target_pointer_width = "64"))] {
        pub mod aarch64;
        use aarch64 as cpu;
    } else {
        mod portable;
        use portable as cpu;
    }
}

mod register;

pub use register::{Register, SPOILT, TICKET_REGISTER, is_unmoved};

/// Whether [`timer`] reads a register. On other CPUs it gives 0.
pub const HAS_TIMER: bool = cpu::HAS_TIMER;

/// The constant-rate timer, in ticks: `rdtsc`, `rdtime` or `cntvct_el0`. Ticks are not cycles.
#[inline(always)]
pub fn timer() -> u64 {
    cpu::timer()
}

/// The timer's rate in hertz, if the CPU states it.
pub fn timer_hz() -> Option<u64> {
    cpu::timer_hz().filter(|&hz| hz != 0)
}

/// Whether the CPU promises that the timer keeps its rate through every power state.
pub fn timer_is_steady() -> bool {
    cpu::timer_is_steady()
}

/// Keeps a counter or timer read on its own side of the code around it: `lfence`, `fence` or
/// `isb`. The compiler moves no memory access across it either.
#[inline(always)]
pub fn fence() {
    cpu::fence();
}

/// Makes the compiler finish `value` here, and assume that any later [`fence`] reads it. Unlike
/// [`core::hint::black_box`], it does not pass the address through the stack.
#[inline(always)]
pub fn escape<T>(value: *const T) {
    if size_of::<T>() != 0 {
        cpu::escape(value.cast());
    }
}

/// Two relaxed loads, first to last, or one instruction for both where the CPU has it.
#[cfg(target_has_atomic = "64")]
#[inline(always)]
pub fn load_pair(pair: &[core::sync::atomic::AtomicU64; 2]) -> [u64; 2] {
    cfg_if::cfg_if! {
        if #[cfg(all(target_arch = "aarch64", target_pointer_width = "64"))] {
            cpu::load_pair(pair)
        } else {
            use core::sync::atomic::{Ordering, compiler_fence};
            let first = pair[0].load(Ordering::Relaxed);
            compiler_fence(Ordering::Acquire);
            [first, pair[1].load(Ordering::Relaxed)]
        }
    }
}

/// Makes a loop of `turns` turns, which must not be 0, retire exactly two instructions in each:
/// a known answer for a counter. On other CPUs the length of a turn is unknown.
#[inline(always)]
pub fn two_instruction_loop(turns: u64) {
    cpu::two_instruction_loop(turns);
}
