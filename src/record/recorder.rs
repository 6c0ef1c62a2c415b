//! Takes a sample around each iteration of a loop.

use std::{fmt, mem};

use pmcount_arch::escape;

use super::{BySwitch, Distribution, Label, Recorded, Report, floor, samples};
use crate::event::{Event, PmuKind};
use crate::reader::SwitchRing;
use crate::{Error, ErrorKind, Reader, Result, Value};

/// Samples wait in this much memory, and go into the histograms together.
const BUFFER_BYTES: usize = 8 << 10;
/// `PERF_COUNT_SW_CONTEXT_SWITCHES`.
const CONTEXT_SWITCHES: u64 = 3;

/// The distribution of what each iteration of a loop counts.
///
/// Its memory is fixed, and [`measure`](Self::measure) neither allocates nor takes a lock. It stays
/// on its thread; its [`Report`] may go to another, and be merged there.
///
/// ```
/// use pmcount::{Group, Recorder};
///
/// let mut recorder = Recorder::new(Group::open(["time", "task-clock", "page-faults"])?);
/// for size in 0..1000 {
///     recorder.measure(|| vec![1u8; size * 100]);
/// }
/// let report = recorder.report();
/// println!("{report}");
/// assert_eq!(report.samples, 1000);
/// # Ok::<(), pmcount::Error>(())
/// ```
pub struct Recorder<R: Reader> {
    reader: R,
    switches: Switches,
    /// Empty until the reader has given a value to fill it with.
    buffer: Box<[Sample<R::Value>]>,
    filled: usize,
    iterations: u64,
    /// The iteration of the next sample, and how many there are from one to the next.
    next_due: u64,
    period: u64,
    tally: Tally,
}

#[derive(Clone)]
struct Sample<V> {
    counts: V,
    /// Not 0 if the ring saw a context switch.
    ring_moved: u64,
}

/// Where a recorder learns of context switches.
enum Switches {
    /// The reader's event at this index.
    Member(usize),
    Ring(SwitchRing),
    Unwatched,
}

/// All that has left the buffer.
#[derive(Clone)]
struct Tally {
    columns: Vec<Column>,
    samples: u64,
    switched: u64,
    lost: u64,
    loss: Option<Error>,
}

#[derive(Clone)]
struct Column {
    label: Label,
    floor: u64,
    parts: BySwitch,
}

impl<R: Reader> Recorder<R> {
    /// Records the events of `reader`. It first takes a few hundred empty samples for its floor.
    pub fn new(reader: R) -> Self {
        let columns = Label::all_of(&reader).into_iter().map(|label| {
            let (undisturbed, switched) = (Distribution::fine(), Distribution::coarse());
            Column { label, floor: 0, parts: BySwitch { undisturbed, switched } }
        });
        let columns = columns.collect();
        let mut recorder = Self {
            switches: Switches::for_events(reader.events()),
            reader,
            buffer: [].into(),
            filled: 0,
            iterations: 0,
            next_due: 1,
            period: 1,
            tally: Tally { columns, samples: 0, switched: 0, lost: 0, loss: None },
        };
        // If it fails, so will the first sample, which tries again.
        let _ = recorder.prepare();
        recorder
    }

    /// Samples the next iteration and then one in `n`. The others cost a few instructions.
    ///
    /// # Panics
    /// If `n` is 0.
    #[must_use]
    pub fn one_in(self, n: u32) -> Self {
        assert!(n != 0, "a recorder cannot sample one iteration in 0; 1 samples them all");
        Self { next_due: self.iterations + 1, period: n.into(), ..self }
    }

