//! What went wrong, and what to do about it.

use std::{fmt, io};

use crate::event::EventError;

/// The result of opening or reading.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal or a failed read. Its text gives the cause and the remedy.
///
/// The errors of a read allocate nothing, so they are safe in a signal handler.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Repr);

/// Two whole words, so that a `Result` of counts stays in registers and is never taken apart.
#[derive(Clone, PartialEq, Eq)]
enum Repr {
    Read(Fault),
    Explained(Box<Explained>),
}

#[derive(Clone, PartialEq, Eq)]
struct Explained {
    kind: ErrorKind,
    errno: Option<i32>,
    text: String,
}

/// The cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The event string is misspelt, or names what this machine does not have.
    BadEvent,
    /// The request contradicts itself, or is past a stated limit.
    BadRequest,
    /// The machine has no hardware counters, as in most virtual machines.
    NoPmu,
    /// The PMU, its driver or its firmware does not offer the event.
    Unsupported,
    /// `kernel.perf_event_paranoid` or a security module forbids it.
    PermissionDenied,
    /// A seccomp filter forbids `perf_event_open`, as in Docker.
    Seccomp,
    /// There is no `perf_event_open`, as under qemu-user or on another system.
    NoPerf,
    /// The source cannot tell user mode from the kernel, and a modifier asked it to.
    CannotFilter,
    /// There are too few free counters.
    DoesNotFit,
    /// The process or the system is out of file descriptors.
    OutOfDescriptors,
    /// The process or CPU to count does not exist.
    NoSuchTarget,
    /// The event lost its counter; see [`Reader::resume`](crate::Reader::resume).
    Displaced,
    /// The reader was opened before a `fork`, and this is the child.
    Forked,
    /// Any other error of the operating system.
    Os,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, text: impl Into<String>) -> Self {
        Self(Repr::Explained(Box::new(Explained { kind, errno: None, text: text.into() })))
    }

    pub(crate) fn caused_by(mut self, cause: &io::Error) -> Self {
        if let Repr::Explained(explained) = &mut self.0 {
            explained.errno = cause.raw_os_error();
        }
        self
    }

    /// The cause, for programs.
    pub fn kind(&self) -> ErrorKind {
        match &self.0 {
            Repr::Explained(explained) => explained.kind,
            Repr::Read(Fault::DISPLACED) => ErrorKind::Displaced,
            Repr::Read(Fault::FORKED) => ErrorKind::Forked,
            Repr::Read(_) => ErrorKind::Os,
        }
    }

    /// The errno behind it, if there was one.
    pub fn raw_os_error(&self) -> Option<i32> {
        match &self.0 {
            Repr::Explained(explained) => explained.errno,
            Repr::Read(Fault(code)) => (*code > 0).then_some(*code as i32),
        }
    }
}

/// An error of a read, in one word: an errno, or one of the constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fault(isize);

impl Fault {
    pub const DISPLACED: Self = Self(-1);
    pub const FORKED: Self = Self(-2);

    pub fn os(errno: i32) -> Self {
        Self(errno as isize)
    }

    pub fn last_os_error() -> Self {
        io::Error::last_os_error().into()
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::os(error.raw_os_error().unwrap_or(0))
    }
}

impl From<Fault> for Error {
    #[inline(always)]
    fn from(fault: Fault) -> Self {
        Self(Repr::Read(fault))
    }
}

impl From<EventError> for Error {
    fn from(error: EventError) -> Self {
        Self::new(ErrorKind::BadEvent, error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Explained(explained) => f.write_str(&explained.text),
            Repr::Read(Fault::DISPLACED) => f.write_str(
                "the event lost its counter, probably to a CPU-wide event, so its count has a gap; \
                 call `resume` to count on",
            ),
            Repr::Read(Fault::FORKED) => f.write_str(
                "the reader belongs to the parent of this process; open a new one after `fork`",
            ),
            Repr::Read(Fault(errno)) => {
                write!(
                    f,
                    "the event could not be read: {}",
                    io::Error::from_raw_os_error(*errno as i32)
                )
            }
        }
    }
}

/// The text too, since this is what `unwrap` and an error from `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}
