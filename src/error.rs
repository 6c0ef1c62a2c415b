//! What went wrong, and what to do about it.

use std::{fmt, io};

use crate::event::EventError;

/// The result of opening or reading.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal or a failed read. Its text gives the cause and the remedy.
///
/// The errors of a read allocate nothing, so they are safe in a signal handler.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    errno: i32,
    #[allow(clippy::box_collection, reason = "keeps `Result<u64>` to two words")]
    text: Option<Box<String>>,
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
        Self { kind, errno: 0, text: Some(Box::new(text.into())) }
    }

    pub(crate) fn caused_by(self, cause: &io::Error) -> Self {
        Self { errno: cause.raw_os_error().unwrap_or(0), ..self }
    }

    /// The cause, for programs.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The errno behind it, if there was one.
    pub fn raw_os_error(&self) -> Option<i32> {
        (self.errno != 0).then_some(self.errno)
    }
}

/// An error of a read, small enough to return in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Displaced,
    Forked,
    Os(i32),
}

impl Fault {
    pub fn last_os_error() -> Self {
        Self::Os(io::Error::last_os_error().raw_os_error().unwrap_or(0))
    }
}

impl From<Fault> for Error {
    #[inline]
    fn from(fault: Fault) -> Self {
        let (kind, errno) = match fault {
            Fault::Displaced => (ErrorKind::Displaced, 0),
            Fault::Forked => (ErrorKind::Forked, 0),
            Fault::Os(errno) => (ErrorKind::Os, errno),
        };
        Self { kind, errno, text: None }
    }
}

impl From<EventError> for Error {
    fn from(error: EventError) -> Self {
        Self::new(ErrorKind::BadEvent, error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.text, self.kind) {
            (Some(text), _) => f.write_str(text),
            (None, ErrorKind::Displaced) => f.write_str(
                "the event lost its counter, probably to a CPU-wide event, so its count has a gap; \
                 call `resume` to count on",
            ),
            (None, ErrorKind::Forked) => f.write_str(
                "the reader belongs to the parent of this process; open a new one after `fork`",
            ),
            (None, _) => {
                write!(
                    f,
                    "the event could not be read: {}",
                    io::Error::from_raw_os_error(self.errno)
                )
            }
        }
    }
}

/// The text too, since this is what `unwrap` and an error from `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

impl std::error::Error for Error {}
