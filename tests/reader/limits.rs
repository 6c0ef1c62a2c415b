//! Refusals that name their cause, and the limits on mappings and descriptors.

use std::process::Command;
use std::sync::Barrier;
use std::{fs, thread};

use pmcount::{Builder, Counter, DynGroup, Error, ErrorKind, Group, Reader, Way};

use crate::add_tests;
use crate::behaviour::assert_counts;
use crate::subject::{Mode, SOFTWARE, Subject};
use crate::support::lane::{PARANOID, has_perf, require_perf, require_pmu, set};
use crate::support::work::FreshPages;
use crate::support::{Lane, Outcome, Suite, process, require};

pub fn add(suite: &mut Suite) {
    add_tests!(
        suite,
        a_misspelt_name_offers_the_nearest,
        a_missing_pmu_is_named,
        seccomp_is_named,
        an_absent_system_call_is_named,
        the_paranoid_level_is_named,
        debians_default_leaves_the_software_events,
        a_pmu_without_a_filter_says_so,
        kernel_and_user_mode_are_told_apart,
        a_group_that_does_not_fit_is_refused,
        an_event_that_the_firmware_lacks_is_refused,
        two_thousand_counters_pass_the_mapping_limit,
        the_descriptor_limit_is_named,
        nothing_crosses_exec,
    );
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(
    result: pmcount::Result<T>,
    kind: ErrorKind,
    words: &str,
) -> Error {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    error
}

fn a_misspelt_name_offers_the_nearest() -> Outcome {
    assert_refused(Counter::open("page-fualts"), ErrorKind::BadEvent, "page-faults");
    Ok(())
}

fn a_missing_pmu_is_named() -> Outcome {
    require_perf()?;
    require(require_pmu().is_err(), "this machine has a PMU")?;
    let error =
        assert_refused(Group::open(["task-clock", "cycles"]), ErrorKind::NoPmu, "no hardware PMU");
    assert_eq!(error.raw_os_error(), Some(libc::ENOENT));
    assert!(!error.to_string().contains("paranoid"));
    assert_eq!(process::perf_resources(), (0, 0));
    Ok(())
}

fn assert_only_software_works(kind: ErrorKind, words: &str) {
    let error = assert_refused(Group::open(["page-faults", "cycles"]), kind, words);
    assert!(error.to_string().contains("`cycles`"), "{error}");
    assert!(Counter::open("page-faults:u").is_err(), "getrusage cannot leave the kernel out");
    let (group, pages) = (Group::open(SOFTWARE).unwrap(), FreshPages::new());
    let access = group.access();
    assert!(
        access.events()[1..].iter().all(|event| event.way == Way::NoPerf && event.scope.kernel),
        "{access}"
    );
    let faults = Group::open(["minor-faults", "major-faults"]).unwrap();
    let ((), [minor, major]) = faults.measure(|| pages.touch(50)).unwrap();
    assert!(minor >= 50 && major < 50);
}

fn seccomp_is_named() -> Outcome {
    process::deny(libc::SYS_perf_event_open, libc::EPERM)?;
    assert_only_software_works(ErrorKind::Seccomp, "--cap-add PERFMON");
    Ok(())
}

fn an_absent_system_call_is_named() -> Outcome {
    if Lane::current() != Lane::User {
        process::deny(libc::SYS_perf_event_open, libc::ENOSYS)?;
    }
    assert_only_software_works(ErrorKind::NoPerf, "qemu-user");
    Ok(())
}

fn the_paranoid_level_is_named() -> Outcome {
    require(Lane::current().is_guest(), "changes a sysctl")?;
    set(PARANOID, 2);
    process::drop_privileges();
    let denied = ErrorKind::PermissionDenied;
    assert_refused(Counter::open("page-faults:k"), denied, "at 1 or less, and it is 2");
    assert_refused(
        Builder::new().all_cpus().counter("cpu-clock"),
        denied,
        "at 0 or less, and it is 2",
    );
    if matches!(Lane::current(), Lane::K230 | Lane::K230Old) {
        assert_refused(Counter::open("cycles"), denied, "cannot leave the kernel out");
    }
    Ok(())
}

fn debians_default_leaves_the_software_events() -> Outcome {
    require(Lane::current().is_guest(), "changes a sysctl")?;
    set(PARANOID, 3);
    process::drop_privileges();
    assert!(!has_perf());
    assert_only_software_works(ErrorKind::PermissionDenied, "it is 3");
    Ok(())
}

fn a_pmu_without_a_filter_says_so() -> Outcome {
    Lane::among(&[Lane::K230, Lane::K230Old])?;
    assert_refused(Counter::open("cycles:u"), ErrorKind::CannotFilter, "leave the modifier out");
    let access = Counter::open("cycles").unwrap().access();
    assert!(access.events()[0].scope.kernel && access.to_string().contains("includes the kernel"));
    Ok(())
}

fn kernel_and_user_mode_are_told_apart() -> Outcome {
    Lane::among(&[Lane::Aarch64])?;
    let group =
        Group::open(["instructions", "instructions:u", "instructions:k", "instructions:uk"])
            .unwrap();
    let pages = FreshPages::new();
    let ((), [default, user, kernel, both]) = group.measure(|| pages.touch(100)).unwrap();
    assert!(default.abs_diff(user) < 100 && user < 2000 && kernel > 20_000, "{user} {kernel}");
    assert!((user + kernel).abs_diff(both) < both / 50, "{user} + {kernel} against {both}");
    Ok(())
}

/// More different events than any lane has counters.
pub fn too_many_events() -> Vec<String> {
    if cfg!(target_arch = "riscv64") {
        let names = ["dTLB-load-misses", "dTLB-store-misses", "iTLB-load-misses"];
        names
            .iter()
            .flat_map(|name| ["u", "k", "uk"].map(|mode| format!("{name}:{mode}")))
            .collect()
    } else {
        let names = ["instructions", "r08", "r11"];
        names
            .iter()
            .flat_map(|name| ["u", "uk", "uh"].map(|mode| format!("{name}:{mode}")))
            .collect()
    }
}

fn a_group_that_does_not_fit_is_refused() -> Outcome {
    Lane::among(&[Lane::Riscv64, Lane::Aarch64, Lane::Hybrid])?;
    let events = too_many_events();
    let earlier = Subject::of("cycles").open();
    assert_refused(DynGroup::open(&events), ErrorKind::DoesNotFit, "too few free counters");
    assert_refused(
        Builder::new().multiplexed([format!("{{{}}}", events.join(","))]),
        ErrorKind::DoesNotFit,
        "too few",
    );
    let one_by_one: pmcount::Result<Vec<_>> =
        events.iter().map(|event| Counter::open(event)).collect();
    assert_refused(one_by_one, ErrorKind::DoesNotFit, "multiplexing");
    assert_counts(Subject::of("cycles"), &earlier);
    drop(earlier);
    assert_eq!(process::perf_resources(), (0, 0));
    Ok(())
}

fn an_event_that_the_firmware_lacks_is_refused() -> Outcome {
    Lane::among(&[Lane::K230, Lane::K230Old])?;
    for event in ["l1d_read_miss", "r2d"] {
        assert_refused(
            Counter::open(event),
            ErrorKind::DoesNotFit,
            "riscv,raw-event-to-mhpmcounters",
        );
    }
    Ok(())
}

fn two_thousand_counters_pass_the_mapping_limit() -> Outcome {
    const EVENTS: [&str; 5] =
        ["task-clock", "cpu-clock", "page-faults", "minor-faults", "context-switches"];
    const THREADS: usize = 2000 / EVENTS.len();
    require_perf()?;
    if process::is_root() {
        process::set_limit(libc::RLIMIT_NOFILE as _, 4096);
    }
    process::set_limit(libc::RLIMIT_MEMLOCK as _, 0);
    process::drop_privileges();
    let number = |path| fs::read_to_string(path).unwrap().trim().parse::<i64>().unwrap();
    let allowance =
        number("/proc/sys/kernel/perf_event_mlock_kb") / 4 * process::allowed_cpus().len() as i64;
    require(number(PARANOID) >= 0 && allowance < 2000, "the mapping limit is out of reach here")?;

    let all_open = Barrier::new(THREADS);
    let count = || {
        let counters = EVENTS.map(Counter::open);
        all_open.wait();
        let (counters, pages) = (counters.map(Result::unwrap), FreshPages::new());
        for (counter, event) in counters.iter().zip(EVENTS) {
            let is_faults = event.ends_with("faults");
            let subject = Subject::of(if is_faults { "page-faults" } else { event });
            let measure = || {
                counter
                    .measure(|| {
                        if event.ends_with("clock") {
                            crate::support::work::two_instruction_loop(5000);
                            500
                        } else {
                            subject.work(&pages)
                        }
                    })
                    .unwrap()
            };
            let (least, counted) =
                (0..2).map(|_| measure()).min_by_key(|&(_, counted)| counted).unwrap();
            assert!(
                counted >= least && (!is_faults || counted == least),
                "{counted}: {}",
                counter.access()
            );
        }
        counters
            .iter()
            .filter(|counter| counter.access().to_string().contains("mapping limit"))
            .count()
    };
    let fallen_back: usize = thread::scope(|scope| {
        let spawn =
            |_| thread::Builder::new().stack_size(128 << 10).spawn_scoped(scope, count).unwrap();
        let threads: Vec<_> = (0..THREADS).map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    assert!((1..2000).contains(&fallen_back), "{fallen_back}");
    assert_eq!(process::perf_resources(), (0, 0));
    assert!(Counter::open("page-faults").unwrap().access().is_direct(), "the allowance is back");
    Ok(())
}

fn the_descriptor_limit_is_named() -> Outcome {
    require_perf()?;
    process::drop_privileges();
    process::set_limit(libc::RLIMIT_NOFILE as _, 64);
    let subject = Subject { event: "page-faults", mode: Mode::Syscall };
    let counters: Vec<_> =
        (0..64).map_while(|_| subject.builder().counter(subject.event).ok()).collect();
    for event in ["task-clock", "page-faults"] {
        assert_refused(Counter::open(event), ErrorKind::OutOfDescriptors, "ulimit -n");
    }
    drop(counters);
    assert_eq!(process::perf_resources(), (0, 0));
    // The failures must not have been taken for a verdict on the machine.
    Subject::of("task-clock").open();
    Ok(())
}

pub const REPORT_RESOURCES: &str = "--report-perf-resources";

fn nothing_crosses_exec() -> Outcome {
    require_perf()?;
    let _open = (Group::open(SOFTWARE).unwrap(), Counter::open("cycles"));
    let output = Command::new("/proc/self/exe").arg(REPORT_RESOURCES).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), "(0, 0)");
    Ok(())
}
