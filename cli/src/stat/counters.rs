//! Opening as much of a request as the machine allows, and reading it around one run.

use std::process::ExitStatus;

use anyhow::{Result, ensure};
use pmcount::event::{Event, Machine, Scope};
use pmcount::metric::{Memory, TopDown, Traffic};
use pmcount::{Builder, Error, ErrorKind, Estimate, MAX_EVENTS, Multiplexed, Reader};

use super::Options;
use super::child::Ended;
use super::report::{Absence, Count, Row, Run};
use crate::output;

const DEFAULT_EVENTS: [&str; 8] = [
    "task-clock",
    "context-switches",
    "cpu-migrations",
    "page-faults",
    "cycles",
    "instructions",
    "branches",
    "branch-misses",
];

const MIB: f64 = (1 << 20) as f64;

/// The groups of events that `options` ask for.
pub fn requested(machine: &Machine, options: &Options) -> Result<Vec<Vec<Event>>> {
    if options.events.is_empty() && !options.topdown && !options.memory {
        // Some cores have no safe code for a generic name, and nobody asked for it.
        let events = DEFAULT_EVENTS.iter().filter_map(|name| machine.resolve(name).ok());
        return Ok(events.map(|event| vec![event]).collect());
    }
    let mut groups = Vec::new();
    for list in
        options.events.iter().filter(|list| list.contains(|c: char| c != ',' && !c.is_whitespace()))
    {
        groups.extend(machine.resolve_list(list)?);
    }
    ensure!(options.events.is_empty() || !groups.is_empty(), "-e names no event");
    ensure!(
        groups.iter().all(|group| group.len() <= MAX_EVENTS),
        "a group takes at most {MAX_EVENTS} events"
    );
    Ok(groups)
}

pub struct Counters<'a> {
    readers: Vec<Multiplexed>,
    events: Vec<(&'a Event, Source)>,
    top_down: Option<TopDown>,
    memory: Option<Memory>,
}

enum Source {
    Reader {
        reader: usize,
        member: usize,
        scope: Scope,
    },
    /// For where perf is denied.
    Usage(fn(&Ended) -> u64),
    Elapsed,
    Refused(Error),
}

impl<'a> Counters<'a> {
    pub fn open(machine: &Machine, options: &Options, groups: &'a [Vec<Event>]) -> Result<Self> {
        let builder = Builder::new().machine(machine.clone());
        let builder =
            if options.all_cpus { builder.all_cpus() } else { builder.inherit().start_on_exec() };
        let top_down =
            options.topdown.then(|| with_kernel_if_permitted(&builder, TopDown::open_with));
        let mut counters = Self {
            readers: Vec::new(),
            events: Vec::new(),
            top_down: top_down.transpose()?,
            memory: options.memory.then(|| Memory::open_with(&builder)).transpose()?,
        };
        groups.iter().for_each(|group| counters.add(&builder, group));
        for (_, source) in &counters.events {
            let Source::Refused(error) = source else { continue };
            if error.kind() == ErrorKind::OutOfDescriptors || options.all_cpus && is_denial(error) {
                return Err(error.clone().into());
            }
        }
        if !options.all_cpus {
            counters.fall_back_on_usage();
        }
        Ok(counters)
    }

    /// A member that cannot be counted leaves the rest of its group counting.
    fn add(&mut self, builder: &Builder, group: &'a [Event]) {
        let open = |events: Vec<Event>| {
            with_kernel_if_permitted(builder, |builder| {
                builder.multiplexed_of(vec![events.clone()])
            })
        };
        let mut exceptions: Vec<_> = group
            .iter()
            .map(|event| event.encodings().is_empty().then_some(Source::Elapsed))
            .collect();
        let open_the_rest = |exceptions: &[Option<Source>]| {
            let rest = group.iter().zip(exceptions).filter(|(_, exception)| exception.is_none());
            open(rest.map(|(event, _)| event.clone()).collect())
        };
        let mut opened = open_the_rest(&exceptions);
        if opened.is_err() && group.len() > 1 {
            for (event, exception) in group.iter().zip(&mut exceptions) {
                if let Err(error) = open(vec![event.clone()]) {
                    *exception = Some(Source::Refused(error));
                }
            }
            opened = open_the_rest(&exceptions);
        }

        let access = opened.as_ref().map(Reader::access);
        let (reader, mut member) = (self.readers.len(), 0);
        for (event, exception) in group.iter().zip(exceptions) {
            let source = exception.unwrap_or_else(|| match &access {
                Ok(access) => {
                    Source::Reader { reader, member, scope: access.events()[member].scope }
                }
                Err(error) => Source::Refused((*error).clone()),
            });
            member += usize::from(matches!(source, Source::Reader { .. }));
            self.events.push((event, source));
        }
        self.readers.extend(opened);
    }

