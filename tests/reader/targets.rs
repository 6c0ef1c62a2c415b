//! The builder's other choices: multiplexing, other targets, and several core types.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::thread;

use pmcount::{Builder, Counter, ErrorKind, Group, Reader, Way};

use crate::add_tests;
use crate::behaviour::assert_counts;
use crate::limits::too_many_events;
use crate::subject::Subject;
use crate::support::lane::{require_perf, require_pmu};
use crate::support::process::{self, End};
use crate::support::work::{FreshPages, nap, two_instruction_loop};
use crate::support::{Lane, Outcome, Suite, require};

pub fn add(suite: &mut Suite) {
    add_tests!(
        suite,
        multiplexed_events_give_marked_estimates,
        multiplexed_events_that_fit_are_exact,
        inheritance_takes_in_new_threads,
        another_process_is_counted_by_read_2,
        a_command_is_counted_from_its_exec,
        whole_cpus_are_counted_by_read_2,
        a_loop_counts_the_same_on_either_core_type,
        an_unused_core_type_adds_zero,
        one_core_types_event_counts_only_there,
    );
}

fn multiplexed_events_give_marked_estimates() -> Outcome {
    let lane = Lane::among(&[Lane::Riscv64, Lane::Aarch64, Lane::Hybrid])?;
    let subject = Subject::of("instructions");
    let exact = subject.open();
    let events = Builder::new().multiplexed(too_many_events()).unwrap();
    assert!(!events.access().is_direct());
    // The rotation moves the pinned event's `lock`, and on RISC-V its counter.
    let work = || {
        let mut last = 0;
        for _ in 0..40_000 {
            two_instruction_loop(500);
            let count = exact.read().unwrap();
            assert!((last + 1000..last + 100_000_000).contains(&count), "{count} after {last}");
            last = count;
        }
    };
    let (((), truth), estimates) = events.measure(|| exact.measure(work).unwrap()).unwrap();
    for estimate in estimates.iter() {
        assert!((0.1..0.99).contains(&estimate.coverage()), "{estimate:?}");
        let value = estimate.value().unwrap();
        // On Arm they all count instructions or cycles, which are the same under emulation.
        assert!(lane == Lane::Riscv64 || value.abs_diff(truth) < truth / 10, "{value} of {truth}");
    }
    assert_counts(subject, &exact);
    Ok(())
}

fn multiplexed_events_that_fit_are_exact() -> Outcome {
    let mut names = vec!["time", "{task-clock,page-faults}", "context-switches"];
    names.extend(require_pmu().is_ok().then_some("instructions"));
    let (events, pages, cpus) =
        (Builder::new().multiplexed(&names).unwrap(), FreshPages::new(), process::allowed_cpus());
    let work = || {
        for &cpu in cpus.iter().take(2) {
            process::move_to(cpu);
            pages.touch(10);
            nap();
        }
    };
    let ((), estimates) = events.measure(work).unwrap();
    for estimate in estimates.iter() {
        assert!(
            estimate.counted() > 0 && estimate.value() == Some(estimate.counted()),
            "{estimate:?}"
        );
    }
    Ok(())
}

fn inheritance_takes_in_new_threads() -> Outcome {
    require_perf()?;
    let mut events = vec!["page-faults"];
    events.extend(require_pmu().is_ok().then_some("instructions"));
    let group = Builder::new().inherit().dyn_group(events).unwrap();
    assert!(group.access().events().iter().all(|event| event.way == Way::Syscall));
    let work = || {
        FreshPages::new().touch(1000);
        two_instruction_loop(1_000_000);
    };
    let ((), counts) = group.measure(|| thread::spawn(work).join().unwrap()).unwrap();
    assert!(
        (1000..1200).contains(&counts[0]) && counts.get(1).is_none_or(|&count| count > 2_000_000),
        "{counts:?}"
    );
    Ok(())
}

fn another_process_is_counted_by_read_2() -> Outcome {
    require_perf()?;
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    let child = process::fork(|| {
        reader.read_exact(&mut [0]).unwrap();
        FreshPages::new().touch(1000);
    });
    let builder = Builder::new().process(child as u32);
    let faults = builder.counter("page-faults").unwrap();
    let cycles = require_pmu().is_ok().then(|| builder.counter("cycles").unwrap());
    FreshPages::new().touch(500);
    writer.write_all(&[0]).unwrap();
    assert_eq!(process::wait(child), End::Exit(0));
    assert!((1000..1200).contains(&faults.read().unwrap()) && !faults.access().is_direct());
    assert!(cycles.is_none_or(|cycles| cycles.read().unwrap() > 0 && !cycles.access().is_direct()));
    assert_eq!(builder.counter("page-faults").unwrap_err().kind(), ErrorKind::NoSuchTarget);
    Ok(())
}

