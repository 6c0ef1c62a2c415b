//! The recorder over real events.

use pmcount::{Builder, Clock, Counter, DynGroup, Group, Reader, Recorder};

use crate::add_tests;
use crate::program::assert_has;
use crate::support::lane::{self, require_perf};
use crate::support::process::{self, End};
use crate::support::work::{self, FreshPages, two_instruction_loop};
use crate::support::{Lane, Outcome, Suite, allocations, require};

const SOFTWARE: [&str; 4] = ["time", "task-clock", "page-faults", "context-switches"];

pub fn add(suite: &mut Suite) {
    add_tests!(
        suite,
        gives_a_known_instruction_count,
        counts_each_page_fault,
        sets_switched_samples_apart,
        adds_no_system_call_to_watch_switches,
        allocates_nothing_while_recording,
        counts_what_a_fork_loses,
        resumes_after_a_displacement,
        says_when_the_floor_is_stale,
        goes_on_after_a_panic,
        takes_multiplexed_events,
    );
}

fn gives_a_known_instruction_count() -> Outcome {
    Lane::among(&[Lane::Aarch64, Lane::K230, Lane::K230Old])?;
    let mut recorder = Recorder::new(Group::open(["cycles", "instructions"]).unwrap());
    (0..1000).for_each(|_| recorder.measure(|| two_instruction_loop(500)));
    let report = recorder.report();
    let instructions = report.event("instructions").unwrap();
    let is_close = |count: f64| (990.0..=1010.0).contains(&count);
    assert!(is_close(instructions.all.median().unwrap() as f64), "{report}");
    // Elsewhere the count takes in the timer's interrupts.
    let is_user_mode = Lane::current() == Lane::Aarch64;
    assert!(!is_user_mode || is_close(instructions.all.mean().unwrap()), "{report}");
    assert_eq!(report.to_string().contains("includes the kernel"), !is_user_mode, "{report}");
    assert_eq!(report.ratios[0].name, "IPC");
    Ok(())
}

fn counts_each_page_fault() -> Outcome {
    require(Lane::current() != Lane::User, "qemu-user has faults of its own")?;
    let pages = FreshPages::new();
    let mut recorder = Recorder::new(DynGroup::open(SOFTWARE).unwrap());
    (0..101).for_each(|count| recorder.measure(|| pages.touch(count % 11)));
    let report = recorder.report();
    let faults = &report.event(" Page-Faults").unwrap().all;
    assert_eq!([faults.min(), faults.median(), faults.max()], [0, 5, 10].map(Some), "{report}");
    // The loop's own code may come in by a fault.
    assert!((496..=498).contains(&faults.total()), "{report}");
    Ok(())
}

fn assert_sets_naps_apart(reader: impl Reader) {
    let mut recorder = Recorder::new(reader);
    let before = work::switches();
    for turn in 0..1200 {
        recorder.measure(|| {
            let before = (turn % 60 == 0).then(work::switches);
            while before.is_some_and(|before| work::switches() == before) {
                work::nap();
            }
        });
        if turn % 60 == 30 {
            // Between samples, so in none.
            work::nap();
        }
    }
    let (all_switches, report) = (work::switches() - before, recorder.report());
    let switched = report.switched.unwrap();
    assert!((20..=all_switches - 10).contains(&switched), "{report:#}");
    let parts = report.events[0].by_switch.as_ref().unwrap();
    assert_eq!([parts.switched.count(), parts.undisturbed.count()], [switched, 1200 - switched]);
    assert!(parts.switched.median() > parts.undisturbed.median(), "{report:#}");
    assert_has(&format!("{report:#}"), &["  switched", "with a context switch"]);
}

fn sets_switched_samples_apart() -> Outcome {
    assert_sets_naps_apart(Group::open(["time", "cs"]).unwrap());
    if lane::has_perf() {
        assert_sets_naps_apart(Clock::new().unwrap());
    }
    Ok(())
}