    fn fall_back_on_usage(&mut self) {
        for (event, source) in &mut self.events {
            if matches!(source, Source::Refused(error) if is_denial(error))
                && let Some(field) = usage_field(event)
            {
                *source = Source::Usage(field);
            }
        }
    }

    /// Closes the counters afterwards, so that the next run finds them free.
    pub fn measure(self, command: impl FnOnce() -> Result<Ended>) -> Result<(ExitStatus, Run)> {
        let starts = self.readers.iter().map(Reader::start).collect::<Result<Vec<_>, _>>()?;
        let top_down = self.top_down.as_ref().map(|it| it.start().map(|start| (it, start)));
        let memory = self.memory.as_ref().map(|it| it.start().map(|start| (it, start)));
        let (top_down, memory) = (top_down.transpose()?, memory.transpose()?);
        let ended = command()?;
        let traffic = memory.map(|(memory, start)| memory.stop(&start)).transpose()?;
        let core_types = top_down.map(|(top_down, start)| top_down.stop(&start)).transpose()?;
        let estimates: Vec<_> =
            self.readers.iter().zip(&starts).map(|(reader, start)| reader.stop(start)).collect();

        let nanos = ended.elapsed.as_nanos() as u64;
        let rows = self.events.iter().map(|(event, source)| {
            let count = match source {
                &Source::Reader { reader, member, scope } => match &estimates[reader] {
                    Ok(estimates) => estimated(event, estimates[member], scope),
                    Err(error) => Err(Absence::NotCounted(output::cause(error))),
                },
                Source::Usage(field) => Ok(Count {
                    is_from_usage: true,
                    ..Count::exact(field(&ended) as f64 * event.scale(), nanos)
                }),
                Source::Elapsed => Ok(Count::exact(nanos as f64, nanos)),
                Source::Refused(error) => Err(absence(error)),
            };
            Row { event: event.name().into(), unit: event.unit().map(String::from), count }
        });
        let run = Run {
            rows: rows.chain(traffic.into_iter().flat_map(memory_rows)).collect(),
            top_down: core_types.zip(self.top_down_scope()),
            times: [ended.elapsed, ended.user, ended.system],
        };
        Ok((ended.status, run))
    }

    fn top_down_scope(&self) -> Option<Scope> {
        Some(self.top_down.as_ref()?.access().events().first()?.scope)
    }
}

fn with_kernel_if_permitted<T>(
    builder: &Builder,
    open: impl Fn(&Builder) -> Result<T, Error>,
) -> Result<T, Error> {
    match open(&builder.clone().include_kernel()) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => open(builder),
        opened => opened,
    }
}

fn is_denial(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Seccomp | ErrorKind::NoPerf)
}

fn absence(error: &Error) -> Absence {
    let cause = output::cause(error);
    match error.kind() {
        ErrorKind::PermissionDenied | ErrorKind::Seccomp => Absence::NotPermitted(cause),
        ErrorKind::DoesNotFit => Absence::NotCounted(cause),
        _ => Absence::NotSupported(cause),
    }
}

/// The field of `rusage` that counts the same. None of them tells user mode from the kernel.
fn usage_field(event: &Event) -> Option<fn(&Ended) -> u64> {
    let [encoding] = event.encodings() else { return None };
    if encoding.pmu != "software"
        || event.scope().is_some_and(|asked| !(asked.user && asked.kernel))
    {
        return None;
    }
    Some(match encoding.config[0] {
        0 | 1 => |ended| (ended.user + ended.system).as_nanos() as u64,
        2 => |ended| ended.minor_faults + ended.major_faults,
        3 => |ended| ended.switches,
        5 => |ended| ended.minor_faults,
        6 => |ended| ended.major_faults,
        _ => return None,
    })
}

fn estimated(event: &Event, estimate: Estimate, scope: Scope) -> Result<Count, Absence> {
    let value = estimate.value().filter(|_| estimate.running_nanos() != 0).ok_or_else(|| {
        let why = "it never had a counter: the command ended before its turn, or ran only on \
                   another core type";
        Absence::NotCounted(why.into())
    })?;
    Ok(Count {
        value: value as f64 * event.scale(),
        running_nanos: estimate.running_nanos() as f64,
        coverage: estimate.coverage(),
        is_scaled: value != estimate.counted(),
        is_from_usage: false,
        scope,
    })
}

fn memory_rows(traffic: Traffic) -> [Row; 4] {
    [
        ("memory-read", "MiB", traffic.read_bytes as f64),
        ("memory-write", "MiB", traffic.written_bytes as f64),
        ("memory-read-bandwidth", "MiB/s", traffic.read_bandwidth()),
        ("memory-write-bandwidth", "MiB/s", traffic.write_bandwidth()),
    ]
    .map(|(event, unit, bytes)| Row {
        event: event.into(),
        unit: Some(unit.into()),
        count: Ok(Count::exact(bytes / MIB, traffic.elapsed.as_nanos() as u64)),
    })
}
