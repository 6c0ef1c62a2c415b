//! Regions, mostly over page faults, whose counts are known on any machine.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Barrier, mpsc};
use std::time::{Duration, Instant};
use std::{panic, thread};

use pmcount::record::RegionReport;
use pmcount::{Counter, Reader, region, report};

use crate::add_tests;
use crate::program::assert_has;
use crate::recorder::take_every_counter;
use crate::support::process::{self, End};
use crate::support::work::{FreshPages, nap, two_instruction_loop};
use crate::support::{Lane, Outcome, Skip, Suite, allocations, lane, require};

pub fn add(suite: &mut Suite) {
    add_tests!(
        suite,
        nest_with_total_and_self_counts,
        merge_live_and_finished_threads,
        recursion_counts_once,
        early_return_and_panic_close_them,
        may_end_out_of_order,
        a_forked_child_starts_afresh,
        work_in_a_thread_local_destructor,
        subtract_their_own_instructions,
        resume_after_a_displacement,
        count_calls_without_descriptors,
        allocate_nothing_after_the_first,
        run_while_a_report_is_stuck,
        a_report_grows_in_proportion,
        take_events_as_people_type_them,
        name_the_cause_of_a_bad_variable,
        default_to_what_the_machine_has,
    );
}

pub fn choose(events: &str) {
    // SAFETY: a test's process starts with one thread.
    unsafe { std::env::set_var("PMCOUNT_EVENTS", events) };
}

/// Pages whose every touch is a hundred faults, so that the odd fault of new code rounds away.
struct Work(FreshPages);

impl Work {
    fn choose() -> Result<Self, Skip> {
        require(Lane::current() != Lane::User, "qemu-user has faults of its own")?;
        choose("page-faults");
        Ok(Self(FreshPages::new()))
    }

    fn units(&self, units: usize) {
        self.0.touch(units * 100);
    }
}

/// Each region's depth, name, calls, and total and self units of work.
#[track_caller]
fn assert_tree(report: &RegionReport, expected: &[(usize, &str, u64, u64, u64)]) {
    let units = |faults: &[u64]| (faults[0] + 20) / 100;
    let rows = (report.regions.iter())
        .map(|it| (it.depth, it.name.as_str(), it.calls, units(&it.total), units(&it.own)));
    assert_eq!(Vec::from_iter(rows), expected, "\n{report}");
}

fn nest_with_total_and_self_counts() -> Outcome {
    let work = Work::choose()?;
    let leaf = |units| {
        let _region = region!("leaf");
        work.units(units);
    };
    for _ in 0..2 {
        let _outer = region!("outer");
        work.units(1);
        leaf(1);
        let _middle = region!(&String::from("middle"));
        leaf(2);
    }
    work.units(1);
    let _open = region!("still open");
    work.units(1);
    let expected = [
        (0, "outer", 2, 8, 2),
        (1, "middle", 2, 4, 0),
        (2, "leaf", 2, 4, 4),
        (1, "leaf", 2, 2, 2),
        (0, "still open", 1, 1, 1),
    ];
    assert_tree(&report(), &expected);
    Ok(())
}

fn merge_live_and_finished_threads() -> Outcome {
    Work::choose()?;
    let job = |units| {
        let work = Work(FreshPages::new());
        let _region = region!("job");
        work.units(units);
    };
    thread::spawn(move || job(1)).join().unwrap();
    let barrier = Barrier::new(2);
    let while_live = thread::scope(|scope| {
        scope.spawn(|| (job(2), barrier.wait(), barrier.wait()));
        job(4);
        barrier.wait();
        (report(), barrier.wait()).0
    });
    for report in [while_live, report()] {
        assert_tree(&report, &[(0, "job", 3, 7, 7)]);
        assert_eq!(report.threads, 3);
    }
    Ok(())
}

fn recursion_counts_once() -> Outcome {
    fn descend(work: &Work, names: &[&str]) {
        let [name, rest @ ..] = names else { return };
        let _region = region!(name);
        descend(work, rest);
        work.units(1);
    }
    descend(&Work::choose()?, &["a", "a", "b", "a", "b", "c"]);
    assert_tree(&report(), &[(0, "a", 3, 6, 3), (1, "b", 2, 3, 2), (2, "c", 1, 1, 1)]);
    Ok(())
}

