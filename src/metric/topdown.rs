//! Top-down level 1: opening each core type's events, and reading them.

mod scheme;
mod shares;

use self::scheme::Scheme;
pub use self::shares::{Breakdown, Missing, Shares};
use crate::event::{Event, Machine, Pmu};
use crate::{
    Access, Builder, Counts, DynGroup, Error, ErrorKind, Estimates, Multiplexed, Reader, Result,
};

/// Divides a core's issue slots into retiring, bad speculation, front end and back end.
///
/// It works on Intel from Sandy Bridge and Silvermont on, on Zen 4 and 5, and on Arm cores that
/// state their number of slots, such as Neoverse V1, N2 and V2.
///
/// ```no_run
/// let top_down = pmcount::metric::TopDown::open()?;
/// let (_, core_types) = top_down.measure(|| (0..1u64 << 20).map(std::hint::black_box).max())?;
/// for core_type in core_types {
///     if let Ok(shares) = core_type.shares {
///         println!("{} retires in {:.2} of its slots", core_type.pmu, shares.retiring);
///     }
/// }
/// # Ok::<(), pmcount::Error>(())
/// ```
#[derive(Debug)]
pub struct TopDown {
    core_types: Vec<CoreType>,
    source: Source,
}

#[derive(Debug)]
struct CoreType {
    pmu: String,
    scheme: Option<Scheme>,
    events: Vec<Event>,
}

/// The events of all core types, in their order.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one for each reader")]
enum Source {
    Pinned(DynGroup),
    /// Each core type's events share the counters with others, but stay together.
    Together(Multiplexed),
    InTurns(Multiplexed),
}

/// The opening of a measurement, for [`TopDown::stop`].
#[derive(Clone, Debug)]
pub struct TopDownStart(Start);

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "an allocation would be measured")]
enum Start {
    Counts(Counts),
    Estimates(Estimates),
}

impl TopDown {
    /// Starts counting this thread in user mode.
    pub fn open() -> Result<Self> {
        Self::open_with(&Builder::new())
    }

    /// Starts counting what `builder` says: a command, whole CPUs, the kernel too.
    ///
    /// Events that do not fit the free counters take turns, and the shares say so.
    pub fn open_with(builder: &Builder) -> Result<Self> {
        let core_types = core_types(&builder.machine)?;
        let groups = || core_types.iter().map(|core_type| core_type.events.clone());
        let at_once = if builder.counts_own_thread() {
            builder.dyn_group_of(groups().flatten().collect()).map(Source::Pinned)
        } else {
            builder.multiplexed_of(groups().collect()).map(Source::Together)
        };
        let source = match at_once {
            Err(error) if error.kind() == ErrorKind::DoesNotFit => {
                let groups = core_types.iter().flat_map(CoreType::smallest_groups);
                Source::InTurns(builder.multiplexed_of(groups.collect())?)
            }
            source => source?,
        };
        Ok(Self { core_types, source })
    }

    /// Runs `work`, and gives its result and one breakdown for each core type.
    #[inline(always)]
    pub fn measure<T>(&self, work: impl FnOnce() -> T) -> Result<(T, Vec<Breakdown>)> {
        super::between(|| self.start(), work, |start| self.stop(start))
    }

    /// The first half of [`measure`](Self::measure), for work that is not a closure.
    #[inline]
    pub fn start(&self) -> Result<TopDownStart> {
        Ok(TopDownStart(match &self.source {
            Source::Pinned(group) => Start::Counts(group.start()?),
            Source::Together(set) | Source::InTurns(set) => Start::Estimates(set.start()?),
        }))
    }

    /// The breakdowns since this reader's `start`.
    pub fn stop(&self, start: &TopDownStart) -> Result<Vec<Breakdown>> {
        // Each event's count, and for how long it had a counter.
        let seen: Vec<(u64, u64)> = match (&self.source, &start.0) {
            (Source::Pinned(group), Start::Counts(start)) => {
                group.stop(start)?.iter().map(|&count| (count, 1)).collect()
            }
            (Source::Together(set) | Source::InTurns(set), Start::Estimates(start)) => {
                set.stop(start)?.iter().map(|seen| (seen.counted(), seen.running_nanos())).collect()
            }
            _ => Vec::new(),
        };
        let mut rest = &seen[..];
        let breakdowns = self.core_types.iter().map(|core_type| {
            let own = rest.split_off(..core_type.events.len()).ok_or_else(|| {
                Error::new(ErrorKind::BadRequest, "the start is that of another reader")
            })?;
            let shares = core_type.shares(own, matches!(self.source, Source::InTurns(_)));
            Ok(Breakdown { pmu: core_type.pmu.clone(), shares })
        });
        breakdowns.collect()
    }

    /// The events that were chosen, and how each is read.
    pub fn access(&self) -> Access {
        match &self.source {
            Source::Pinned(group) => group.access(),
            Source::Together(set) | Source::InTurns(set) => set.access(),
        }
    }

    /// Counts on after [`ErrorKind::Displaced`]; see [`Reader::resume`].
    pub fn resume(&mut self) -> Result<()> {
        match &mut self.source {
            Source::Pinned(group) => group.resume(),
            Source::Together(set) | Source::InTurns(set) => set.resume(),
        }
    }
}

fn core_types(machine: &Machine) -> Result<Vec<CoreType>> {
    let pmus = machine.core_pmus()?;
    let core_types = pmus.iter().map(|pmu| CoreType::new(machine, pmu));
    let core_types = core_types.collect::<Result<Vec<_>>>()?;
    let (kind, why) = match pmus.first() {
        _ if core_types.iter().any(|core_type| core_type.scheme.is_some()) => {
            return Ok(core_types);
        }
        None => (ErrorKind::NoPmu, "this machine has no hardware PMU".to_owned()),
        Some(pmu) => (
            ErrorKind::Unsupported,
            format!(
                "the PMU `{}` has no events that count issue slots; the nearest, where it has \
                 them, are `stalled-cycles-frontend` and `stalled-cycles-backend`",
                pmu.name()
            ),
        ),
    };
    Err(Error::new(kind, format!("cannot count top-down: {why}")))
}

impl CoreType {
    fn new(machine: &Machine, pmu: &Pmu) -> Result<Self> {
        let scheme = Scheme::of(machine, pmu);
        let names = scheme.iter().flat_map(Scheme::events);
        let events = names.map(|name| machine.resolve(&format!("{}/{name}/", pmu.name())));
        Ok(Self { pmu: pmu.name().into(), scheme, events: events.collect::<Result<_, _>>()? })
    }

    fn smallest_groups(&self) -> Vec<Vec<Event>> {
        let size = if self.scheme == Some(Scheme::SlotsGroup) { self.events.len() } else { 1 };
        self.events.chunks(size).map(<[Event]>::to_vec).collect()
    }

    /// Counts are scaled to one another's time, as the time enabled takes in other core types.
    fn shares(&self, seen: &[(u64, u64)], took_turns: bool) -> Result<Shares, Missing> {
        let scheme = self.scheme.ok_or(Missing::Unsupported)?;
        let times = || seen.iter().map(|&(_, running)| running);
        if times().any(|running| running == 0) {
            return Err(Missing::NotCounted);
        }
        let longest = times().max().unwrap_or(0) as f64;
        let counts = seen.iter().zip(&self.events).map(|(&(count, running), event)| {
            count as f64 * event.scale() * (longest / running as f64)
        });
        Shares::of(scheme.slots(&counts.collect::<Vec<_>>()), took_turns)
    }
}
