//! A counter that is chosen at run time, and whose read can fail without ending the program.

use crate::cpu;

/// What a failed read leaves in its ticket. It is odd, so it equals no settled sequence count.
pub const SPOILT: isize = 1;

/// The general register that holds the ticket while a counter is read, numbered as the
/// instruction set numbers it: `rsi`, `a4` or `x15`.
pub const TICKET_REGISTER: usize = cpu::TICKET_REGISTER;

/// Whether `*lock` equals `ticket`. The code around it is laid out for `true`.
///
/// # Safety
/// `lock` must be readable.
#[inline(always)]
pub unsafe fn is_unmoved(lock: *const i32, ticket: isize) -> bool {
    #[cold]
    #[inline]
    fn rarely() {}

    // SAFETY: passed on from the caller.
    let lock = unsafe { lock.read_volatile() };
    // The same test in the width that needs no extension: RISC-V compares only whole registers.
    let has_moved =
        if cfg!(target_arch = "riscv64") { lock as isize != ticket } else { lock != ticket as i32 };
    if has_moved {
        rarely();
        return false;
    }
    true
}

/// A counter register and its width, prepared so that reading it takes no decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(u64);

impl Register {
    /// The register that is not there: its read runs no counter instruction and fails.
    #[inline]
    pub fn none() -> Self {
        Self(cpu::no_register())
    }

    /// Counter `number`, as `rdpmc`, the CSRs from `cycle` on, or `PMEVCNTR<n>` (31 for
    /// `PMCCNTR`) number them. `None` if this CPU has no such counter or width.
    ///
    /// `may_vanish` says that the thread can move to a core that lacks the counter.
    #[inline]
    pub fn new(number: u32, width: u32, may_vanish: bool) -> Option<Self> {
        cpu::register(number, width, may_vanish).map(Self)
    }

    /// The register as one word, to keep in an atomic.
    #[inline(always)]
    pub fn to_bits(self) -> u64 {
        self.0
    }

    /// The reverse of [`to_bits`](Self::to_bits).
    ///
    /// # Safety
    /// `bits` must have come from `to_bits` in this process: it can be an address to call.
    #[inline(always)]
    pub unsafe fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// Gives `base` plus the counter, sign-extended from its width.
    ///
    /// The sum is good only if it is `Some` and `*lock` still equals `*ticket` afterwards.
    /// Where a stale register can fault, the two are also compared beforehand, unless the caller
    /// has `just_checked` a lock that moves with this one. A handler can make a faulting read
    /// fail: see [`resume_address`](Self::resume_address).
    ///
    /// # Safety
    /// `lock` must be readable.
    #[inline(always)]
    pub unsafe fn read(
        self,
        base: u64,
        lock: *const i32,
        ticket: &mut isize,
        just_checked: bool,
    ) -> Option<u64> {
        // SAFETY: the bits came from this CPU's `register` or `no_register`, and the caller
        // vouches for `lock`.
        unsafe { cpu::read_register(self.0, base, lock, ticket, just_checked) }
    }

    /// If the fault at `pc` is the counter instruction of [`read`](Self::read), the address at
    /// which to go on, after putting [`SPOILT`] into [`TICKET_REGISTER`]. `rcx` is that register
    /// on x86_64, and unused elsewhere.
    ///
    /// # Safety
    /// The arguments must describe an instruction that was fetched and then faulted.
    pub unsafe fn resume_address(pc: usize, rcx: u64) -> Option<usize> {
        // SAFETY: passed on from the caller.
        unsafe { cpu::resume_address(pc, rcx) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_register_fails_its_read() {
        let (lock, mut ticket) = (2, 2);
        // SAFETY: `lock` is a local.
        let is_good = unsafe {
            Register::none().read(0, &lock, &mut ticket, false).is_some()
                && is_unmoved(&lock, ticket)
        };
        assert!(!is_good);
    }

    #[test]
    fn a_stale_register_is_not_touched_where_it_could_fault() {
        // No counter is open to this program, so touching one would end it.
        let Some(register) = Register::new(3, 64, true) else {
            return assert_eq!(crate::timer(), 0);
        };
        let (lock, mut ticket) = (4, 2);
        // SAFETY: `lock` is a local.
        let sum = unsafe { register.read(0, &lock, &mut ticket, false) };
        assert!(sum.is_none() || ticket == SPOILT);
    }

    #[test]
    fn impossible_widths_and_foreign_faults_are_refused() {
        assert_eq!((Register::new(0, 0, false), Register::new(0, 65, false)), (None, None));
        let elsewhere = Register::to_bits as *const () as usize;
        // SAFETY: the address is that of readable code.
        assert_eq!(unsafe { Register::resume_address(elsewhere, 0) }, None);
    }
}
