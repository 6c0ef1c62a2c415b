//! The regions of one thread: the hot path.

use std::cell::RefCell;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::{mem, ptr};

use pmcount_arch::fence;
use rustc_hash::FxHashMap;

use super::cells::{Cells, Floor};
use super::process::{self, Place, Process, ThreadKey};
use crate::record::floor;
use crate::{DynGroup, Error, ErrorKind, Reader};

/// Regions nest this deep before their stack needs more memory.
const USUAL_DEPTH: usize = 256;
const SHORTCUTS: usize = 256;

thread_local! {
    static THREAD: RefCell<Option<Thread>> = const { RefCell::new(None) };
}

/// One entry into a region. Later ones are greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::record) struct Visit(NonZeroU64);

/// An index into a thread's nodes.
type NodeId = usize;
/// The node above all regions, whose cells no report reads.
const ROOT: NodeId = 0;

struct Thread {
    process: &'static Process,
    /// `None` while it measures its floor, in regions that no report shows.
    key: Option<ThreadKey>,
    /// `None` if this thread could not open the events. It still counts calls.
    group: Option<DynGroup>,
    /// The counts at the latest entry or exit, and room for the next.
    latest: Box<[u64]>,
    next: Box<[u64]>,
    has_latest: bool,
    nodes: Vec<Node>,
    shortcuts: Box<[Shortcut; SHORTCUTS]>,
    current: NodeId,
    open: Vec<(Visit, NodeId)>,
    last_visit: Visit,
}

struct Node {
    name: Arc<str>,
    parent: NodeId,
    place: Place,
    cells: Cells,
    /// Where each name leads: to a child, or in a recursion to this node or one above it.
    links: FxHashMap<Arc<str>, NodeId>,
}

/// A link that was taken lately.
#[derive(Clone, Copy)]
struct Shortcut {
    from: NodeId,
    name: &'static str,
    to: NodeId,
}

impl Shortcut {
    const NONE: Self = Self { from: NodeId::MAX, name: "", to: ROOT };
}

/// `None` in a signal handler that has interrupted this module, and late in a thread's exit.
#[inline(always)]
fn with_thread<T>(action: impl FnOnce(&mut Option<Thread>) -> Option<T>) -> Option<T> {
    THREAD.try_with(|thread| action(&mut *thread.try_borrow_mut().ok()?)).ok()?
}

#[inline(never)]
pub(in crate::record) fn enter(name: &str) -> Option<Visit> {
    let visit = with_started_thread(|thread| thread.enter(name, thread.linked(name)));
    visit.or_else(Process::note_missed_call)
}

#[inline(never)]
pub(in crate::record) fn enter_literal(name: &'static str) -> Option<Visit> {
    let visit = with_started_thread(|thread| {
        let known = thread.linked_by_address(name);
        thread.enter(name, known)
    });
    visit.or_else(Process::note_missed_call)
}

#[inline(never)]
pub(in crate::record) fn leave(visit: Option<Visit>) {
    visit.and_then(|visit| with_started_thread(|thread| thread.leave(visit)));
}

/// Brings this thread's open regions up to now.
pub(super) fn settle() {
    if with_thread(|thread| Some(!thread.as_ref()?.open.is_empty())) == Some(true) {
        with_started_thread(Thread::end_stretch);
    }
}

#[inline(always)]
fn with_started_thread<T>(action: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    if !with_thread(|thread| Some(thread.as_ref().is_some_and(|it| it.process.is_current())))? {
        start_thread()?;
    }
    with_thread(|thread| thread.as_mut().map(action))
}

/// Sets the thread up, at its first region and again after a `fork`.
#[cold]
#[inline(never)]
fn start_thread() -> Option<()> {
    let inherited = with_thread(|thread| {
        let last_visit = thread.as_ref().map(|inherited| inherited.last_visit);
        Some(thread.replace(Thread::new(last_visit)))
    })?;
    let floors = find_floors()?;
    with_thread(|thread| thread.as_mut().map(|thread| thread.begin(floors, inherited)))
}

/// Enters and leaves regions as a program does, so that all their work is in the floor.
fn find_floors() -> Option<Vec<Floor>> {
    let events = with_thread(|thread| Some(thread.as_ref()?.latest.len()))?;
    let mut counts = vec![[(); 2].map(|()| Vec::with_capacity(floor::EMPTY_SAMPLES)); events];
    for _ in 0..floor::EMPTY_SAMPLES {
        let outer = enter_literal("outer");
        leave(enter_literal("inner"));
        leave(outer);
        with_thread(|thread| {
            for (event, counts) in counts.iter_mut().enumerate() {
                let nodes = thread.as_ref()?.nodes.iter().skip(1);
                nodes.zip(counts).for_each(|(node, counts)| counts.push(node.cells.take(event)));
            }
            Some(())
        })?;
    }
    let floors = counts.iter().map(|[outer, inner]| {
        let inside = floor::typical(inner);
        Floor { inside, outside: (floor::typical(outer) - inside).max(0.0) }
    });
    Some(floors.collect())
}

impl Thread {
    fn new(last_visit: Option<Visit>) -> Self {
        let process = Process::current();
        let events = process.labels.len();
        Self {
            process,
            key: None,
            group: process.open().map_err(|error| process.note_loss(error)).ok(),
            latest: vec![0; events].into(),
            next: vec![0; events].into(),
            has_latest: false,
            nodes: vec![Node::new("".into(), ROOT, events)],
            shortcuts: Box::new([Shortcut::NONE; SHORTCUTS]),
            current: ROOT,
            open: Vec::with_capacity(USUAL_DEPTH),
            last_visit: last_visit.unwrap_or(Visit(NonZeroU64::MIN)),
        }
    }

