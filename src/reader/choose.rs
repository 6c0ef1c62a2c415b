//! Opens a reader's events, and picks for each the cheapest way of reading that is right here.

use std::rc::Rc;
use std::sync::atomic::AtomicU64;

use pmcount_arch::Register;

use super::anchor::Anchor;
use super::builder::Builder;
use super::member::{How, Member, Piece};
use super::plan::{self, Software, Want};
use super::{check, settings, share};
use crate::event::{Event, PmuKind, Scope};
use crate::sys::{self, Cache, Page, Request, Source, Timer};
use crate::{Error, ErrorKind, Result};

pub(super) const UNTRUSTED_TIMER: &str = "the CPU's timer cannot be trusted here";
const NO_MAPPING: &str =
    "the mapping limit is reached; raise kernel.perf_event_mlock_kb or `ulimit -l`";
const FAILED_CHECK: &str = "the direct way could not be confirmed against the kernel";

/// A member for each event, and its cache.
pub(super) fn members(builder: &Builder, events: &[Event]) -> Result<(Vec<Member>, Vec<Cache>)> {
    use ErrorKind::{NoPerf, PermissionDenied, Seccomp};
    match open(builder, events, None) {
        Err(denial)
            if matches!(denial.kind(), NoPerf | PermissionDenied | Seccomp)
                && builder.counts_own_thread() =>
        {
            // If that fails too, blame an event that has no other source.
            open(builder, events, Some(denial.kind())).map_err(|error: Error| {
                if error.kind() == ErrorKind::CannotFilter && denial.kind() == PermissionDenied {
                    denial
                } else {
                    error
                }
            })
        }
        result => result,
    }
}

/// With a `denial`, perf is left out for every event that has another source.
fn open(
    builder: &Builder,
    events: &[Event],
    denial: Option<ErrorKind>,
) -> Result<(Vec<Member>, Vec<Cache>)> {
    let mut wants = Vec::new();
    let mut spans = Vec::new();
    for event in events {
        let software = Software::of(event).filter(|&software| software != Software::InKernel);
        // read(2) would give an unprivileged user 0 switches.
        let needs_usage = software == Some(Software::Switches)
            && builder.counts_own_thread()
            && builder.why_not_direct().is_some();
        let start = wants.len();
        if event.encodings().is_empty()
            || needs_usage
            || software.is_some() && denial.is_some() && sys::thread_usage().is_some()
        {
            if !(software == Some(Software::Switches)
                && event.modifiers.scope.is_some_and(|scope| scope.kernel))
            {
                plan::check_scope(event, Scope::ALL)?;
            }
        } else {
            wants.extend(plan::wants(builder, event)?);
        }
        spans.push(start..wants.len());
    }
    let shares = share::open_all(builder, &wants)?;

    let mut chosen = Vec::new();
    for (event, span) in events.iter().zip(spans) {
        let wants = &wants[span.clone()];
        let pieces: Vec<Piece> = (wants.iter().zip(&shares[span]))
            .filter_map(|(want, share)| {
                Some(Piece {
                    share: share.clone()?,
                    pmu: want.encoding.pmu.clone(),
                    place: want.place,
                    zero: 0,
                })
            })
            .collect();
        if pieces.is_empty() && !wants.is_empty() {
            return Err(Error::new(ErrorKind::NoSuchTarget, "the process has ended"));
        }
        chosen.push(choose(builder, event, wants.first(), pieces, denial));
    }

    // `time` watches another member's page, so that a group sees a switch just before it too.
    let any_page = chosen.iter().find_map(|(_, cache)| cache.pages().first().cloned());
    for ((_, cache), event) in chosen.iter_mut().zip(events) {
        if event.encodings().is_empty() {
            *cache = Cache::new(cache.source(), any_page.iter().cloned().collect());
        }
    }
    Ok(chosen.into_iter().unzip())
}

