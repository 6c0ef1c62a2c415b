//! From an event to what the kernel is asked for: where, with which filter, and in whose company.

use super::builder::{Builder, Target};
use super::{refusal, settings};
use crate::event::{Encoding, Event, PmuKind, Scope};
use crate::sys::{Place, Records, Request};
use crate::{Error, ErrorKind, Result};

/// Bit 1 of `config1` asks an Arm PMU for user access.
const ARM_USER_ACCESS: u64 = 1 << 1;

/// The software events that need treatment of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Software {
    Clock,
    Faults {
        minor: bool,
        major: bool,
    },
    Switches,
    /// Happens only in the kernel, so a user-mode count would stay 0.
    InKernel,
}

impl Software {
    pub fn of(event: &Event) -> Option<Self> {
        let [encoding] = event.encodings() else { return None };
        Self::of_encoding(encoding)
    }

    fn of_encoding(encoding: &Encoding) -> Option<Self> {
        match (encoding.kind, encoding.config[0]) {
            // Only read(2) keeps a level whole.
            _ if encoding.snapshot => None,
            (PmuKind::Software, 0 | 1) => Some(Self::Clock),
            (PmuKind::Software, 2) => Some(Self::Faults { minor: true, major: true }),
            (PmuKind::Software, 3) => Some(Self::Switches),
            (PmuKind::Software, 4 | 11) => Some(Self::InKernel),
            (PmuKind::Software, 5) => Some(Self::Faults { minor: true, major: false }),
            (PmuKind::Software, 6) => Some(Self::Faults { minor: false, major: true }),
            _ => None,
        }
    }
}

/// One `perf_event_open`, and what it would count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Attempt {
    pub request: Request,
    pub scope: Scope,
}

/// One kernel event that a reader needs.
#[derive(Clone, Debug)]
pub(super) struct Want<'a> {
    pub event: &'a Event,
    pub encoding: &'a Encoding,
    pub place: Place,
    /// To try in order. Two wants with the same attempts can be served by one event.
    pub attempts: Vec<Attempt>,
    /// Readers of one thread share what is mapped or holds a counter.
    pub shared: bool,
    pub mapped: bool,
}

impl Want<'_> {
    /// A software event with a direct way stands alone, so that no hardware event can stop it.
    pub fn stands_alone(&self) -> bool {
        self.mapped && self.encoding.kind == PmuKind::Software
    }
}

/// Refuses a modifier that a count of `scope` would not honour.
pub(super) fn check_scope(event: &Event, scope: Scope) -> Result<()> {
    match event.modifiers.scope {
        Some(asked) if (asked.user, asked.kernel) != (scope.user, scope.kernel) => {
            Err(refusal::cannot_filter(event))
        }
        _ => Ok(()),
    }
}

/// Everything to open for `event`: each of its encodings in each place.
pub(super) fn wants<'a>(builder: &Builder, event: &'a Event) -> Result<Vec<Want<'a>>> {
    let mut wants = Vec::new();
    for encoding in event.encodings() {
        let want = want(builder, event, encoding)?;
        wants.extend(
            places(builder, encoding)?.into_iter().map(|place| Want { place, ..want.clone() }),
        );
    }
    if wants.is_empty() {
        let text = format!("`{}` cannot be counted on any of those CPUs", event.name());
        return Err(Error::new(ErrorKind::NoSuchTarget, text));
    }
    Ok(wants)
}

