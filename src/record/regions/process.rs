//! What the threads of a process share: the events, the tree of names, and everyone's cells.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use once_cell::race::OnceBox;
use rustc_hash::FxHashMap;

use super::RegionReport;
use super::cells::{Cells, Floor, Sum};
use crate::record::{Label, Missing, available, variable};
use crate::{Builder, Clock, DynGroup, Error, ErrorKind, Result, sys};

const VARIABLE: &str = "PMCOUNT_EVENTS";
const DEFAULT_EVENTS: [&str; 6] =
    ["time", "task-clock", "cycles", "instructions", "page-faults", "context-switches"];

/// A place in the process's tree. Every place comes after its parent.
pub(super) type Place = usize;
/// The place above all regions.
pub(super) const ROOT: Place = 0;

static FIRST: OnceBox<Process> = OnceBox::new();

pub(super) struct Process {
    generation: i32,
    pub labels: Vec<Label>,
    missing: Vec<Missing>,
    /// Why a thread first failed to read.
    loss: OnceLock<Error>,
    missed: AtomicU64,
    shared: Mutex<Shared>,
    /// What takes this one's place in the child of a `fork`, where the lock may be held for ever.
    successor: OnceBox<Process>,
}

struct Shared {
    branches: Vec<Branch>,
    live: FxHashMap<ThreadKey, Live>,
    threads: u64,
}

pub(super) struct Branch {
    pub name: Arc<str>,
    pub children: FxHashMap<Arc<str>, Place>,
    /// Of the threads that have ended.
    finished: Sum,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ThreadKey(u64);

struct Live {
    floors: Vec<Floor>,
    cells: Vec<(Place, Cells)>,
}

impl Process {
    pub fn current() -> &'static Self {
        sys::watch_forks();
        let mut process = FIRST.get_or_init(Self::new);
        while !process.is_current() {
            process = process.successor.get_or_init(Self::new);
        }
        process
    }

    /// Counts a call that its thread could not take. It is safe in a signal handler.
    #[cold]
    pub fn note_missed_call<T>() -> Option<T> {
        let mut processes = std::iter::successors(FIRST.get(), |process| process.successor.get());
        processes.find(|process| process.is_current())?.missed.fetch_add(1, Relaxed);
        None
    }

    #[inline(always)]
    pub fn is_current(&self) -> bool {
        self.generation == sys::fork_generation()
    }

    fn new() -> Box<Self> {
        let (labels, missing) = choose_events();
        let branches = vec![Branch::new("".into(), labels.len())];
        Box::new(Self {
            generation: sys::fork_generation(),
            labels,
            missing,
            loss: OnceLock::new(),
            missed: AtomicU64::new(0),
            shared: Mutex::new(Shared { branches, live: FxHashMap::default(), threads: 0 }),
            successor: OnceBox::new(),
        })
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Opens the events for the calling thread.
    pub fn open(&self) -> Result<DynGroup> {
        Builder::new().dyn_group_of(self.labels.iter().map(|label| label.event.clone()).collect())
    }

    pub fn note_loss(&self, error: Error) {
        self.loss.get_or_init(|| error);
    }

    pub fn add_thread(&self, floors: Vec<Floor>) -> ThreadKey {
        let mut shared = self.lock();
        shared.threads += 1;
        let key = ThreadKey(shared.threads);
        shared.live.insert(key, Live { floors, cells: Vec::new() });
        key
    }

    /// Has `cells` reported as `thread`'s share of the region `name` under `parent`.
    pub fn add_cells(
        &self,
        thread: ThreadKey,
        parent: Place,
        name: &Arc<str>,
        cells: &Cells,
    ) -> Place {
        let Shared { branches, live, .. } = &mut *self.lock();
        let next = branches.len();
        let place = *branches[parent].children.entry(name.clone()).or_insert(next);
        if place == next {
            branches.push(Branch::new(name.clone(), self.labels.len()));
        }
        live.entry(thread).and_modify(|live| live.cells.push((place, cells.clone())));
        place
    }

    /// Keeps the thread's counts and frees its cells, so that memory does not grow with threads.
    pub fn finish_thread(&self, thread: ThreadKey) {
        let mut shared = self.lock();
        let Some(Live { floors, cells }) = shared.live.remove(&thread) else { return };
        for (place, cells) in cells {
            shared.branches[place].finished.add(&cells, &floors);
        }
    }

    pub fn report(&self) -> RegionReport {
        let shared = self.lock();
        let mut sums = Vec::from_iter(shared.branches.iter().map(|branch| branch.finished.clone()));
        for Live { floors, cells } in shared.live.values() {
            cells.iter().for_each(|(place, cells)| sums[*place].add(cells, floors));
        }
        RegionReport {
            threads: shared.threads,
            events: self.labels.clone(),
            missing: self.missing.clone(),
            loss: self.loss.get().map(Error::to_string),
            missed: self.missed.load(Relaxed),
            regions: super::report::tree(&shared.branches, &sums, &self.labels),
        }
    }
}

impl Branch {
    fn new(name: Arc<str>, events: usize) -> Self {
        Self { name, children: FxHashMap::default(), finished: Sum::new(events) }
    }
}

/// A region has no way to fail, so a bad variable leaves only `time`, and the report says why.
fn choose_events() -> (Vec<Label>, Vec<Missing>) {
    let asked = variable::events(VARIABLE);
    let opened = match &asked {
        Some(list) => DynGroup::open([list]).map(|group| (group, Vec::new())),
        None => available(DEFAULT_EVENTS),
    };
    let labelled = opened.map(|(group, missing)| (Label::all_of(&group), missing));
    labelled.and_then(refuse_levels).unwrap_or_else(|error| {
        let events = format!("{VARIABLE}={}", asked.unwrap_or_default());
        let missing = Missing { events, reason: error.to_string() };
        (Clock::new().map_or(Vec::new(), |clock| Label::all_of(&clock)), vec![missing])
    })
}

fn refuse_levels<T>((labels, rest): (Vec<Label>, T)) -> Result<(Vec<Label>, T)> {
    match labels.iter().find(|label| label.event.encodings().iter().any(|code| code.snapshot)) {
        Some(level) => {
            let text = format!("`{}` is a level, which regions cannot add up", level.name());
            Err(Error::new(ErrorKind::BadRequest, text))
        }
        None => Ok((labels, rest)),
    }
}
