//! Counts that have one right answer.

use std::hint::black_box;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use pmcount::{Builder, Counter, ErrorKind, Group, Reader, SwitchWatch, Way};

use crate::add_tests;
use crate::subject::{Mode, Subject, assert_agrees};
use crate::support::lane::{PARANOID, require_perf, require_pmu, set};
use crate::support::work::{FreshPages, nap, switches, two_instruction_loop, undisturbed};
use crate::support::{Lane, Outcome, Suite, process, require};

pub fn add(suite: &mut Suite) {
    add_tests!(
        suite,
        a_measured_loop_has_a_small_constant_floor,
        a_loop_counts_its_instructions,
        an_hpmcounter_is_read_directly,
        a_raw_event_counts_on_the_k230,
        the_named_instructions_count,
        sixteen_firmware_events_count_or_are_refused,
        firmware_events_use_read_2,
        a_32_bit_counter_wraps_unseen,
        fresh_pages_are_faults,
        a_million_fresh_pages_are_a_million_faults,
        switches_equal_getrusage,
        task_clock_follows_read_2_and_skips_sleep,
        an_interruption_is_noticed,
        migrations_are_counted_or_refused,
    );
}

fn a_measured_loop_has_a_small_constant_floor() -> Outcome {
    Lane::among(&[Lane::Aarch64])?;
    #[inline(never)]
    fn measure(counter: &Counter, turns: u64) -> u64 {
        counter.measure(move || two_instruction_loop(turns)).unwrap().1
    }
    let counter = Subject::of("instructions").open();
    let floors = [1, 2, 10, 1000, 123_456, 5_000_000].map(|turns| {
        // The first measurement after a switch refreshes the cache, and must not show it.
        nap();
        undisturbed(|| measure(&counter, black_box(turns))) - 2 * turns
    });
    println!("floor {}", floors[0]);
    assert!(floors[0] <= 14 && floors.iter().all(|&floor| floor == floors[0]), "{floors:?}");
    Ok(())
}

fn a_loop_counts_its_instructions() -> Outcome {
    require_pmu()?;
    for mode in [Mode::Default, Mode::Syscall] {
        let counter = Subject { event: "instructions", mode }.open();
        let count = || counter.measure(|| two_instruction_loop(250_000)).unwrap().1;
        let least = (0..10).map(|_| count()).min().unwrap();
        assert!((500_000..502_500).contains(&least), "{mode:?}: {least}");
    }
    Ok(())
}

fn an_hpmcounter_is_read_directly() -> Outcome {
    Lane::among(&[Lane::Riscv64])?;
    let (subject, pages) = (Subject::of("dTLB-load-misses"), FreshPages::new());
    let counter = Counter::open(subject.event).unwrap();
    assert_eq!(counter.access().events()[0].way, Way::Page);
    let misses = assert_agrees(&counter, &subject.oracle(), || pages.touch(200));
    assert!(misses >= 200, "{misses}");
    Ok(())
}

/// The way that the C908's own events take, with a code that QEMU counts.
fn a_raw_event_counts_on_the_k230() -> Outcome {
    let lane = Lane::among(&[Lane::K230, Lane::K230Old])?;
    process::drop_privileges();
    let (subject, pages) = (Subject::of("r10019"), FreshPages::new());
    let counter = Counter::open(subject.event).unwrap();
    assert_eq!(
        counter.access().events()[0].way,
        if lane == Lane::K230 { Way::Page } else { Way::Syscall }
    );
    let misses = assert_agrees(&counter, &subject.oracle(), || pages.touch(200));
    assert!(misses >= 200, "{misses}");
    Ok(())
}

/// Some firmware cannot use its last counter.
fn sixteen_firmware_events_count_or_are_refused() -> Outcome {
    Lane::among(&[Lane::Riscv64])?;
    let events = Vec::from_iter((0..16).map(|code| format!("r{:x}", 1u64 << 63 | code)));
    for size in [8, 16] {
        match pmcount::DynGroup::open(&events[..size]) {
            Ok(group) => assert!(group.measure(nap).unwrap().1.iter().all(|&count| count < 100)),
            Err(error) => assert!(size == 16 && error.kind() == ErrorKind::DoesNotFit, "{error}"),
        }
    }
    Ok(())
}

