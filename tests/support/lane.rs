//! Where the tests run, and the settings that they may change there.

use std::fs;

use pmcount::{Counter, ErrorKind, Way};

use super::{Outcome, Skip, require};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Host,
    Riscv64,
    K230,
    K230Old,
    Aarch64,
    Hybrid,
    User,
}

impl Lane {
    pub fn current() -> Self {
        match std::env::var("PMCOUNT_LANE").as_deref() {
            Err(_) | Ok("host") => Self::Host,
            Ok("riscv64") => Self::Riscv64,
            Ok("k230") => Self::K230,
            Ok("k230-old") => Self::K230Old,
            Ok("aarch64") => Self::Aarch64,
            Ok("hybrid") => Self::Hybrid,
            Ok("user") => Self::User,
            Ok(other) => panic!("unknown lane {other}"),
        }
    }

    /// A throwaway kernel, in which instructions are counted exactly and one takes a nanosecond.
    pub fn is_guest(self) -> bool {
        !matches!(self, Self::Host | Self::User)
    }

    /// The current lane, if it is one of `lanes`.
    pub fn among(lanes: &[Self]) -> Result<Self, Skip> {
        require(lanes.contains(&Self::current()), &format!("runs in the lanes {lanes:?}"))?;
        Ok(Self::current())
    }

    /// The way that cycles and instructions must be read here. A host may use any.
    pub fn hardware_way(self) -> Option<Way> {
        match self {
            Self::K230Old => Some(Way::Anchored),
            Self::Host | Self::User => None,
            _ => Some(Way::Page),
        }
    }
}

/// Skips where hardware events are refused, which no guest may do.
pub fn require_pmu() -> Outcome {
    use ErrorKind::{NoPerf, NoPmu, PermissionDenied, Seccomp};
    if Lane::current().is_guest() {
        return Ok(());
    }
    match Counter::open("instructions") {
        Err(error) if matches!(error.kind(), NoPmu | NoPerf | Seccomp | PermissionDenied) => {
            Err(Skip(format!("no hardware counters here ({:?})", error.kind())))
        }
        other => other.map(drop).map_err(|error| panic!("{error}")),
    }
}

/// Asks the kernel itself, so that a wrong fallback in pmcount cannot hide.
pub fn has_perf() -> bool {
    // A dummy software event that leaves the kernel out, in the first version of the structure.
    let attributes: [u64; 8] = [1 | 64 << 32, 9, 0, 0, 0, 1 << 5, 0, 0];
    // SAFETY: the kernel reads the 64 bytes, and the descriptor is closed at once.
    unsafe {
        let fd = libc::syscall(libc::SYS_perf_event_open, &attributes, 0, -1, -1, 0);
        fd >= 0 && libc::close(fd as i32) == 0
    }
}

pub fn require_perf() -> Outcome {
    require(Lane::current().is_guest() || has_perf(), "perf_event_open is denied or absent")
}

pub const USER_ACCESS: &str = "/proc/sys/kernel/perf_user_access";
pub const PARANOID: &str = "/proc/sys/kernel/perf_event_paranoid";
pub const SECOND_CPU: &str = "/sys/devices/system/cpu/cpu1/online";

/// Brings the second hart of `riscv64` online for this test. It is off otherwise, because each time
/// one hart waits for the other, QEMU spins for a second.
pub fn use_both_harts() {
    if Lane::current() == Lane::Riscv64 {
        set(SECOND_CPU, 1);
    }
}

/// Writes a kernel setting, which only a guest allows.
pub fn set(path: &str, value: impl ToString) {
    assert!(Lane::current().is_guest(), "settings change only in a guest");
    fs::write(path, value.to_string()).unwrap();
}

/// Puts a guest's settings back when it is dropped.
pub struct Sysctls(Vec<(&'static str, String)>);

impl Sysctls {
    pub fn save() -> Self {
        let paths =
            [USER_ACCESS, PARANOID, SECOND_CPU].into_iter().filter(|_| Lane::current().is_guest());
        Self(paths.filter_map(|path| Some((path, fs::read_to_string(path).ok()?))).collect())
    }
}

impl Drop for Sysctls {
    fn drop(&mut self) {
        self.0.iter().for_each(|(path, value)| set(path, value));
    }
}
