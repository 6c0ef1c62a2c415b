//! Whether a measurement was interrupted.

use super::{Access, Counter, Reader};
use crate::Result;

/// Tells whether this thread was switched out during some work, with no system call.
///
/// ```
/// use pmcount::{Clock, Reader, SwitchWatch};
///
/// let (clock, switches) = (Clock::new()?, SwitchWatch::open()?);
/// let pause = std::time::Duration::from_millis(1);
/// let (timed, interrupted) = switches.watch(|| clock.measure(|| std::thread::sleep(pause)))?;
/// assert!(timed.is_ok() && interrupted);
/// # Ok::<(), pmcount::Error>(())
/// ```
#[derive(Debug)]
pub struct SwitchWatch(Counter);

impl SwitchWatch {
    /// Starts watching. Where perf is denied, it asks `getrusage`.
    pub fn open() -> Result<Self> {
        Counter::open("context-switches").map(Self)
    }

    /// Runs `work`, and gives its result and whether a context switch fell into it.
    #[inline(always)]
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> Result<(T, bool)> {
        // The kernel counts a switch between two instructions, so no fence is needed.
        let before = self.0.read()?;
        let output = work();
        Ok((output, self.0.read()? != before))
    }

    /// How it learns of switches.
    pub fn access(&self) -> Access {
        self.0.access()
    }
}

/// The bare ring of this thread's context switches: one load, where a counter's read is dozens of
/// instructions.
#[cfg(feature = "record")]
#[derive(Debug)]
pub(crate) struct SwitchRing {
    page: std::rc::Rc<crate::sys::Page>,
    _event: super::Group<1>,
}

#[cfg(feature = "record")]
impl SwitchRing {
    /// `None` where only a system call can tell of a switch.
    pub fn open() -> Option<Self> {
        let event = super::Group::open(["context-switches"]).ok()?;
        let member = event.set.members.first().filter(|member| member.is_steady())?;
        Some(Self { page: member.pieces.first()?.share.page()?.clone(), _event: event })
    }

    /// Changes at each switch. In the child of a `fork` it stays 0.
    #[inline(always)]
    pub fn mark(&self) -> u64 {
        self.page.data_head()
    }
}
