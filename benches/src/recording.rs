//! The comparisons of recorders and regions.

use std::cell::{Cell, RefCell};
use std::hint::black_box;

use pmcount::{Clock, DynGroup, Group, Reader, Recorder, region};
use pmcount_arch::two_instruction_loop;

use crate::cases::{SOFTWARE, contender};
use crate::{Comparison, Contender, Runner, runner};

const HARDWARE: [&str; 2] = ["cycles", "instructions"];

pub fn comparisons() -> [Comparison; 4] {
    // A process has one list of events for its regions.
    let in_lane = std::env::var("PMCOUNT_LANE").is_ok_and(|lane| lane != "host");
    let events = if in_lane { HARDWARE.join(",") } else { SOFTWARE.join(",") };
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("PMCOUNT_EVENTS", events) };

    let mut software = samples("record software events", SOFTWARE);
    let mut hardware = samples("record cycles and instructions", HARDWARE);
    if in_lane { &mut hardware } else { &mut software }.contenders.push(nested_region());
    #[cfg(target_arch = "x86_64")]
    software.contenders.push(three_crates());
    [software, hardware, varied_counts(), short_operation()]
}

fn recorder<const N: usize>(events: [&str; N]) -> Option<RefCell<Recorder<Group<N>>>> {
    Some(Recorder::new(Group::open(events).ok()?).into())
}

#[inline(always)]
fn empty_sample(recorder: &RefCell<Recorder<impl Reader>>) {
    recorder.borrow_mut().measure(|| ())
}

fn samples<const N: usize>(name: &str, events: [&'static str; N]) -> Comparison {
    let dynamic = move || Some(Recorder::new(DynGroup::open(events).ok()?).into());
    let sparse = move || Some(recorder(events)?.into_inner().one_in(100).into());
    let contenders = vec![
        contender("pmcount", move || recorder(events), empty_sample),
        without_histograms(events, || ()),
        contender("pmcount DynGroup", dynamic, empty_sample),
        contender("pmcount one in 100", sparse, empty_sample),
    ];
    Comparison { name: name.into(), contenders }
}

/// Takes a new recorder before its buffer is full.
fn without_histograms<const N: usize>(
    events: [&'static str; N],
    work: impl Fn() + Copy + 'static,
) -> Contender {
    const FEWER_THAN_FIT: u64 = 200;
    let open = move || -> Option<Runner> {
        let mut group = Group::open(events).ok()?;
        let clock = Clock::new().ok()?;
        Some(Box::new(move |times| {
            let batch = |done: u64| {
                let mut recorder = Recorder::new(&mut group);
                let samples = 0..FEWER_THAN_FIT.min(times - done);
                clock.measure(|| samples.for_each(|_| recorder.measure(work))).unwrap().1
            };
            (0..times).step_by(FEWER_THAN_FIT as usize).map(batch).sum()
        }))
    };
    Contender { name: "pmcount without histograms", open: Box::new(open) }
}

/// Equal counts go into a histogram together, so this is the histograms' worst case.
fn varied_counts() -> Comparison {
    thread_local!(static TURNS: Cell<u64> = const { Cell::new(0) });
    let work = || two_instruction_loop(TURNS.replace(TURNS.get() ^ 1) + 1);
    let contenders = vec![
        contender("pmcount", || recorder(HARDWARE), move |it| it.borrow_mut().measure(work)),
        without_histograms(HARDWARE, work),
    ];
    Comparison { name: "record counts that all differ".into(), contenders }
}

/// On a thread of its own, since a thread's regions keep their counters until it ends.
fn nested_region() -> Contender {
    let run = |times| {
        let _outer = region!("outer");
        let mut run = runner((), |()| drop(region!("parse")));
        run(1);
        run(times)
    };
    let on_a_thread = move |times| std::thread::spawn(move || run(times)).join().unwrap();
    Contender { name: "pmcount region", open: Box::new(move || Some(Box::new(on_a_thread))) }
}

/// One group read on each side, and no fences.
#[cfg(target_arch = "x86_64")]
fn three_crates() -> Contender {
    let open = || {
        let histograms = [(); 4].map(|()| hdrhistogram::Histogram::<u64>::new_with_max(1 << 48, 2));
        let histograms = RefCell::new(histograms.map(Result::unwrap));
        Some((crate::peers::perf_event2::group(&SOFTWARE)?, quanta::Clock::new(), histograms))
    };
    contender("perf-event2 quanta hdrhistogram", open, |((group, members), clock, histograms)| {
        let (mut group, [time, others @ ..]) = (group.borrow_mut(), &mut *histograms.borrow_mut());
        let (before, start) = (group.read().unwrap(), clock.raw());
        let (end, after) = (clock.raw(), group.read().unwrap());
        time.saturating_record(clock.delta_as_nanos(start, end));
        for (histogram, member) in others.iter_mut().zip(members) {
            histogram.saturating_record(after[member] - before[member]);
        }
    })
}

/// Not a cost: the time that a recorder reports for some work, beside its true time.
fn short_operation() -> Comparison {
    #[inline(always)]
    fn mix(seed: u64) -> u64 {
        (0..36).fold(seed, |state, _| (state ^ state >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }
    let reported = || -> Option<Runner> {
        let (mut recorder, mut so_far) = (recorder(SOFTWARE)?.into_inner(), 0);
        Some(Box::new(move |times| {
            black_box((0..times).fold(black_box(1), |state, _| recorder.measure(|| mix(state))));
            let total = recorder.report().events[0].all.total();
            total.saturating_sub(std::mem::replace(&mut so_far, total))
        }))
    };
    let in_bulk = || -> Option<Runner> {
        let clock = Clock::new().ok()?;
        let chain = |times| (0..times).fold(black_box(1), |state, _| mix(state));
        Some(Box::new(move |times| clock.measure(|| chain(times)).unwrap().1))
    };
    let contenders = vec![
        Contender { name: "pmcount's mean", open: Box::new(reported) },
        Contender { name: "a chain in bulk", open: Box::new(in_bulk) },
    ];
    Comparison { name: "record a short operation".into(), contenders }
}
