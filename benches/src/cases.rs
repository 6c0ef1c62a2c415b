//! The comparisons.

use std::cell::{Cell, RefCell};
use std::hint::black_box;
use std::time::Instant;

use pmcount::{Builder, Clock, Counter, DynGroup, Group, Reader};
use pmcount_arch::{fence, timer};

#[cfg(libperf)]
use crate::peers::libperf::Libperf;
use crate::peers::manual::Manual;
#[cfg(target_arch = "x86_64")]
use crate::peers::perf_event2;
use crate::peers::{self, Bare};
use crate::{Comparison, Contender, runner};

pub(crate) fn contender<S: 'static, T>(
    name: &'static str,
    open: impl Fn() -> Option<S> + 'static,
    work: impl Fn(&S) -> T + Copy + 'static,
) -> Contender {
    Contender { name, open: Box::new(move || Some(runner(open()?, work))) }
}

fn stateless<T>(name: &'static str, work: impl Fn() -> T + Copy + 'static) -> Contender {
    contender(name, || Some(()), move |()| work())
}

macro_rules! compare {
    ($name:expr; $($contenders:tt)*) => {
        Comparison { name: $name.to_string(), contenders: Vec::from([$($contenders)*]) }
    };
}

pub(crate) const SOFTWARE: [&str; 4] = ["time", "task-clock", "page-faults", "context-switches"];
/// Eight members in as few counters as any lane has.
const HARDWARE: [&str; 2] = ["instructions", "cycles"];

/// All of them, in the order in which they are shown.
pub fn comparisons() -> Vec<Comparison> {
    let mut all = vec![compare!("empty loop"; stateless("nothing", || 0u64))];
    all.extend(["instructions", "task-clock", "page-faults", "context-switches"].map(read));
    all.extend(["instructions", "task-clock", "page-faults"].map(measure));
    all.extend([clock(), clock_measure(), syscall("instructions"), syscall("page-faults")]);
    all.extend([
        group(cycle::<1>(&HARDWARE)),
        group(cycle::<2>(&HARDWARE)),
        group(cycle::<4>(&HARDWARE)),
        group(cycle::<8>(&HARDWARE)),
    ]);
    all.extend([
        group(["task-clock", "page-faults"]),
        group(SOFTWARE),
        group(cycle::<8>(&SOFTWARE)),
    ]);
    all.extend(["instructions", "task-clock"].map(multiplexed));
    all.extend(["instructions", "task-clock", "page-faults"].map(after_a_switch));
    all.extend(["instructions", "task-clock", "page-faults"].map(open));
    all.push(fault());
    all.extend(crate::recording::comparisons());
    all
}

