//! How a reader reads, for people and for programs.

use std::fmt;

use crate::event::Scope;

/// How each event of a reader is read, from [`Reader::access`](crate::Reader::access).
///
/// It prints as one line for each event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    pub(crate) events: Vec<EventAccess>,
}

impl Access {
    /// Whether a read makes no system call. An anchor still makes one after a context switch.
    pub fn is_direct(&self) -> bool {
        self.events.iter().all(|event| event.way.is_direct())
    }

    /// One entry for each event, in the reader's order.
    pub fn events(&self) -> &[EventAccess] {
        &self.events
    }
}

/// How one event is read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EventAccess {
    /// The event's name.
    pub name: String,
    /// Where its count comes from.
    pub way: Way,
    /// The privilege levels that the count takes in. It has the kernel where the source cannot
    /// leave it out.
    pub scope: Scope,
    /// Why no faster way is in use, and what would allow one.
    pub hint: Option<String>,
}

/// Where a count comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Way {
    /// The counter register that the event's mapped page names.
    Page,
    /// A free-running register, tied to the kernel's count again after each context switch.
    Anchored,
    /// The number of records that the kernel has written into the event's ring.
    Ring,
    /// The CPU's timer.
    Timer,
    /// read(2).
    Syscall,
    /// The thread's CPU clock, or `getrusage`.
    NoPerf,
    /// The operating system's monotonic clock.
    OsClock,
}

impl Way {
    /// Whether it needs no system call.
    pub fn is_direct(self) -> bool {
        matches!(self, Self::Page | Self::Anchored | Self::Ring | Self::Timer)
    }
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Page => "page",
            Self::Anchored => "anchored",
            Self::Ring => "ring",
            Self::Timer => "timer",
            Self::Syscall => "read(2)",
            Self::NoPerf => "no perf",
            Self::OsClock => "OS clock",
        })
    }
}

impl fmt::Display for EventAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.way)?;
        if !matches!(self.way, Way::Timer | Way::OsClock) {
            f.write_str(match (self.scope.user, self.scope.kernel) {
                (true, true) => ", includes the kernel",
                (true, false) => ", user mode",
                (false, true) => ", kernel only",
                (false, false) => ", hypervisor only",
            })?;
        }
        self.hint.iter().try_for_each(|hint| write!(f, " ({hint})"))
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, event) in self.events.iter().enumerate() {
            write!(f, "{}{event}", if index == 0 { "" } else { "\n" })?;
        }
        Ok(())
    }
}