fn early_return_and_panic_close_them() -> Outcome {
    let work = Work::choose()?;
    fn fail() {
        panic::resume_unwind(Box::new(()))
    }
    // The first unwinding has many faults of its own.
    assert!(panic::catch_unwind(fail).is_err());
    let attempt = |panics: bool| {
        let _region = region!("attempt");
        work.units(1);
        panics.then_some(())?;
        let _inner = region!("failing");
        work.units(1);
        fail();
        Some(())
    };
    assert_eq!(attempt(false), None);
    assert!(panic::catch_unwind(panic::AssertUnwindSafe(|| attempt(true))).is_err());
    drop(region!("after"));
    let expected = [(0, "attempt", 2, 3, 2), (1, "failing", 1, 1, 1), (0, "after", 1, 0, 0)];
    assert_tree(&report(), &expected);
    Ok(())
}

fn may_end_out_of_order() -> Outcome {
    let work = Work::choose()?;
    let (first, second) = (region!("first"), region!("second"));
    drop(first);
    work.units(2);
    drop(second);
    work.units(1);
    assert_tree(&report(), &[(0, "first", 1, 2, 0), (1, "second", 1, 2, 2)]);
    Ok(())
}

fn a_forked_child_starts_afresh() -> Outcome {
    let work = Work::choose()?;
    let mut open = Some(region!("open"));
    let job = |name, units| {
        let _region = region!(name);
        work.units(units);
    };
    job("parent", 3);
    let child = process::in_child(|| {
        job("child", 2);
        open = None;
        job("later", 1);
        let report = report();
        assert_tree(&report, &[(0, "open", 1, 2, 0), (1, "child", 1, 2, 2), (0, "later", 1, 1, 1)]);
        assert_has(&report.to_string(), &["open across a fork"]);
    });
    assert_eq!(child, End::Exit(0));
    job("parent", 1);
    assert_tree(&report(), &[(0, "open", 1, 4, 0), (1, "parent", 2, 4, 4)]);
    Ok(())
}

fn work_in_a_thread_local_destructor() -> Outcome {
    struct Cleanup;
    impl Drop for Cleanup {
        fn drop(&mut self) {
            let _region = region!("cleanup");
        }
    }
    thread_local!(static CLEANUP: Cleanup = const { Cleanup });
    let (arm, job) = (|| CLEANUP.with(|_| ()), || drop(region!("job")));
    thread::spawn(move || (job(), arm())).join().unwrap();
    thread::spawn(move || (arm(), job())).join().unwrap();
    let report = report();
    assert_eq!(report.region(["job"]).unwrap().calls, 2);
    // One of the two came after its thread's regions had ended.
    assert_eq!((report.region(["cleanup"]).unwrap().calls, report.missed), (1, 1));
    assert_has(&report.to_string(), &["1 call not counted"]);
    Ok(())
}

fn subtract_their_own_instructions() -> Outcome {
    Lane::among(&[Lane::Aarch64])?;
    choose("cycles,instructions");
    for _ in 0..1000 {
        let _outer = region!("outer");
        two_instruction_loop(1000);
        let _inner = region!("inner");
        two_instruction_loop(500);
    }
    let report = report();
    for (region, known) in report.regions.iter().zip([2_000_000, 1_000_000]) {
        assert!(region.own[1].abs_diff(known) <= known / 100, "{report}");
        assert_eq!(region.ratios[0].name, "IPC");
    }
    Ok(())
}

fn resume_after_a_displacement() -> Outcome {
    Lane::among(&[Lane::Aarch64])?;
    choose("instructions");
    let job = |name| {
        let _region = region!(name);
        two_instruction_loop(5000);
    };
    job("before");
    let rival = take_every_counter();
    job("during");
    drop(rival);
    job("after");
    let report = report();
    let [during, after] = ["during", "after"].map(|name| report.region([name]).unwrap());
    assert_eq!((during.calls, during.lost, during.own[0], after.lost), (1, 1, 0, 0), "{report}");
    assert!(after.own[0].abs_diff(10_000) <= 100, "{report}");
    assert_has(&report.to_string(), &["lost its counter"]);
    Ok(())
}

