//! The kernel takes access or the counter away, and the reader neither dies nor miscounts.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use pmcount::{Builder, Counter, ErrorKind, Group, Reader, Way};

use crate::add_tests;
use crate::subject::{HARDWARE, Subject, assert_agrees};
use crate::support::lane::{USER_ACCESS, set, use_both_harts};
use crate::support::process::{self, End};
use crate::support::work::{nap, two_instruction_loop};
use crate::support::{Lane, Outcome, Suite};

const WITH_SYSCTL: &[Lane] = &[Lane::Riscv64, Lane::K230, Lane::Aarch64, Lane::Hybrid];

pub fn add(suite: &mut Suite) {
    add_tests!(
        suite,
        each_user_access_setting_counts_or_refuses,
        without_the_guard_a_sysctl_change_kills,
        the_sysctl_changes_under_a_live_reader,
        without_the_guard_a_neighbours_exec_kills,
        a_neighbour_execs_with_a_mapped_event,
        a_cpu_wide_event_takes_the_counter,
        an_inherited_event_shows_its_loss,
    );
}

fn settings() -> &'static [u32] {
    if cfg!(target_arch = "riscv64") { &[0, 1, 2] } else { &[0, 1] }
}

fn way(counter: &Counter) -> Way {
    counter.access().events()[0].way
}

/// In the lanes a cycle is an instruction.
#[track_caller]
fn assert_counts_a_loop(counter: &Counter, oracle: &Counter) {
    assert!(assert_agrees(counter, oracle, || two_instruction_loop(10_000)) >= 20_000);
}

fn each_user_access_setting_counts_or_refuses() -> Outcome {
    Lane::among(WITH_SYSCTL)?;
    for &setting in settings() {
        set(USER_ACCESS, setting);
        for event in HARDWARE {
            match Counter::open(event) {
                Ok(counter) => {
                    let access = counter.access();
                    assert_eq!(way(&counter), if setting == 0 { Way::Syscall } else { Way::Page });
                    assert_eq!(
                        access.to_string().contains("perf_user_access=1"),
                        setting == 0,
                        "{access}"
                    );
                    assert_counts_a_loop(&counter, &Subject::of(event).oracle());
                }
                Err(error) => assert!(
                    setting == 2 && error.to_string().contains("perf_user_access"),
                    "{error}"
                ),
            }
        }
    }
    if Lane::current() == Lane::Riscv64 {
        // In mode 2 an `hpmcounter` is never readable.
        assert_eq!(way(&Counter::open("dTLB-load-misses").unwrap()), Way::Syscall);
    }
    Ok(())
}

fn without_the_guard_a_sysctl_change_kills() -> Outcome {
    Lane::among(WITH_SYSCTL)?;
    let end = process::in_child(|| {
        let counter = Subject::of("cycles").open();
        process::on_signal(libc::SIGILL, None);
        change_sysctl_and_read(&counter);
    });
    assert_eq!(end, End::Signal(libc::SIGILL));
    Ok(())
}

fn change_sysctl_and_read(counter: &Counter) {
    let oracle = Subject::of("cycles").oracle();
    for from in settings() {
        for to in settings().iter().filter(|&to| to != from) {
            set(USER_ACCESS, from);
            nap();
            let before = counter.read().unwrap();
            set(USER_ACCESS, to);
            assert!((before..before + 100_000_000).contains(&counter.read().unwrap()));
            assert_counts_a_loop(counter, &oracle);
        }
    }
}

fn the_sysctl_changes_under_a_live_reader() -> Outcome {
    Lane::among(WITH_SYSCTL)?;
    let counter = Subject::of("cycles").open();
    let group = Group::open(["time", "cycles", "instructions"]).unwrap();
    let ((), counts) = group.measure(|| set(USER_ACCESS, 0)).unwrap();
    assert!(counts.iter().all(|count| (1..100_000_000).contains(count)), "{counts:?}");
    change_sysctl_and_read(&counter);
    set(USER_ACCESS, 1);
    nap();
    assert_eq!(way(&counter), Way::Page, "direct again once `lock` has moved");
    Ok(())
}