    /// Forgets the floor's regions, and opens again those that were open across a `fork`.
    fn begin(&mut self, floors: Vec<Floor>, inherited: Option<Self>) {
        self.nodes = vec![Node::new("".into(), ROOT, self.latest.len())];
        self.shortcuts.fill(Shortcut::NONE);
        self.key = Some(self.process.add_thread(floors));
        let Some(inherited) = inherited else { return };
        for &(visit, node) in &inherited.open {
            let node = self.link(&inherited.nodes[node].name);
            self.push(visit, node);
        }
        if self.current != ROOT {
            // Nothing was counting between the `fork` and now.
            self.nodes[self.current].cells.count_lost_stretch();
        }
    }

    #[inline(always)]
    fn linked(&self, name: &str) -> Option<NodeId> {
        self.nodes[self.current].links.get(name).copied()
    }

    #[inline(always)]
    fn linked_by_address(&mut self, name: &'static str) -> Option<NodeId> {
        let slot = (name.as_ptr().addr() ^ self.current) % SHORTCUTS;
        let shortcut = &self.shortcuts[slot];
        if ptr::eq(shortcut.name, name) && shortcut.from == self.current {
            return Some(shortcut.to);
        }
        self.add_shortcut(slot, name)
    }

    #[inline(never)]
    fn add_shortcut(&mut self, slot: usize, name: &'static str) -> Option<NodeId> {
        let to = self.linked(name)?;
        self.shortcuts[slot] = Shortcut { from: self.current, name, to };
        Some(to)
    }

    #[inline(always)]
    fn enter(&mut self, name: &str, known: Option<NodeId>) -> Visit {
        self.end_stretch();
        let node = known.unwrap_or_else(|| self.link(name));
        self.last_visit = Visit(self.last_visit.0.saturating_add(1));
        self.push(self.last_visit, node);
        fence();
        self.last_visit
    }

    #[inline(always)]
    fn push(&mut self, visit: Visit, node: NodeId) {
        self.nodes[self.current].cells.count_nested_call();
        self.nodes[node].cells.count_call();
        self.open.push((visit, node));
        self.current = node;
    }

    #[inline(always)]
    fn leave(&mut self, visit: Visit) {
        self.end_stretch();
        if self.open.pop_if(|(innermost, _)| *innermost == visit).is_none() {
            self.leave_out_of_order(visit);
        }
        self.current = self.open.last().map_or(ROOT, |&(_, node)| node);
    }

    /// The regions that began inside it go on.
    #[cold]
    fn leave_out_of_order(&mut self, visit: Visit) {
        if let Ok(position) = self.open.binary_search_by_key(&visit, |&(visit, _)| visit) {
            self.open.remove(position);
        }
    }

    /// Reads the events, and credits what they counted since the last read to the current region.
    #[inline(always)]
    fn end_stretch(&mut self) {
        fence();
        match self.group.as_ref().map(|group| group.read_into(&mut self.next)) {
            Some(Ok(())) if self.has_latest => {
                if self.current != ROOT {
                    self.nodes[self.current].cells.credit(&self.latest, &self.next);
                }
                mem::swap(&mut self.latest, &mut self.next);
            }
            result => self.lose_stretch(result.and_then(Result::err)),
        }
    }

    #[cold]
    fn lose_stretch(&mut self, error: Option<Error>) {
        self.nodes[self.current].cells.count_lost_stretch();
        if let (Some(error), Some(group)) = (error, &mut self.group) {
            if error.kind() == ErrorKind::Displaced {
                // If the counter is still taken, the next stretch is lost and tries again.
                let _ = group.resume();
            }
            self.process.note_loss(error);
        }
        self.start_stretch();
    }

    /// Counts from now, so that what came since the last read is in no region.
    fn start_stretch(&mut self) {
        let start = self.group.as_ref().map(|group| group.start_into(&mut self.latest));
        self.has_latest = matches!(start, Some(Ok(())));
    }

    /// Finds or makes the node for `name` under the current one. A name that is already in the
    /// chain leads back to its node, so that no recursion makes the tree grow.
    #[cold]
    fn link(&mut self, name: &str) -> NodeId {
        let name = Arc::from(name);
        let chain = std::iter::successors(Some(self.current), |&id| Some(self.nodes[id].parent));
        let again = chain.take_while(|&id| id != ROOT).find(|&id| self.nodes[id].name == name);
        let known = self.nodes[self.current].links.get(&name).copied();
        let id = known.or(again).unwrap_or_else(|| {
            let mut node = Node::new(name.clone(), self.current, self.latest.len());
            if let Some(key) = self.key {
                let parent = self.nodes[self.current].place;
                node.place = self.process.add_cells(key, parent, &name, &node.cells);
            }
            self.nodes.push(node);
            self.nodes.len() - 1
        });
        self.nodes[self.current].links.insert(name, id);
        self.start_stretch();
        id
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        if let Some(key) = self.key.filter(|_| self.process.is_current()) {
            self.end_stretch();
            self.process.finish_thread(key);
        }
    }
}

impl Node {
    fn new(name: Arc<str>, parent: NodeId, events: usize) -> Self {
        let (cells, links) = (Cells::new(events), FxHashMap::default());
        Self { name, parent, place: process::ROOT, cells, links }
    }
}
