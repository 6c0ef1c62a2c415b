//! The cause of a refusal, and its remedy.

use std::io;

use super::builder::Builder;
use super::plan::{Software, Want};
use super::settings;
use crate::error::Fault;
use crate::event::{Event, PmuKind};
use crate::sys::{Cause, Place, classify};
use crate::{Error, ErrorKind};

/// Explains the errors of a want's attempts, of which there is at least one.
pub(super) fn explain(builder: &Builder, want: &Want, errors: &[io::Error]) -> Error {
    let last = errors.len() - 1;
    // A later attempt drops the filter, and is then denied whatever was wrong with the first. That
    // is the true cause only where PMUs without a filter are known.
    let lacks_filter = cfg!(target_arch = "riscv64") && classify(&errors[0]) == Cause::Invalid;
    let blamed = if lacks_filter { last } else { 0 };
    let error = &errors[blamed];
    let is_core = want.encoding.kind == PmuKind::Core;
    let (kind, mut why) = match classify(error) {
        Cause::Denied => denied(want, !want.attempts[blamed].request.exclude_kernel),
        Cause::Filtered => (
            ErrorKind::Seccomp,
            "a seccomp filter forbids perf_event_open; in Docker, add `--cap-add PERFMON`".into(),
        ),
        Cause::Absent => (
            ErrorKind::NoPerf,
            "there is no perf_event_open here, as under qemu-user, in some sandboxes and outside \
             Linux; run on a Linux kernel with CONFIG_PERF_EVENTS, such as one in qemu-system"
                .into(),
        ),
        Cause::NoSuchEvent if is_core && !builder.machine.has_core_pmu() => no_pmu(),
        Cause::NoSuchEvent | Cause::Invalid => (
            ErrorKind::Unsupported,
            format!(
                "the PMU `{}` does not support this event: {error}; choose another from `pmcount list`",
                want.encoding.pmu
            ),
        ),
        Cause::NoSuchTarget => (
            ErrorKind::NoSuchTarget,
            match want.place {
                Place::Cpu(cpu) => {
                    format!("CPU {cpu} is offline, or lacks the PMU `{}`", want.encoding.pmu)
                }
                Place::Thread(id) => format!("thread {id} has ended"),
                Place::OwnThread => format!("the PMU `{}` is not available", want.encoding.pmu),
            },
        ),
        Cause::OutOfDescriptors => (
            ErrorKind::OutOfDescriptors,
            "the limit on open file descriptors is reached, and each event takes one; raise it \
             with `ulimit -n`, or drop other readers"
                .into(),
        ),
        Cause::Busy => {
            (ErrorKind::DoesNotFit, "another user holds the PMU, or all its counters".into())
        }
        Cause::Other => (ErrorKind::Os, error.to_string()),
    };
    let is_forbidden = matches!(kind, ErrorKind::PermissionDenied | ErrorKind::Seccomp);
    if is_forbidden && is_core && !builder.machine.has_core_pmu() {
        why += ". But sysfs shows no hardware PMU here either";
    }
    refused(want.event, kind, &why).caused_by(error)
}

fn refused(event: &Event, kind: ErrorKind, why: &str) -> Error {
    Error::new(kind, format!("cannot count `{}`: {why}", event.name()))
}

fn no_pmu() -> (ErrorKind, String) {
    let why = "this machine has no hardware PMU, as in most virtual machines; enable its virtual \
               PMU, or count `task-clock` and the other software events";
    (ErrorKind::NoPmu, why.into())
}

fn denied(want: &Want, includes_kernel: bool) -> (ErrorKind, String) {
    let (needed, what) = match want.place {
        Place::Cpu(_) => (0, "counting a whole CPU"),
        _ if !includes_kernel => (2, "counting"),
        _ if want.attempts[0].request.exclude_kernel => {
            (1, "this PMU cannot leave the kernel out, and counting the kernel")
        }
        _ if Software::of(want.event).is_some() && want.event.modifiers.scope.is_none() => {
            (1, "it happens in the kernel, and counting the kernel")
        }
        _ => (1, "counting the kernel"),
    };
    let why = match settings::paranoid() {
        Some(level) if level <= needed => format!(
            "kernel.perf_event_paranoid is {level}, so a security module, the target's owner or a \
             term of the event is the cause; run with CAP_PERFMON"
        ),
        level => format!(
            "{what} needs kernel.perf_event_paranoid at {needed} or less, and it is {}; run \
             `sysctl kernel.perf_event_paranoid={needed}` as root",
            level.map_or("unknown".into(), |level| level.to_string()),
        ),
    };
    (ErrorKind::PermissionDenied, why)
}

/// Explains why a group that opened does not count.
pub(super) fn not_running(builder: &Builder, wants: &[&Want], fault: Fault) -> Error {
    if fault != Fault::DISPLACED {
        return fault.into();
    }
    let names: Vec<_> = wants.iter().map(|want| format!("`{}`", want.event.name())).collect();
    let is_full = format!(
        "the PMU `{}` has too few free counters; count fewer events, stop other users such as \
         perf or the NMI watchdog, or ask for multiplexing",
        wants[0].encoding.pmu,
    );
    // RISC-V firmware answers for an event that it does not admit as it does for a full PMU.
    let is_not_admitted = if settings::is_legacy_riscv() {
        "with kernel.perf_user_access at 2, only one event can have `cycle` or `instret`, and some \
         firmware gives out neither; set it to 1"
    } else if builder.machine.is_c908() {
        "the firmware does not admit the event; list its code in `riscv,raw-event-to-mhpmcounters` \
         of the device tree's `riscv,pmu` node (the K230 Linux SDK lists 0x01 to 0x2a, and all \
         codes from its kernel patch 0037 on)"
    } else {
        "the firmware does not admit the event; list it in the device tree's `riscv,pmu` node"
    };
    let names = names.join(", ");
    let text = if cfg!(target_arch = "riscv64") {
        format!("cannot count {names}: either {is_not_admitted}. Or {is_full}")
    } else {
        format!("cannot count {names}: {is_full}")
    };
    Error::new(ErrorKind::DoesNotFit, text)
}

pub(super) fn cannot_filter(event: &Event) -> Error {
    let why = "its source here cannot tell user mode from the kernel; leave the modifier out to count both";
    refused(event, ErrorKind::CannotFilter, why)
}

pub(super) fn miscounted_in_legacy_mode(event: &Event) -> Error {
    let why = "with kernel.perf_user_access at 2, the vendor's kernel counts cycles or instructions \
               in its place; run `sysctl kernel.perf_user_access=1` as root";
    refused(event, ErrorKind::Unsupported, why)
}

/// Why a mapped hardware event's page names no counter.
pub(super) fn why_no_counter() -> &'static str {
    match settings::user_access() {
        _ if cfg!(target_arch = "x86_64") => {
            "the page names no counter; if rdpmc is off, run `echo 1 | tee /sys/bus/event_source/devices/cpu*/rdpmc` as root"
        }
        None if cfg!(target_arch = "riscv64") => {
            "direct reads of this event need Linux 6.6 or later"
        }
        None => "direct reads need Linux 5.17 or later",
        Some(1) => "the counter cannot be read directly at present",
        Some(_) => {
            "for direct reads, run `sysctl kernel.perf_user_access=1` as root and open it again"
        }
    }
}