    /// Runs `work` as one iteration, and gives its result whether or not the sample could be read.
    ///
    /// If an event lost its counter, the sample is counted as lost and the reader is resumed.
    #[inline(always)]
    pub fn measure<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let mut work = work;
        // What the closure captured is unknown until after the fence, so it cannot run early.
        escape(&raw mut work);
        let mut sample = None;
        if self.is_due() && (self.filled < self.buffer.len() || self.make_room()) {
            let next = &mut self.buffer[self.filled];
            next.ring_moved = self.switches.mark();
            match self.reader.start_in_place(&mut next.counts) {
                Ok(()) => sample = Some(next),
                Err(error) => self.tally.lose(error, &mut self.reader),
            }
        }
        // The only call, so that the compiler has no reason to leave it out of line.
        let output = work();
        escape(&raw const output);
        if let Some(sample) = sample {
            match self.reader.stop_in_place(&mut sample.counts) {
                Ok(()) => {
                    sample.ring_moved ^= self.switches.mark();
                    self.filled += 1;
                }
                Err(error) => self.tally.lose(error, &mut self.reader),
            }
        }
        output
    }

    /// Counts an iteration, and gives whether to sample it.
    #[inline(always)]
    fn is_due(&mut self) -> bool {
        self.iterations += 1;
        let is_due = self.iterations == self.next_due;
        if is_due {
            self.next_due += self.period;
        }
        is_due
    }

    /// Whether there is a place for the next sample.
    #[cold]
    #[inline(never)]
    fn make_room(&mut self) -> bool {
        self.tally.add(&self.buffer[..mem::take(&mut self.filled)], &self.switches);
        if self.buffer.is_empty()
            && let Err(error) = self.prepare()
        {
            self.tally.lose(error, &mut self.reader);
        }
        !self.buffer.is_empty()
    }

    /// Makes the buffer, and finds the floors with samples that leave no trace.
    fn prepare(&mut self) -> Result<()> {
        let blank = Sample { counts: self.reader.start()?, ring_moved: 0 };
        self.buffer = vec![blank; (BUFFER_BYTES / size_of::<Sample<R::Value>>()).max(1)].into();
        let before = (self.iterations, self.next_due, self.tally.lost, self.tally.loss.clone());
        let mut empties = Vec::with_capacity(floor::EMPTY_SAMPLES);
        for _ in 0..floor::EMPTY_SAMPLES {
            self.next_due = self.iterations + 1;
            self.measure(|| ());
            empties.extend_from_slice(&self.buffer[..mem::take(&mut self.filled)]);
        }
        for (index, column) in self.tally.columns.iter_mut().enumerate() {
            let counts = Vec::from_iter(empties.iter().filter_map(|it| it.counts.count(index)));
            column.floor = floor::typical(&counts).round() as u64;
        }
        (self.iterations, self.next_due, self.tally.lost, self.tally.loss) = before;
        Ok(())
    }

    /// The samples so far. Recording may go on.
    pub fn report(&self) -> Report {
        let mut tally = self.tally.clone();
        tally.add(&self.buffer[..self.filled], &self.switches);
        let is_watched = !matches!(self.switches, Switches::Unwatched);
        let events = tally.columns.into_iter().zip(self.reader.access().events).map(
            |(Column { label, floor, parts }, access)| {
                let mut all = parts.undisturbed.clone();
                all.merge(&parts.switched);
                let floor_is_stale = access.way != label.access.way;
                let (label, by_switch) = (Label { access, ..label }, is_watched.then_some(parts));
                Recorded { label, floor, floor_is_stale, all, by_switch }
            },
        );
        let events: Vec<_> = events.collect();
        Report {
            iterations: self.iterations,
            samples: tally.samples,
            switched: is_watched.then_some(tally.switched),
            lost: tally.lost,
            loss: tally.loss.map(|error| error.to_string()),
            timer_resolution: floor::timer_resolution(),
            ratios: samples::ratios(&events),
            events,
        }
    }

    /// The reader that takes the samples.
    pub fn reader(&self) -> &R {
        &self.reader
    }
}

impl<R: Reader + fmt::Debug> fmt::Debug for Recorder<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("reader", &self.reader).finish_non_exhaustive()
    }
}

impl Switches {
    fn for_events(events: &[Event]) -> Self {
        let counts_switches = |event: &Event| {
            matches!(event.encodings(), [code]
                if code.kind == PmuKind::Software && code.config[0] == CONTEXT_SWITCHES)
        };
        match events.iter().position(counts_switches) {
            Some(index) => Self::Member(index),
            None => SwitchRing::open().map_or(Self::Unwatched, Self::Ring),
        }
    }

    #[inline(always)]
    fn mark(&self) -> u64 {
        if let Self::Ring(ring) = self { ring.mark() } else { 0 }
    }

    #[inline]
    fn fell_into(&self, sample: &Sample<impl Value>) -> bool {
        match *self {
            Self::Member(index) => sample.counts.count(index).is_some_and(|count| count != 0),
            _ => sample.ring_moved != 0,
        }
    }
}

impl Tally {
    #[cold]
    #[inline(never)]
    fn lose(&mut self, error: Error, reader: &mut impl Reader) {
        if error.kind() == ErrorKind::Displaced {
            // If the counter is still taken, the next sample is lost and tries again.
            let _ = reader.resume();
        }
        self.lost += 1;
        self.loss.get_or_insert(error);
    }

    fn add(&mut self, samples: &[Sample<impl Value>], switches: &Switches) {
        self.samples += samples.len() as u64;
        for run in samples.chunk_by(|one, next| switches.fell_into(one) == switches.fell_into(next))
        {
            let is_switched = switches.fell_into(&run[0]);
            self.switched += if is_switched { run.len() as u64 } else { 0 };
            for (index, Column { floor, parts, .. }) in self.columns.iter_mut().enumerate() {
                let part = if is_switched { &mut parts.switched } else { &mut parts.undisturbed };
                part.extend(run.iter().filter_map(|sample| sample.counts.count(index)), *floor);
            }
        }
    }
}