fn the_named_instructions_count() -> Outcome {
    Lane::among(&[Lane::K230, Lane::K230Old, Lane::Aarch64])?;
    // The kernel starts the registers, and opens them, only for an event.
    let _events = Group::open(["cycles", "instructions"]).unwrap();
    let registers: &[fn() -> u64] = &[
        #[cfg(target_arch = "riscv64")]
        pmcount_arch::riscv64::rdcycle,
        #[cfg(target_arch = "riscv64")]
        pmcount_arch::riscv64::rdinstret,
        #[cfg(target_arch = "aarch64")]
        pmcount_arch::aarch64::pmccntr,
        #[cfg(target_arch = "aarch64")]
        pmcount_arch::aarch64::pmevcntr::<0>,
    ];
    for read in registers {
        let count = || {
            let start = read();
            two_instruction_loop(1000);
            read().wrapping_sub(start) as u32
        };
        assert!((2000..2020).contains(&(0..3).map(|_| count()).min().unwrap()));
    }
    Ok(())
}

fn firmware_events_use_read_2() -> Outcome {
    Lane::among(&[Lane::Riscv64, Lane::K230])?;
    let cycles = Subject::of("cycles").open();
    // Firmware event 4 counts illegal instructions.
    let illegal = Counter::open("r8000000000000004").unwrap();
    assert_eq!(illegal.access().events()[0].way, Way::Syscall);
    #[cfg(target_arch = "riscv64")]
    {
        extern "C" fn step_over(_: i32, _: *mut libc::siginfo_t, context: *mut libc::c_void) {
            // SAFETY: this is the handler of `context`, whose first register is the address.
            unsafe { (*context.cast::<libc::ucontext_t>()).uc_mcontext.__gregs[0] += 4 };
        }
        process::on_signal(libc::SIGILL, Some(step_over));
        let ten_faults = || (0..10).for_each(|_| _ = pmcount_arch::riscv64::hpmcounter::<31>());
        assert_eq!(illegal.measure(ten_faults).unwrap().1, 10);
    }
    drop(illegal);
    crate::behaviour::assert_counts(Subject::of("cycles"), &cycles);
    Ok(())
}

fn a_32_bit_counter_wraps_unseen() -> Outcome {
    Lane::among(&[Lane::Aarch64])?;
    let counter = Subject::of("instructions").open();
    // The kernel starts the counter 2^31 short of its overflow.
    for _ in 0..23 {
        let ((), count) = counter.measure(|| two_instruction_loop(50_000_000)).unwrap();
        assert!((100_000_000..100_002_000).contains(&count), "{count}");
    }
    assert!(counter.read().unwrap() > 1 << 31);
    Ok(())
}

fn assert_faults(sizes: &[usize]) -> Outcome {
    require(Lane::current() != Lane::User, "qemu-user has page faults of its own")?;
    process::drop_privileges();
    let (counter, pages) = (Subject::of("page-faults").open(), FreshPages::new());
    let measure = |size| counter.measure(|| pages.touch(size)).unwrap().1;
    // The measuring code has faults of its own the first time, and so does the cold path.
    counter.measure(nap).unwrap();
    measure(1);
    for &size in sizes {
        // A host may reclaim a page of the program meanwhile, which is then a true fault.
        let counts: Vec<_> =
            (0..3).map(|_| measure(size)).take_while(|&count| count != size as u64).collect();
        assert!(
            counts.len() < 3 && counts.iter().all(|&count| count > size as u64),
            "{counts:?} for {size}"
        );
    }
    Ok(())
}

fn fresh_pages_are_faults() -> Outcome {
    assert_faults(&[0, 1, 2, 10, 511, 512, 513, 1000, 20_000])
}

fn a_million_fresh_pages_are_a_million_faults() -> Outcome {
    let is_quick = matches!(Lane::current(), Lane::Host | Lane::Aarch64 | Lane::User);
    require(
        is_quick || std::env::var_os("PMCOUNT_SOAK").is_some(),
        "slow to emulate; set PMCOUNT_SOAK",
    )?;
    assert_faults(&[1_000_000])
}