fn adds_no_system_call_to_watch_switches() -> Outcome {
    process::deny_perf();
    let mut recorder = Recorder::new(Clock::new().unwrap());
    recorder.measure(work::nap);
    let report = recorder.report();
    assert!(report.switched.is_none() && report.events[0].by_switch.is_none());
    assert_has(&report.to_string(), &["1 sample;", "switches were not watched"]);
    Ok(())
}

fn allocates_nothing_while_recording() -> Outcome {
    let group = Group::open(SOFTWARE).unwrap();
    let before = allocations::bytes();
    let mut recorder = Recorder::new(group);
    assert!(allocations::bytes() - before <= 4 * (64 << 10));
    let before = allocations::calls();
    for turn in 0..3000 {
        recorder.measure(|| {
            if turn % 500 == 0 { work::nap() } else { two_instruction_loop(turn % 99 + 1) }
        });
    }
    assert_eq!(allocations::calls(), before);
    assert_eq!(recorder.report().samples, 3000);
    Ok(())
}

fn counts_what_a_fork_loses() -> Outcome {
    let mut recorder = Recorder::new(Group::open(["time", "task-clock"]).unwrap());
    recorder.measure(|| ());
    let child = process::in_child(|| {
        assert_eq!([1, 2].map(|number| recorder.measure(|| number)), [1, 2]);
        let report = recorder.report();
        assert_eq!((report.samples, report.lost, report.events[0].all.count()), (1, 2, 1));
        assert_has(&report.to_string(), &["2 samples could not be read", "fork"]);
    });
    assert_eq!(child, End::Exit(0));
    recorder.measure(|| ());
    assert_eq!((recorder.report().samples, recorder.report().lost), (2, 0));
    Ok(())
}

/// Takes all six general counters of the Cortex-A53.
pub fn take_every_counter() -> [Counter; 6] {
    [(); 6].map(|()| Builder::new().all_cpus().counter("instructions").unwrap())
}

fn resumes_after_a_displacement() -> Outcome {
    Lane::among(&[Lane::Aarch64])?;
    let mut recorder = Recorder::new(Counter::open("instructions").unwrap());
    let mut measure =
        |times| (0..times).for_each(|_| recorder.measure(|| two_instruction_loop(500)));
    measure(10);
    let rival = take_every_counter();
    measure(3);
    drop(rival);
    measure(11);
    let report = recorder.report();
    assert_eq!((report.samples, report.lost, report.iterations), (20, 4, 24), "{report}");
    assert!(report.events[0].all.min() >= Some(990), "{report}");
    assert_has(&report.to_string(), &["4 samples could not be read", "lost its counter"]);
    Ok(())
}

fn says_when_the_floor_is_stale() -> Outcome {
    Lane::among(&[Lane::Aarch64])?;
    let mut recorder = Recorder::new(Counter::open("instructions").unwrap());
    lane::set(lane::USER_ACCESS, 0);
    work::nap();
    recorder.measure(|| ());
    assert_has(&recorder.report().to_string(), &["floor is out of date", "read(2)"]);
    Ok(())
}

fn goes_on_after_a_panic() -> Outcome {
    let mut recorder = Recorder::new(Clock::new().unwrap());
    let fail = || recorder.measure(|| std::panic::resume_unwind(Box::new(())));
    assert!(std::panic::catch_unwind::<_, ()>(std::panic::AssertUnwindSafe(fail)).is_err());
    assert_eq!(recorder.measure(|| 7), 7);
    assert_eq!(recorder.report().samples, 1);
    Ok(())
}

fn takes_multiplexed_events() -> Outcome {
    require_perf()?;
    let pages = FreshPages::new();
    let mut recorder = Recorder::new(Builder::new().multiplexed(["page-faults"]).unwrap());
    (0..20).for_each(|_| recorder.measure(|| pages.touch(3)));
    assert_eq!(recorder.report().events[0].all.median(), Some(3));
    Ok(())
}