fn cycle<const N: usize>(events: &[&'static str]) -> [&'static str; N] {
    std::array::from_fn(|index| events[index % events.len()])
}

fn counter(event: &'static str) -> impl Fn() -> Option<Counter> {
    move || Counter::open(event).ok()
}

fn read(event: &'static str) -> Comparison {
    let boxed = move || {
        Some(black_box(Box::new(Counter::open(event).ok()?) as Box<dyn Reader<Value = u64>>))
    };
    let mut comparison = compare!(format!("read {event}");
        contender("pmcount", counter(event), |counter| counter.read().unwrap()),
        contender("pmcount dyn", boxed, |reader| reader.read().unwrap()),
        contender("manual's loop", move || Manual::open(event), Manual::read),
        #[cfg(libperf)]
        contender("libperf", move || Libperf::open(event), Libperf::read),
        contender("read(2)", move || Bare::open(event), Bare::read),
        #[cfg(target_arch = "x86_64")]
        contender("perf-event2", move || perf_event2::counter(event), |counter| counter.borrow_mut().read().unwrap()),
    );
    match event {
        "task-clock" => {
            comparison.contenders.push(stateless("thread CPU clock", peers::thread_cpu_clock))
        }
        "page-faults" | "context-switches" => {
            comparison.contenders.push(stateless("getrusage", peers::getrusage))
        }
        _ => {}
    }
    comparison
}

#[inline(always)]
fn fenced<T: std::ops::Sub>(read: impl Fn() -> T) -> T::Output {
    fence();
    let start = read();
    fence();
    fence();
    read() - start
}

fn measure(event: &'static str) -> Comparison {
    compare!(format!("measure {event}");
        contender("pmcount", counter(event), |counter| counter.measure(|| ()).unwrap().1),
        contender("manual's loop", move || Manual::open(event), |manual| fenced(|| manual.read())),
        #[cfg(libperf)]
        contender("libperf", move || Libperf::open(event), |event| fenced(|| event.read())),
        contender("read(2)", move || Bare::open(event), |event| fenced(|| event.read())),
    )
}

fn clock() -> Comparison {
    compare!("read time";
        contender("pmcount Clock", || Clock::new().ok(), |clock| clock.read().unwrap()),
        contender("pmcount Counter", counter("time"), |counter| counter.read().unwrap()),
        stateless("bare timer", timer),
        #[cfg(target_arch = "x86_64")]
        contender("quanta", || Some(quanta::Clock::new()), quanta::Clock::now),
        stateless("Instant", Instant::now),
    )
}

fn clock_measure() -> Comparison {
    compare!("measure time";
        contender("pmcount Clock", || Clock::new().ok(), |clock| clock.measure(|| ()).unwrap().1),
        stateless("bare timer", || fenced(timer)),
        stateless("Instant", || Instant::now().elapsed()),
    )
}

fn syscall(event: &'static str) -> Comparison {
    let forced = move || Builder::new().force_syscall().counter(event).ok();
    compare!(format!("read {event} by read(2)");
        contender("pmcount", forced, |counter| counter.read().unwrap()),
        contender("read(2)", move || Bare::open(event), Bare::read),
    )
}

fn group<const N: usize>(events: [&'static str; N]) -> Comparison {
    let sized = move || Some((DynGroup::open(events).ok()?, RefCell::new(vec![0; N])));
    compare!(format!("group of {N} from {}", events[0]);
        contender("pmcount Group", move || Group::open(events).ok(), |group| escape(group.read().unwrap())),
        contender("pmcount read_into", sized, |(group, counts)| group.read_into(&mut counts.borrow_mut()).unwrap()),
        contender("pmcount DynGroup", move || DynGroup::open(events).ok(), |group| group.read().unwrap()[N - 1]),
        contender("pmcount measure", move || Group::open(events).ok(), |group| escape(group.measure(|| ()).unwrap().1)),
        contender("pmcount by read(2)", move || Builder::new().force_syscall().group(events).ok(), |group| escape(group.read().unwrap())),
        #[cfg(target_arch = "x86_64")]
        contender("perf-event2", move || perf_event2::group(&events), |(group, _)| group.borrow_mut().read().unwrap()),
    )
}

/// Uses every count without storing any, so that the loop is that of a single read.
#[inline(always)]
fn escape<const N: usize>(counts: [u64; N]) -> u64 {
    counts[1..].iter().for_each(|&count| pmcount_arch::escape(count as *const u8));
    counts[0]
}

fn multiplexed(event: &'static str) -> Comparison {
    compare!(format!("multiplexed {event}");
        contender("pmcount", move || Builder::new().multiplexed([event]).ok(), |events| events.read().unwrap()[0].value()),
        contender("read(2)", move || Bare::open(event), Bare::read),
        #[cfg(target_arch = "x86_64")]
        contender("perf-event2", move || perf_event2::counter(event), |counter| counter.borrow_mut().read_full().unwrap()),
    )
}

/// The times include those of `measure time`, and not the sleeps.
fn after_a_switch(event: &'static str) -> Comparison {
    compare!(format!("read {event} after a switch");
        first_read("pmcount", counter(event), |counter| counter.read().unwrap()),
        #[cfg(libperf)]
        first_read("libperf", move || Libperf::open(event), Libperf::read),
        first_read("read(2)", move || Bare::open(event), Bare::read),
    )
}

fn first_read<S: 'static>(
    name: &'static str,
    open: impl Fn() -> Option<S> + 'static,
    read: fn(&S) -> u64,
) -> Contender {
    let open = move || -> Option<crate::Runner> {
        let (state, clock) = (open()?, Clock::new().ok()?);
        Some(Box::new(move |times| {
            let once = |_| {
                std::thread::sleep(std::time::Duration::from_micros(5));
                clock.measure(|| read(&state)).unwrap().1
            };
            (0..times).map(once).sum()
        }))
    };
    Contender { name, open: Box::new(open) }
}

fn open(event: &'static str) -> Comparison {
    let attributes = move || peers::attributes(event);
    compare!(format!("open and drop {event}");
        contender("pmcount", move || Counter::open(event).ok().map(drop), move |()| drop(Counter::open(event).unwrap())),
        contender("pmcount by read(2)", attributes, move |_| drop(Builder::new().force_syscall().counter(event).unwrap())),
        #[cfg(libperf)]
        contender("libperf", attributes, |&attr| drop(Libperf::with(attr).unwrap())),
        #[cfg(target_arch = "x86_64")]
        contender("perf-event2", attributes, move |_| drop(perf_event2::counter(event).unwrap())),
    )
}

/// What counting faults adds to each of them.
fn fault() -> Comparison {
    const PAGES: usize = 256;
    fn pages<T>(counter: Option<T>) -> Option<(T, *mut u8, Cell<usize>)> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: makes a new mapping, which is never unmapped.
        let start = unsafe {
            libc::mmap(std::ptr::null_mut(), PAGES << 12, libc::PROT_WRITE, flags, -1, 0)
        };
        Some((counter?, start.cast(), Cell::new(0)))
    }
    fn touch<T>((_, start, next): &(T, *mut u8, Cell<usize>)) {
        let page = next.replace((next.get() + 1) % PAGES);
        // SAFETY: stays within the mapping.
        unsafe {
            if page == 0 {
                libc::madvise(start.cast(), PAGES << 12, libc::MADV_DONTNEED);
            }
            start.add(page << 12).write_volatile(1);
        }
    }
    compare!("a page fault";
        contender("pmcount ring", || pages(Counter::open("page-faults").ok()), touch),
        contender("counted", || pages(Bare::open("page-faults")), touch),
        contender("not counted", || pages(Some(())), touch),
    )
}