fn choose(
    builder: &Builder,
    event: &Event,
    want: Option<&Want>,
    mut pieces: Vec<Piece>,
    denial: Option<ErrorKind>,
) -> (Member, Cache) {
    let direct = match (builder.why_not_direct(), want) {
        _ if event.encodings().is_empty() => time(builder),
        (_, None) if denial.is_some() => Err(match denial {
            Some(ErrorKind::Seccomp) => {
                "a seccomp filter forbids perf_event_open; in Docker, add `--cap-add PERFMON`"
            }
            Some(ErrorKind::NoPerf) => "there is no perf_event_open here",
            _ => "perf_event_open is denied; lower kernel.perf_event_paranoid",
        }),
        (Some(why), _) => Err(why),
        (None, Some(want)) if want.mapped => direct(builder, want, &pieces),
        (None, Some(want))
            if want.encoding.kind == PmuKind::Core && settings::is_legacy_riscv() =>
        {
            Err(super::refusal::why_no_counter())
        }
        (None, _) => Err("this event has no direct way"),
    };
    let (how, cache, hint) = match direct {
        Ok((how, cache)) => (how, cache, None),
        Err(why) => {
            let software = Software::of(event);
            if software == Some(Software::Switches) && builder.counts_own_thread() {
                // Its event was only a ring, and counts nothing.
                pieces.clear();
            }
            let how = match software {
                _ if !pieces.is_empty() => How::Syscall,
                Some(Software::Clock) => How::ThreadClock,
                Some(Software::Faults { major: false, .. }) => {
                    How::Usage(|usage| usage.minor_faults)
                }
                Some(Software::Faults { minor: false, .. }) => {
                    How::Usage(|usage| usage.major_faults)
                }
                Some(Software::Faults { .. }) => {
                    How::Usage(|usage| usage.minor_faults + usage.major_faults)
                }
                Some(Software::Switches) => How::Usage(|usage| usage.switches),
                Some(Software::InKernel) | None => How::OsClock,
            };
            (how, Cache::new(Source::Register, [].into()), Some(why.to_owned()))
        }
    };
    let scope = pieces
        .iter()
        .map(|piece| piece.share.scope())
        .max_by_key(|scope| scope.kernel)
        .unwrap_or(Scope::ALL);
    (Member { how, pieces, zero: 0, scope, hint }, cache)
}

type Direct = Result<(How, Cache), &'static str>;

fn time(builder: &Builder) -> Direct {
    if builder.force_syscall {
        return Err("as the builder asked");
    }
    let (timer, _) = Timer::get().ok_or(UNTRUSTED_TIMER)?;
    Ok((How::Steady, Cache::new(Source::Timer(timer), [].into())))
}

fn direct(builder: &Builder, want: &Want, pieces: &[Piece]) -> Direct {
    let pages: Option<Box<[Rc<Page>]>> =
        pieces.iter().map(|piece| piece.share.page().cloned()).collect();
    let pages = pages.ok_or(NO_MAPPING)?;
    let request = pieces[0].share.request();
    let checked = |source, register| {
        check::follows(request, source, register).then_some(source).ok_or(FAILED_CHECK)
    };

    if let Some(records) = request.records {
        return Ok((
            How::Steady,
            Cache::new(checked(Source::Ring(records), Register::none())?, pages),
        ));
    }
    if want.encoding.kind == PmuKind::Software {
        let (timer, _) = Timer::get().ok_or(UNTRUSTED_TIMER)?;
        let source = checked(Source::Timer(timer), Register::none())?;
        return Ok((How::Anchored(Anchor::new(Register::none())), Cache::new(source, pages)));
    }
    if !builder.fault_handler {
        return Err("the fault handler was declined");
    }
    sys::guard_faults()?;
    let how = match bare_register(request, pieces) {
        Some(register) => {
            checked(Source::Register, register).map(|_| How::Anchored(Anchor::new(register)))?
        }
        None => How::Page { faulted: AtomicU64::new(u64::MAX) },
    };
    Ok((how, Cache::new(Source::Register, pages)))
}

/// `cycle` or `instret`, on a RISC-V kernel from before the page named counters. They count every
/// mode, so they stand in only for an event that does.
fn bare_register(request: Request, pieces: &[Piece]) -> Option<Register> {
    let [piece] = pieces else { return None };
    let number = match (request.type_id, request.config[0]) {
        (Request::HARDWARE, 0) => 0,
        (Request::HARDWARE, 1) => 2,
        _ => return None,
    };
    let applies = cfg!(target_arch = "riscv64")
        && piece.share.scope() == Scope::ALL
        && piece.share.page()?.snapshot().is_none_or(|snapshot| snapshot.counter.is_none())
        && settings::user_access().is_none();
    applies.then(|| Register::new(number, 64, false)).flatten()
}
