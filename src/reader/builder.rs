//! The rarer choices about a reader.

use super::{Counter, DynGroup, Group, Multiplexed};
use crate::event::{CpuList, Event, Machine, Scope};
use crate::{Error, ErrorKind, MAX_EVENTS, Result};

/// Opens readers with other than the default choices.
///
/// ```
/// use pmcount::{Builder, Reader};
///
/// let faults = Builder::new().force_syscall().counter("page-faults")?;
/// assert!(!faults.access().is_direct());
/// # Ok::<(), pmcount::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    pub(crate) machine: Machine,
    pub(super) target: Target,
    pub(super) scope: Scope,
    pub(super) inherit: bool,
    pub(super) start_on_exec: bool,
    pub(super) force_syscall: bool,
    pub(super) fault_handler: bool,
    pub(super) multiplex: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Target {
    OwnThread,
    Process(u32),
    /// `None` is every online CPU.
    Cpus(Option<CpuList>),
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl Builder {
    /// The defaults: this thread, user mode, exact counts, the cheapest way of reading.
    pub fn new() -> Self {
        Self::for_machine(Machine::host())
    }

    /// Opens with the defaults, and with what this thread has already learnt about the machine.
    pub(super) fn with_defaults<T>(open: impl Fn(&Self) -> Result<T>) -> Result<T> {
        thread_local!(static REMEMBERED: Builder = Builder::new());
        match REMEMBERED.try_with(&open) {
            // A PMU's driver may have been loaded since.
            Ok(Err(error)) if error.kind() == ErrorKind::BadEvent => open(&Self::new()),
            Ok(result) => result,
            Err(_thread_is_ending) => open(&Self::new()),
        }
    }

    pub(super) fn for_machine(machine: Machine) -> Self {
        Self {
            machine,
            target: Target::OwnThread,
            scope: Scope::USER,
            inherit: false,
            start_on_exec: false,
            force_syscall: false,
            fault_handler: true,
            multiplex: false,
        }
    }

    /// Resolves names for `machine`: another sysfs root, or a directory of vendor tables.
    pub fn machine(self, machine: Machine) -> Self {
        Self { machine, ..self }
    }

    /// Counts the threads that process `id` has now, in place of this thread.
    pub fn process(self, id: u32) -> Self {
        Self { target: Target::Process(id), ..self }
    }

    /// Counts all that runs on `cpus`. This needs `kernel.perf_event_paranoid` at 0 or less.
    pub fn cpus(self, cpus: CpuList) -> Self {
        Self { target: Target::Cpus(Some(cpus)), ..self }
    }

    /// Like [`cpus`](Self::cpus), for every CPU that is online.
    pub fn all_cpus(self) -> Self {
        Self { target: Target::Cpus(None), ..self }
    }

    /// Also counts the threads and processes that the target starts from now on.
    pub fn inherit(self) -> Self {
        Self { inherit: true, ..self }
    }

    /// Counts nothing until the target calls `exec`. With [`inherit`](Self::inherit), that counts
    /// the programs that this thread goes on to start, and not the thread itself.
    pub fn start_on_exec(self) -> Self {
        Self { start_on_exec: true, ..self }
    }

    /// Counts the kernel too, in events without a modifier. This needs
    /// `kernel.perf_event_paranoid` at 1 or less.
    pub fn include_kernel(self) -> Self {
        Self { scope: Scope::ALL, ..self }
    }

    /// Asks the kernel at every read, even where there is a direct way.
    pub fn force_syscall(self) -> Self {
        Self { force_syscall: true, ..self }
    }

    /// Installs no handler for `SIGILL` or `SIGSEGV`. Hardware events then use read(2), since a
    /// counter instruction can fault at any time.
    pub fn without_fault_handler(self) -> Self {
        Self { fault_handler: false, ..self }
    }

    /// Opens one event.
    pub fn counter(&self, event: &str) -> Result<Counter> {
        self.group([event]).map(Counter::from)
    }

    /// Opens a group of one event for each string.
    pub fn group<const N: usize>(&self, events: [impl AsRef<str>; N]) -> Result<Group<N>> {
        check_size(N)?;
        let events = events.iter().map(|event| self.machine.resolve(event.as_ref()));
        Group::open_with(self, events.collect::<Result<_, _>>()?)
    }

    /// Opens one group of all the events in `lists`, each of which may be a comma list.
    pub fn dyn_group(&self, lists: impl IntoIterator<Item: AsRef<str>>) -> Result<DynGroup> {
        self.dyn_group_of(self.resolve(lists)?.concat())
    }

    /// Like [`dyn_group`](Self::dyn_group), for events that are already resolved.
    pub fn dyn_group_of(&self, events: Vec<Event>) -> Result<DynGroup> {
        check_size(events.len())?;
        DynGroup::open_with(self, events)
    }

    /// Opens events that take turns on the counters. Those in braces, as in `{a,b},c`, take their
    /// turns together.
    pub fn multiplexed(&self, lists: impl IntoIterator<Item: AsRef<str>>) -> Result<Multiplexed> {
        self.multiplexed_of(self.resolve(lists)?)
    }

    /// Like [`multiplexed`](Self::multiplexed), for groups that are already resolved.
    pub fn multiplexed_of(&self, groups: Vec<Vec<Event>>) -> Result<Multiplexed> {
        check_size(groups.iter().map(Vec::len).sum())?;
        Multiplexed::open_with(&Self { multiplex: true, ..self.clone() }, groups)
    }

    pub(crate) fn resolve(
        &self,
        lists: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Vec<Vec<Event>>> {
        let mut groups = Vec::new();
        for list in lists.into_iter().filter(|list| !list.as_ref().trim().is_empty()) {
            groups.extend(self.machine.resolve_list(list.as_ref())?);
            if groups.len() > MAX_EVENTS {
                break;
            }
        }
        Ok(groups)
    }

    pub(super) fn core_types(&self) -> usize {
        self.machine.core_pmus().map_or(1, |pmus| pmus.len())
    }

    /// Whether the counts are those of the calling thread alone, from now on.
    pub(crate) fn counts_own_thread(&self) -> bool {
        self.target == Target::OwnThread && !self.inherit && !self.start_on_exec
    }

    /// Why no event of this reader can be read directly, if that is so.
    pub(super) fn why_not_direct(&self) -> Option<&'static str> {
        if !self.counts_own_thread() {
            Some("only a thread's own events can be read directly")
        } else if self.multiplex {
            Some("multiplexed events need the kernel's times")
        } else {
            self.force_syscall.then_some("as the builder asked")
        }
    }
}

fn check_size(events: usize) -> Result<()> {
    let text = match events {
        0 => "no event was named".to_owned(),
        1..=MAX_EVENTS => return Ok(()),
        _ => format!("a reader takes at most {MAX_EVENTS} events; open several readers"),
    };
    Err(Error::new(ErrorKind::BadRequest, text))
}