fn count_calls_without_descriptors() -> Outcome {
    lane::require_perf()?;
    choose("page-faults");
    drop(region!("first"));
    process::set_limit(libc::RLIMIT_NOFILE as _, 0);
    thread::spawn(|| drop(region!("starved"))).join().unwrap();
    let report = report();
    let starved = report.region(["starved"]).unwrap();
    assert_eq!((starved.calls, starved.lost), (1, 1));
    assert_has(&report.to_string(), &["lost", "descriptor"]);
    Ok(())
}

fn allocate_nothing_after_the_first() -> Outcome {
    let nested = || {
        let _outer = region!("outer");
        let _inner = region!("inner");
    };
    let before = allocations::bytes();
    nested();
    assert!(allocations::bytes() - before <= 64 << 10);
    let before = allocations::calls();
    (0..1000).for_each(|_| nested());
    nap();
    nested();
    assert_eq!(allocations::calls(), before);
    assert_eq!(report().region(["outer", "inner"]).unwrap().calls, 1002);
    Ok(())
}

fn enter_each(numbers: std::ops::Range<u32>) {
    numbers.for_each(|number| drop(region!(&number.to_string())));
}

/// A signal holds the reporting thread at some point of its work, nearly all of which is under
/// the lock.
fn run_while_a_report_is_stuck() -> Outcome {
    static HELD: AtomicU32 = AtomicU32::new(0);
    static FREED: AtomicU32 = AtomicU32::new(0);
    extern "C" fn hold(_: i32, _: *mut libc::siginfo_t, _: *mut libc::c_void) {
        let (turn, start) = (HELD.fetch_add(1, SeqCst), Instant::now());
        while FREED.load(SeqCst) == turn {
            assert!(start.elapsed() < Duration::from_secs(60), "a region waited for the report");
            nap();
        }
    }
    choose("time");
    enter_each(0..300);
    process::on_signal(libc::SIGALRM, Some(hold));
    let (started, has_started) = mpsc::channel();
    let reporter = thread::spawn(move || {
        started.send(()).unwrap();
        while HELD.load(SeqCst) < 5 {
            let (_alarms, held) = (process::Alarms::every(3000), HELD.load(SeqCst));
            while HELD.load(SeqCst) == held {
                report();
            }
        }
    });
    has_started.recv().unwrap();
    while !reporter.is_finished() {
        if HELD.load(SeqCst) != FREED.load(SeqCst) {
            drop(region!("0"));
            FREED.fetch_add(1, SeqCst);
        }
        nap();
    }
    assert!(report().region(["0"]).unwrap().calls >= 6);
    Ok(())
}

fn a_report_grows_in_proportion() -> Outcome {
    Lane::among(&[Lane::Aarch64])?;
    choose("instructions");
    let instructions = Counter::open("instructions").unwrap();
    let [small, large] = [0..1000, 1000..10_000].map(|numbers| {
        enter_each(numbers);
        instructions.measure(|| report().to_string()).unwrap().1
    });
    assert!(large <= small * 11, "{small} and {large} instructions");
    Ok(())
}

fn names(report: &RegionReport) -> Vec<String> {
    report.events.iter().map(|label| label.name().to_lowercase()).collect()
}

fn take_events_as_people_type_them() -> Outcome {
    choose(" Time ,, PAGE-FAULTS, ");
    drop(region!("job"));
    assert_eq!(names(&report()), ["time", "page-faults"]);
    assert_eq!(report().missing, []);
    Ok(())
}

fn name_the_cause_of_a_bad_variable() -> Outcome {
    choose("task-clock,page-fualts");
    drop(region!("job"));
    assert_eq!(names(&report()), ["time"]);
    assert_has(&report().to_string(), &["job", "PMCOUNT_EVENTS", "page-fualts", "page-faults"]);
    Ok(())
}

fn default_to_what_the_machine_has() -> Outcome {
    choose(" , ");
    drop(region!("job"));
    let (report, has_pmu) = (report(), lane::require_pmu().is_ok());
    assert_eq!(names(&report).len(), if has_pmu { 6 } else { 4 }, "{report}");
    assert_eq!(report.missing.iter().any(|missing| missing.events == "cycles"), !has_pmu);
    Ok(())
}
