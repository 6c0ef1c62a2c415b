//! Several events in one reader, and several readers of one event.

use pmcount::{Builder, Counter, DynGroup, ErrorKind, Group, MAX_EVENTS, Reader, Value, Way};

use crate::add_tests;
use crate::behaviour::{assert_counts, traced};
use crate::subject::{HARDWARE, SOFTWARE, Subject};
use crate::support::lane::{require_perf, require_pmu};
use crate::support::work::{FreshPages, nap, two_instruction_loop, undisturbed};
use crate::support::{Lane, Outcome, Suite, process, require};

pub fn add(suite: &mut Suite) {
    add_tests!(
        suite,
        software_members_keep_their_ways,
        hardware_and_software_mix,
        direct_and_called_members_mix,
        values_belong_to_one_moment,
        one_call_reads_a_whole_group,
        two_readers_share_one_counter,
        lists_are_forgiving_and_bounded,
        works_through_dyn,
    );
}

fn assert_ways<R: Reader>(reader: &R, events: &[&'static str]) {
    for (access, &event) in reader.access().events().iter().zip(events) {
        assert!(Subject::of(event).way().is_none_or(|way| way == access.way), "{access}");
    }
}

fn software_members_keep_their_ways() -> Outcome {
    let (group, pages) = (Group::open(SOFTWARE).unwrap(), FreshPages::new());
    assert_ways(&group, &SOFTWARE);
    let work = || {
        pages.touch(7);
        std::thread::sleep(std::time::Duration::from_millis(20));
    };
    let ((), [time, busy, faults, switches]) =
        (0..2).map(|_| group.measure(work).unwrap()).last().unwrap();
    assert!(time > 19_900_000 && busy > 0 && time - busy > 19_000_000, "{time} {busy}");
    assert!(faults == 7 || Lane::current() == Lane::User && faults > 7, "{faults}");
    assert!(switches >= 1);
    Ok(())
}

fn hardware_and_software_mix() -> Outcome {
    require_pmu()?;
    let events = ["task-clock", "cycles", "time", "instructions", "page-faults"];
    let (group, pages) = (Group::open(events).unwrap(), FreshPages::new());
    assert_ways(&group, &events);
    let measure = || group.measure(|| two_instruction_loop(200_000)).unwrap().1;
    let [busy, cycles, time, instructions, faults] =
        (0..8).map(|_| measure()).min_by_key(|counts| counts[3]).unwrap();
    assert!((400_000..400_500).contains(&instructions), "{instructions}");
    assert!(cycles > 50_000 && busy > 10_000 && busy <= time + 1000 && faults == 0);
    assert_eq!(group.measure(|| pages.touch(1)).unwrap().1[4], 1);
    Ok(())
}

fn direct_and_called_members_mix() -> Outcome {
    require_perf()?;
    let (group, pages) =
        (Group::open(["alignment-faults", "page-faults"]).unwrap(), FreshPages::new());
    let ways: Vec<_> = group.access().events().iter().map(|event| event.way).collect();
    assert_eq!(ways, [Way::Syscall, Way::Ring]);
    assert!(!group.access().is_direct());
    group.measure(|| ()).unwrap();
    assert_eq!(group.measure(|| pages.touch(3)).unwrap().1, [0, 3]);
    Ok(())
}

/// The same event twice, with the competition's time slices falling anywhere.
fn values_belong_to_one_moment() -> Outcome {
    let group =
        Group::open(["context-switches", "time", "page-faults", "context-switches"]).unwrap();
    require(group.access().is_direct(), "needs the ring")?;
    let clock = Group::open(["time", "context-switches", "time"]).unwrap();
    process::move_to(process::allowed_cpus()[0]);
    let offset = |counts: [u64; 3]| counts[0].wrapping_sub(counts[2]);
    let first = undisturbed(|| (group.read().unwrap(), clock.read().unwrap()));
    crate::exact::under_competition(|| {
        while group.read().unwrap()[0] < 60 {
            let counts = group.read().unwrap();
            assert_eq!(counts[0].wrapping_sub(counts[3]), first.0[0].wrapping_sub(first.0[3]));
            // Equal to the nanosecond, because the timer is read once.
            assert_eq!(offset(clock.read().unwrap()), offset(first.1));
        }
    });
    Ok(())
}

fn one_call_reads_a_whole_group() -> Outcome {
    require_perf()?;
    let mut events = vec!["page-faults", "task-clock", "minor-faults"];
    if require_pmu().is_ok() && Counter::open("cycles").unwrap().event().encodings().len() == 1 {
        events.extend(HARDWARE);
    }
    let calls = |reads| {
        traced(|| {
            let group = Builder::new().force_syscall().dyn_group(&events).unwrap();
            (0..reads).for_each(|_| _ = group.read().unwrap());
        })
    };
    assert_eq!(calls(110)? - calls(10)?, 100);
    Ok(())
}

/// The K230 has one counter for cycles.
fn two_readers_share_one_counter() -> Outcome {
    require_pmu()?;
    let subject = Subject::of("cycles");
    let by_call = subject.oracle();
    let first = subject.open();
    let resources = process::perf_resources();
    two_instruction_loop(2_000_000);
    let readers: Vec<_> = (0..40).map(|_| subject.open()).collect();
    assert_eq!(process::perf_resources(), resources);
    let types = first.event().encodings().len();
    assert_eq!(resources, (types, types), "one descriptor and one page for each event");
    assert!(readers[0].read().unwrap() + 1_000_000 < first.read().unwrap(), "each starts at 0");

    let group = Group::open(["instructions", "cycles", "cycles"]).unwrap();
    drop((first, by_call));
    nap();
    assert_counts(subject, &readers[39]);
    drop(readers);
    let ((), counts) = group.measure(|| two_instruction_loop(100_000)).unwrap();
    assert!(counts[0] >= 200_000 && counts[1] > 10_000 && counts[2] > 10_000, "{counts:?}");
    drop(group);
    assert_eq!(process::perf_resources(), (0, 0));
    Ok(())
}

fn lists_are_forgiving_and_bounded() -> Outcome {
    let group = DynGroup::open([" Task-Clock ,, {PAGE-FAULTS,time}\r\n", "", "cs,"]).unwrap();
    assert_eq!(group.read().unwrap().len(), 4);
    assert_eq!(DynGroup::open(["time"; MAX_EVENTS]).unwrap().read().unwrap().len(), MAX_EVENTS);
    assert_eq!(Group::open(["page-faults"; 12]).unwrap().read().unwrap().len(), 12);
    for refused in [DynGroup::open(std::iter::repeat("time")), DynGroup::open([" "])] {
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::BadRequest);
    }
    Ok(())
}

fn works_through_dyn() -> Outcome {
    let readers: [Box<dyn Reader<Value = u64>>; 2] =
        [Box::new(pmcount::Clock::new().unwrap()), Box::new(Counter::open("task-clock").unwrap())];
    for reader in readers {
        let earlier = reader.read().unwrap();
        assert!(reader.measure(|| two_instruction_loop(100_000)).unwrap().1 > 10_000);
        assert_eq!(earlier.since(&reader.read().unwrap()), 0, "the wrong order gives 0");
    }
    Ok(())
}