/// Reads on CPU 0 while a neighbour, which has run there too, calls `exec` on CPU 1.
fn read_beside_exec(keeps_guard: bool) {
    use_both_harts();
    let (mut ours, mut theirs) = UnixStream::pair().unwrap();
    let neighbour = process::fork(move || {
        let _mapped = Subject::of("instructions").open();
        assert!(process::move_to(1));
        theirs.write_all(&[0]).and_then(|()| theirs.read_exact(&mut [0])).unwrap();
        panic!("{}", Command::new("/proc/self/exe").arg("--help").stdout(Stdio::null()).exec());
    });
    let subject = Subject::of("instructions");
    let (counter, oracle) = (subject.open(), subject.oracle());
    if !keeps_guard {
        process::on_signal(libc::SIGILL, None);
    }
    ours.read_exact(&mut [0]).unwrap();
    // A context switch would give the counter back, so let nothing else run here.
    // SAFETY: the call reads only its parameter.
    process::check(unsafe {
        libc::sched_setscheduler(0, libc::SCHED_FIFO, &libc::sched_param { sched_priority: 1 })
    });
    ours.set_nonblocking(true).and_then(|()| ours.write_all(&[0])).unwrap();
    // The `exec` closes the other end.
    while ours.read(&mut [0]).is_err() {
        assert_counts_a_loop(&counter, &oracle);
    }
    assert_counts_a_loop(&counter, &oracle);
    assert_eq!(process::wait(neighbour), End::Exit(0));
    nap();
    subject.assert_way(&counter);
}

fn without_the_guard_a_neighbours_exec_kills() -> Outcome {
    Lane::among(&[Lane::Riscv64])?;
    assert_eq!(process::in_child(|| read_beside_exec(false)), End::Signal(libc::SIGILL));
    Ok(())
}

fn a_neighbour_execs_with_a_mapped_event() -> Outcome {
    Lane::among(&[Lane::Riscv64, Lane::Hybrid])?;
    read_beside_exec(true);
    Ok(())
}

/// CPU-wide pinned events, which outrank a thread's, until no counter is left for `event`.
pub fn take_all_counters(event: &str) -> Vec<Counter> {
    let hogs: Vec<_> =
        (0..40).map_while(|_| Builder::new().all_cpus().counter(event).ok()).collect();
    assert!((1..40).contains(&hogs.len()), "{} CPU-wide events fit", hogs.len());
    hogs
}

pub const SCARCE: &str =
    if cfg!(target_arch = "riscv64") { "dTLB-load-misses" } else { "instructions" };

fn a_cpu_wide_event_takes_the_counter() -> Outcome {
    Lane::among(&[Lane::Riscv64, Lane::Aarch64, Lane::Hybrid])?;
    let mut counter = Counter::open(SCARCE).unwrap();
    let mut group = Group::open(["task-clock", SCARCE]).unwrap();
    let clock = Subject::of("task-clock").open();
    let before = counter.read().unwrap();

    let mut hogs = Vec::new();
    assert_eq!(
        counter.measure(|| hogs = take_all_counters(SCARCE)).unwrap_err().kind(),
        ErrorKind::Displaced
    );
    assert_eq!(counter.resume().unwrap_err().kind(), ErrorKind::Displaced);
    assert_eq!(Counter::open(SCARCE).unwrap_err().kind(), ErrorKind::DoesNotFit);
    crate::behaviour::assert_counts(Subject::of("task-clock"), &clock);
    drop(hogs);
    nap();
    assert_eq!(counter.read().unwrap_err().kind(), ErrorKind::Displaced);

    counter.resume().unwrap();
    assert!(counter.read().unwrap() >= before);
    assert_eq!(way(&counter), Way::Page);
    // It shares the event that counts again, and must still learn of the gap.
    assert_eq!(group.read().unwrap_err().kind(), ErrorKind::Displaced);
    group.resume().unwrap();
    let pages = crate::support::work::FreshPages::new();
    assert!(group.measure(|| pages.touch(50)).unwrap().1[1] >= 50);
    Ok(())
}

fn an_inherited_event_shows_its_loss() -> Outcome {
    Lane::among(&[Lane::Riscv64, Lane::Aarch64])?;
    let mut counter = Builder::new().inherit().counter(SCARCE).unwrap();
    nap();
    counter.read().unwrap();
    std::thread::spawn(|| drop(take_all_counters(SCARCE))).join().unwrap();
    assert_eq!(counter.read().unwrap_err().kind(), ErrorKind::Displaced);
    counter.resume().unwrap();
    counter.measure(nap).unwrap();
    Ok(())
}
