//! Each thing that pmcount does, beside the fastest other way to do it.
//!
//! The list is driven twice: by criterion in `read.rs`, and by the program `instructions`, which
//! takes the best of interleaved batches. In a lane, where an instruction takes exactly one
//! nanosecond, that program's times are instruction counts.

mod cases;
mod peers;
mod recording;

use std::hint::black_box;

use pmcount::{Clock, Reader};

pub use cases::comparisons;
pub use peers::Bare;

/// Does its work as many times as it is told, and gives the nanoseconds that took.
pub type Runner = Box<dyn FnMut(u64) -> u64>;

/// One way to do a comparison's job.
pub struct Contender {
    /// Those of pmcount start with `pmcount`.
    pub name: &'static str,
    /// Opens what it needs, or gives `None` where it cannot run. Only one is open at a time,
    /// because the K230 has one counter for each event.
    pub open: Box<dyn Fn() -> Option<Runner>>,
}

/// One job, and the ways to do it.
pub struct Comparison {
    /// What is done.
    pub name: String,
    /// pmcount's come first.
    pub contenders: Vec<Contender>,
}

/// The loop around all work, which gets its state by reference as a user's function would.
#[inline(never)]
pub fn repeat<S, T>(state: &S, work: &impl Fn(&S) -> T, times: u64) {
    let mut left = times;
    while left != 0 {
        black_box(work(state));
        left -= 1;
    }
}

/// Times [`repeat`].
pub fn runner<S: 'static, T>(state: S, work: impl Fn(&S) -> T + 'static) -> Runner {
    let clock = Clock::new().expect("there is always a clock");
    Box::new(move |times| clock.measure(|| repeat(&state, &work, times)).expect("it never fails").1)
}

/// Goes on as an ordinary user, since that is who the figures are for.
pub fn drop_privileges() {
    const NOBODY: u32 = 65534;
    // SAFETY: takes no pointer, and fails harmlessly for any user but root.
    unsafe { libc::seteuid(NOBODY) };
}

/// Undoes [`drop_privileges`], so that results can be saved.
pub fn regain_privileges() {
    // SAFETY: the calls take no pointer.
    unsafe { libc::seteuid(libc::getuid()) };
}