pub(super) fn want<'a>(
    builder: &Builder,
    event: &'a Event,
    encoding: &'a Encoding,
) -> Result<Want<'a>> {
    let software = Software::of_encoding(encoding);
    let own = builder.counts_own_thread() && !builder.multiplex;
    let is_core = encoding.kind == PmuKind::Core;
    let mut request = Request {
        type_id: encoding.type_id,
        config: encoding.config,
        breakpoint_type: encoding.bp_type,
        exclude_host: event.modifiers.exclude_host,
        exclude_guest: event.modifiers.exclude_guest,
        exclude_idle: event.modifiers.exclude_idle,
        inherit: builder.inherit
            && encoding.kind != PmuKind::Uncore
            && !matches!(builder.target, Target::Cpus(_)),
        ..Request::default()
    };

    // A hardware event is mapped even for a reader that will not use the page: the next reader
    // shares it, and mapping an event that already runs spoils its `offset`.
    let mut mapped = own && is_core && !encoding.page_misleads && pmcount_arch::HAS_TIMER;
    if is_core && settings::is_legacy_riscv() {
        let is_generic = request.type_id == Request::HARDWARE;
        if !is_generic && request.config[0] <= 1 && builder.machine.is_c908() {
            return Err(refusal::miscounted_in_legacy_mode(event));
        }
        mapped &= is_generic && request.config[0] <= 1;
    }
    if mapped && cfg!(target_arch = "aarch64") {
        request.config[1] |= ARM_USER_ACCESS;
    }
    if builder.why_not_direct().is_none() {
        match software {
            Some(Software::Clock) => mapped = true,
            Some(Software::Faults { .. }) => {
                (mapped, request.records) = (true, Some(Records::Samples))
            }
            Some(Software::Switches) => {
                (mapped, request.records) = (true, Some(Records::Switches));
                request.config = Request::dummy().config;
            }
            Some(Software::InKernel) | None => {}
        }
    }

    let asked = event.modifiers.scope.unwrap_or(builder.scope);
    // Pairs of the filter to ask for, and what is then counted.
    let unfiltered = (Scope::ALL, Scope::ALL);
    // `exclude_kernel` has no effect here, but lets an unprivileged user in.
    let ignored = (Scope::USER, Scope::ALL);
    let filters = match (software, encoding.kind) {
        (Some(Software::Clock), _) => vec![ignored],
        (Some(Software::Switches), _) if mapped => vec![ignored],
        (Some(Software::Switches | Software::InKernel), _) | (_, PmuKind::Uncore) => {
            vec![unfiltered]
        }
        _ if encoding.ignores_scope => vec![ignored, unfiltered],
        // Most tracepoints fire in the kernel, where a user-mode count would miss them all.
        (_, PmuKind::Other) if event.modifiers.scope.is_none() && encoding.bp_type == 0 => {
            vec![unfiltered]
        }
        _ if asked == Scope::ALL => vec![unfiltered],
        _ => vec![(asked, asked), unfiltered],
    };
    // An event that happens only in the kernel is all there under `:k`.
    let only_in_kernel = matches!(software, Some(Software::Switches | Software::InKernel));
    if !(only_in_kernel && asked.kernel) {
        check_scope(event, filters[0].1)?;
    }

    let mut requests = vec![request];
    if let Some((type_id, code)) = encoding.raw_equivalent {
        let [_, config1, config2, config3] = request.config;
        requests.push(Request { type_id, config: [code, config1, config2, config3], ..request });
    }
    // Apple's PMUs cannot count in guests, and refuse an event that would.
    if is_core && cfg!(target_arch = "aarch64") && !request.exclude_host {
        requests.push(Request { exclude_guest: true, ..request });
    }
    let attempts = filters.into_iter().flat_map(|(filter, scope)| {
        requests.iter().map(move |&request| {
            let request = Request {
                exclude_user: !filter.user,
                exclude_kernel: !filter.kernel,
                exclude_hypervisor: !filter.hypervisor,
                ..request
            };
            Attempt { request, scope }
        })
    });
    let shared = mapped || own && is_core;
    Ok(Want {
        event,
        encoding,
        place: Place::OwnThread,
        attempts: attempts.collect(),
        shared,
        mapped,
    })
}

fn places(builder: &Builder, encoding: &Encoding) -> Result<Vec<Place>> {
    let no_target = |text: String| Error::new(ErrorKind::NoSuchTarget, text);
    let mut cpus: Vec<u32> = match (&builder.target, &encoding.cpus) {
        // Any other CPU would be redirected to one of these, and count the same again.
        (target, Some(own)) if encoding.kind == PmuKind::Uncore => match target {
            Target::Cpus(Some(asked)) => own.iter().filter(|&cpu| asked.contains(cpu)).collect(),
            _ => own.iter().collect(),
        },
        (Target::OwnThread, _) => return Ok(vec![Place::OwnThread]),
        (&Target::Process(id), _) => {
            let threads = settings::threads_of(id)
                .ok_or_else(|| no_target(format!("there is no process {id}")))?;
            return Ok(threads.into_iter().map(Place::Thread).collect());
        }
        (Target::Cpus(asked), own) => {
            let online = settings::online_cpus();
            if let (Some(asked), Some(online)) = (asked, &online)
                && let Some(cpu) = asked.iter().find(|&cpu| !online.contains(cpu))
            {
                return Err(no_target(format!("CPU {cpu} is not online; {online} are")));
            }
            let asked = asked.clone().or(online);
            let asked =
                asked.ok_or_else(|| no_target("the online CPUs are unknown; mount /sys".into()))?;
            asked.iter().filter(|&cpu| own.as_ref().is_none_or(|own| own.contains(cpu))).collect()
        }
    };
    if encoding.per_package {
        let mut seen = std::collections::HashSet::new();
        cpus.retain(|&cpu| settings::package_of(cpu).is_none_or(|package| seen.insert(package)));
    }
    Ok(cpus.into_iter().map(Place::Cpu).collect())
}