fn a_command_is_counted_from_its_exec() -> Outcome {
    require_perf()?;
    let faults = Builder::new().inherit().start_on_exec().counter("page-faults").unwrap();
    FreshPages::new().touch(5000);
    assert_eq!(faults.read().unwrap(), 0);
    Command::new("/proc/self/exe").arg("--help").stdout(Stdio::null()).status().unwrap();
    assert!((1..5000).contains(&faults.read().unwrap()));
    Ok(())
}

fn whole_cpus_are_counted_by_read_2() -> Outcome {
    require_perf()?;
    require(process::is_root(), "needs root")?;
    let faults = Builder::new().all_cpus().counter("page-faults").unwrap();
    assert!(!faults.access().is_direct());
    let elsewhere = || process::in_child(|| FreshPages::new().touch(1000));
    assert!(faults.measure(elsewhere).unwrap().1 >= 1000);
    let cpus: Vec<_> =
        faults.parts().unwrap().iter().map(|part| part.cpu.unwrap() as usize).collect();
    assert!(process::allowed_cpus().iter().all(|cpu| cpus.contains(cpu)));
    let offline = Builder::new().cpus("4000".parse().unwrap()).counter("page-faults");
    assert_eq!(offline.unwrap_err().kind(), ErrorKind::NoSuchTarget);
    Ok(())
}

fn a_loop_counts_the_same_on_either_core_type() -> Outcome {
    Lane::among(&[Lane::Hybrid])?;
    let counter = Subject::of("instructions").open();
    let on = |cpu| {
        process::move_to(cpu);
        (0..10).map(|_| counter.measure(|| two_instruction_loop(100_000)).unwrap().1).min().unwrap()
    };
    let counts = [0, 1].map(on);
    assert!(counts[0] == counts[1] && (200_000..200_030).contains(&counts[0]), "{counts:?}");

    let group = Group::open(["cycles", "instructions"]).unwrap();
    let hop = || {
        for round in 0..10 {
            process::move_to(round % 2);
            two_instruction_loop(2_000_000);
            assert!(group.access().is_direct());
        }
    };
    let before = counter.parts().unwrap();
    let ((), [cycles, instructions]) = group.measure(hop).unwrap();
    println!("moved {instructions}");
    assert!(
        [cycles, instructions].iter().all(|count| (40_000_000..40_400_000).contains(count)),
        "{cycles} {instructions}"
    );
    for (before, after) in before.iter().zip(counter.parts().unwrap()) {
        assert!((20_000_000..20_300_000).contains(&(after.count - before.count)), "{after:?}");
    }
    Ok(())
}

fn an_unused_core_type_adds_zero() -> Outcome {
    Lane::among(&[Lane::Hybrid])?;
    process::move_to(1);
    let counter = Subject::of("instructions").open();
    assert_counts(Subject::of("instructions"), &counter);
    let used: Vec<_> = counter.parts().unwrap().iter().map(|part| part.count != 0).collect();
    assert_eq!(used, [false, true]);
    Ok(())
}

fn one_core_types_event_counts_only_there() -> Outcome {
    Lane::among(&[Lane::Hybrid])?;
    let pmu = Counter::open("cycles").unwrap().event().encodings()[0].pmu.clone();
    let group = Group::open([&format!("{pmu}/inst_retired/"), "instructions"]).unwrap();
    let estimates = Builder::new().multiplexed([format!("{pmu}/inst_retired/")]).unwrap();
    for cpu in [0, 1] {
        process::move_to(cpu);
        let ((), [there, anywhere]) = group.measure(|| two_instruction_loop(100_000)).unwrap();
        assert!(
            anywhere >= 200_000 && if cpu == 0 { there >= 200_000 } else { there == 0 },
            "{there}"
        );
    }
    let estimate = estimates.read().unwrap()[0];
    assert!(
        estimate.coverage() < 0.9 && estimate.value() == Some(estimate.counted()),
        "{estimate:?}"
    );
    Ok(())
}