/// Runs `work` while another thread competes for each CPU.
pub fn under_competition<T>(work: impl FnOnce() -> T) -> T {
    let done = &AtomicBool::new(false);
    thread::scope(|scope| {
        for cpu in process::allowed_cpus().into_iter().take(2) {
            scope.spawn(move || {
                process::move_to(cpu);
                while !done.load(Relaxed) {
                    two_instruction_loop(100_000);
                    nap();
                }
            });
        }
        let output = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        done.store(true, Relaxed);
        output.unwrap()
    })
}

fn switches_equal_getrusage() -> Outcome {
    process::drop_privileges();
    let counter = Subject::of("context-switches").open();
    let both = || undisturbed(|| (counter.read().unwrap(), switches()));
    let (start, cpus) = (both(), process::allowed_cpus());
    under_competition(|| {
        for round in 0..600 {
            nap();
            two_instruction_loop(10_000);
            process::move_to(cpus[round / 20 % cpus.len()]);
        }
    });
    let end = both();
    assert_eq!(end.0 - start.0, end.1 - start.1);
    assert!(end.0 - start.0 > 256, "the ring has wrapped");
    Ok(())
}

fn task_clock_follows_read_2_and_skips_sleep() -> Outcome {
    require_perf()?;
    process::drop_privileges();
    let subject = Subject::of("task-clock");
    let (counter, oracle, cpus) = (subject.open(), subject.oracle(), process::allowed_cpus());
    let turns = if Lane::current().is_guest() { 1_000_000 } else { 10_000_000 };
    let mut last = 0;
    let (mut ours, mut kernels) = (0, 0);
    under_competition(|| {
        for round in 0..30 {
            two_instruction_loop(turns);
            // The end of a time slice is where a wrong rate would show most.
            (ours, kernels) = (counter.read().unwrap(), counter.parts().unwrap()[0].count);
            assert!(ours >= last);
            last = ours;
            if round % 2 == 0 { nap() } else { _ = process::move_to(cpus[round / 2 % cpus.len()]) }
        }
    });
    let ours = ours.max(undisturbed(|| {
        kernels = counter.parts().unwrap()[0].count;
        counter.read().unwrap()
    }));
    assert!(ours.abs_diff(kernels) < kernels / 1000, "{ours} against {kernels}");
    assert_agrees(&counter, &oracle, || two_instruction_loop(10 * turns));

    let sleep = || counter.measure(|| thread::sleep(Duration::from_millis(50))).unwrap().1;
    assert!((0..3).map(|_| sleep()).min().unwrap() < 1_000_000, "a sleep was counted");
    subject.assert_way(&counter);
    Ok(())
}

fn an_interruption_is_noticed() -> Outcome {
    let watch = SwitchWatch::open().unwrap();
    assert_eq!(Some(watch.access().events()[0].way), Subject::of("context-switches").way());
    assert!(watch.watch(|| thread::sleep(Duration::from_millis(2))).unwrap().1);
    assert!(!undisturbed(|| watch.watch(|| two_instruction_loop(100)).unwrap().1));
    Ok(())
}

fn migrations_are_counted_or_refused() -> Outcome {
    require_perf()?;
    let cpus = process::allowed_cpus();
    let counts_rightly = |builder: Builder| match builder.counter("cpu-migrations") {
        Ok(counter) => {
            let hop = || (0..10).for_each(|round| _ = process::move_to(cpus[round % cpus.len()]));
            let ((), count) = counter.measure(hop).unwrap();
            assert!(if cpus.len() > 1 { count >= 9 } else { count == 0 }, "{count}");
            true
        }
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::PermissionDenied);
            assert!(error.to_string().contains("perf_event_paranoid"), "{error}");
            false
        }
    };
    for never_moves in ["cpu-migrations:u", "context-switches:u", "task-clock:u"] {
        assert_eq!(Counter::open(never_moves).unwrap_err().kind(), ErrorKind::CannotFilter);
    }
    let is_guest = Lane::current().is_guest();
    assert!(counts_rightly(Builder::new()) || !is_guest);
    if is_guest {
        set(PARANOID, 2);
    }
    process::drop_privileges();
    assert!(!counts_rightly(Builder::new()) || !is_guest);
    Ok(())
}
