//! One suite of behaviour, run against every way of reading.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::{panic, ptr, thread};

use pmcount::{Counter, ErrorKind, Reader};

use crate::subject::{Mode, Subject, assert_agrees};
use crate::support::lane::use_both_harts;
use crate::support::process::{self, Alarms, End};
use crate::support::work::{FreshPages, nap};
use crate::support::{Lane, Outcome, Suite, allocations, require};

pub fn add(suite: &mut Suite) {
    macro_rules! for_subjects {
        ($applies:expr; $($test:ident),* $(,)?) => {$(
            for subject in Subject::all().filter($applies) {
                let name = format!("behaviour::{}::{}::{:?}", stringify!($test), subject.event, subject.mode);
                suite.add(name, move || $test(subject.prepare()?));
            }
        )*};
    }
    for_subjects!(|_| true;
        counts_known_work_as_read_2_does,
        never_goes_backwards,
        works_unprivileged,
        reads_as_an_error_after_fork,
        reads_in_a_signal_handler,
        reads_under_a_tracer,
        many_threads_open_and_drop,
        reads_allocate_nothing,
        survives_forget_panic_and_thread_exit,
    );
    for_subjects!(|subject| subject.event != "time"; leaves_out_other_threads);
    for_subjects!(|subject| subject.mode == Mode::Default; direct_reads_make_no_system_call);
}

/// The check that most tests end with.
pub fn assert_counts(subject: Subject, counter: &Counter) {
    let (oracle, pages) = (subject.oracle(), FreshPages::new());
    let mut least = 0;
    let counted = assert_agrees(counter, &oracle, || least = subject.work(&pages));
    assert!(counted >= least, "{}: counted {counted} of at least {least}", counter.access());
}

fn counts_known_work_as_read_2_does(subject: Subject) -> Outcome {
    let (counter, pages) = (subject.open(), FreshPages::new());
    assert!(counter.read().unwrap() < 1_000_000_000, "a count starts at 0");
    for _ in 0..10 {
        assert_counts(subject, &counter);
        let (least, counted) = counter.measure(|| subject.work(&pages)).unwrap();
        assert!(counted >= least, "{counted} of at least {least}");
        nap();
    }
    subject.assert_way(&counter);
    Ok(())
}

fn never_goes_backwards(subject: Subject) -> Outcome {
    if subject.mode == Mode::Default && matches!(subject.event, "instructions" | "task-clock") {
        use_both_harts();
    }
    let (counter, pages, cpus) = (subject.open(), FreshPages::new(), process::allowed_cpus());
    let mut last = 0;
    for round in 0..200 {
        for _ in 0..20 {
            let count = counter.read().unwrap();
            assert!((last..last + (1 << 31)).contains(&count), "{count} after {last}");
            last = count;
        }
        match round % 3 {
            0 => nap(),
            1 => pages.touch(1),
            _ => _ = process::move_to(cpus[round / 3 % cpus.len()]),
        }
    }
    assert!(last > 0);
    subject.assert_way(&counter);
    Ok(())
}

fn leaves_out_other_threads(subject: Subject) -> Outcome {
    process::move_to(process::allowed_cpus()[0]);
    let counter = subject.open();
    let theirs = move || {
        let (own, pages) = (subject.open(), FreshPages::new());
        let rounds = if Lane::current().is_guest() { 200 } else { 1000 };
        own.measure(|| (0..rounds).for_each(|_| _ = subject.work(&pages))).unwrap().1
    };
    let ours = |_| counter.measure(|| thread::spawn(theirs).join().unwrap()).unwrap();
    let (theirs, ours) = (0..3).map(ours).min_by_key(|&(_, ours)| ours).unwrap();
    assert!(ours < theirs / 4, "counted {ours} while another thread counted {theirs}");
    Ok(())
}

fn works_unprivileged(subject: Subject) -> Outcome {
    process::drop_privileges();
    // A host may deny this user what it allows root.
    assert_counts(subject.prepare()?, &subject.open());
    Ok(())
}

fn reads_as_an_error_after_fork(subject: Subject) -> Outcome {
    let mut counter = Some(subject.open());
    let end = process::in_child(|| {
        // New mappings would fill the hole, had nothing been put there.
        let _filler: Vec<_> = (0..8).map(|_| FreshPages::new()).collect();
        let own = subject.open();
        let mut inherited = counter.take().unwrap();
        assert_eq!(inherited.read().unwrap_err().kind(), ErrorKind::Forked);
        assert_eq!(inherited.measure(|| ()).unwrap_err().kind(), ErrorKind::Forked);
        assert_eq!(inherited.resume().unwrap_err().kind(), ErrorKind::Forked);
        assert_eq!(inherited.parts().unwrap_err().kind(), ErrorKind::Forked);
        let grandchild =
            process::in_child(|| assert!(inherited.read().is_err() && own.read().is_err()));
        assert_eq!(grandchild, End::Exit(0));
        drop(inherited);
        assert_counts(subject, &own);
    });
    assert_eq!(end, End::Exit(0));
    let counter = counter.unwrap();
    assert_counts(subject, &counter);
    subject.assert_way(&counter);
    Ok(())
}

fn reads_in_a_signal_handler(subject: Subject) -> Outcome {
    static COUNTER: AtomicPtr<Counter> = AtomicPtr::new(ptr::null_mut());
    static HIGHEST: AtomicU64 = AtomicU64::new(0);
    static SIGNALS: AtomicU64 = AtomicU64::new(0);
    static WRONG: AtomicBool = AtomicBool::new(false);

    fn read_in_order() {
        let highest = HIGHEST.load(Relaxed);
        // SAFETY: the counter outlives the alarms, which come to its own thread.
        match unsafe { &*COUNTER.load(Relaxed) }.read() {
            Ok(count) if (highest..highest + (1 << 31)).contains(&count) => {
                _ = HIGHEST.fetch_max(count, Relaxed)
            }
            _ => WRONG.store(true, Relaxed),
        }
    }
    extern "C" fn on_alarm(_: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
        // The sleep moves `lock`, so this read rewrites the cache under the interrupted one.
        if SIGNALS.fetch_add(1, Relaxed).is_multiple_of(4) {
            nap();
        }
        read_in_order();
    }

    let (counter, oracle, pages) = (subject.open(), subject.oracle(), FreshPages::new());
    COUNTER.store(ptr::from_ref(&counter).cast_mut(), Relaxed);
    process::on_signal(libc::SIGALRM, Some(on_alarm));
    let (signals, period) = if Lane::current().is_guest() { (400, 53) } else { (1000, 97) };
    let start = (oracle.read().unwrap(), counter.read().unwrap());
    let alarms = Alarms::every(period);
    let mut random = fastrand::Rng::with_seed(7);
    while SIGNALS.load(Relaxed) < signals {
        (0..random.u32(1..60)).for_each(|_| read_in_order());
        pages.touch(1);
        // And this one makes the handler interrupt a rewrite.
        if random.u8(..8) == 0 {
            nap();
        }
    }
    drop(alarms);
    assert!(!WRONG.load(Relaxed), "a read failed, or was out of order");
    let (highest, truth) = (HIGHEST.load(Relaxed) - start.1, oracle.read().unwrap() - start.0);
    assert!(highest > 0 && highest <= truth + truth / 20, "{highest} of {truth}");
    assert_counts(subject, &counter);
    subject.assert_way(&counter);
    Ok(())
}

/// Runs `work` in a child that stops at every system call, and gives the number of calls.
pub fn traced(work: impl FnOnce()) -> Result<u64, crate::support::Skip> {
    require(Lane::current() != Lane::User, "qemu-user has no ptrace")?;
    let child = process::fork(|| {
        // SAFETY: the calls take no pointer.
        unsafe {
            process::check(libc::ptrace(libc::PTRACE_TRACEME, 0, 0usize, 0usize) as c_int);
            libc::raise(libc::SIGSTOP);
        }
        work();
    });
    let mut stops = 0;
    loop {
        let status = process::wait_status(child);
        if !libc::WIFSTOPPED(status) {
            assert_eq!(process::end_of(status), End::Exit(0));
            return Ok(stops / 2);
        }
        stops += 1;
        let signal = Some(libc::WSTOPSIG(status))
            .filter(|signal| ![libc::SIGSTOP, libc::SIGTRAP].contains(signal));
        // SAFETY: the child is stopped, and the last argument is a signal's number.
        unsafe { libc::ptrace(libc::PTRACE_SYSCALL, child, 0usize, signal.unwrap_or(0) as usize) };
    }
}

fn reads_under_a_tracer(subject: Subject) -> Outcome {
    let calls = traced(|| {
        let counter = subject.open();
        let mut last = 0;
        for _ in 0..50 {
            nap();
            let count = counter.read().unwrap();
            assert!(count >= last, "{count} after {last}");
            last = count;
        }
        assert_counts(subject, &counter);
    })?;
    assert!((50..1000).contains(&calls), "{calls} system calls");
    Ok(())
}

fn many_threads_open_and_drop(subject: Subject) -> Outcome {
    // On RISC-V, one thread's unmapping can take a counter from another hart.
    if subject.mode == Mode::Default && subject.event == "instructions" {
        use_both_harts();
    }
    let threads = [0, 1, 2, 3, 4, 5, 6, 7].map(|index| {
        thread::spawn(move || {
            let cpus = process::allowed_cpus();
            process::move_to(cpus[index % cpus.len()]);
            let pages = FreshPages::new();
            for _ in 0..6 {
                let counter = subject.open();
                let (least, counted) = counter.measure(|| subject.work(&pages)).unwrap();
                assert!((least..1 << 31).contains(&counted), "{counted} of at least {least}");
                thread::yield_now();
            }
        })
    });
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    assert_eq!(process::perf_resources(), (0, 0));
    Ok(())
}

fn direct_reads_make_no_system_call(subject: Subject) -> Outcome {
    require(subject.open().access().is_direct(), "this machine has no direct way for it")?;
    require(Lane::current() != Lane::User, "qemu-user has no seccomp")?;
    let reads_with_calls_denied = || {
        let (counter, pages) = (subject.open(), FreshPages::new());
        for call in [libc::SYS_read, libc::SYS_clock_gettime] {
            process::deny(call, libc::EXDEV).unwrap();
        }
        let measured = counter.measure(|| {
            if subject.is_discrete() {
                pages.touch(1)
            }
        });
        // An anchor rightly needs read(2) after a switch, so that run is tried again.
        if measured.is_err() || (0..100).any(|_| counter.read().is_err()) {
            std::process::exit(2);
        }
    };
    let end = (0..20)
        .map(|_| process::in_child(reads_with_calls_denied))
        .find(|&end| end != End::Exit(2));
    assert_eq!(end, Some(End::Exit(0)));
    Ok(())
}

fn reads_allocate_nothing(subject: Subject) -> Outcome {
    let counter = subject.open();
    let group = subject.builder().dyn_group([subject.event, "time"]).unwrap();
    let before = allocations::calls();
    for _ in 0..5 {
        counter.read().unwrap();
        counter.measure(nap).unwrap();
        group.measure(nap).unwrap();
    }
    assert_eq!(allocations::calls(), before);
    Ok(())
}

fn survives_forget_panic_and_thread_exit(subject: Subject) -> Outcome {
    static READ_AT_EXIT: AtomicBool = AtomicBool::new(false);
    struct AtExit(Subject, Option<Counter>);
    impl Drop for AtExit {
        fn drop(&mut self) {
            assert_counts(self.0, &self.1.take().unwrap());
            assert_counts(self.0, &self.0.open());
            READ_AT_EXIT.store(true, Relaxed);
        }
    }
    thread_local!(static KEPT: RefCell<Option<AtExit>> = const { RefCell::new(None) });

    // Registered before anything of pmcount's, so it is destroyed after.
    let keep =
        move || KEPT.with_borrow_mut(|kept| *kept = Some(AtExit(subject, Some(subject.open()))));
    thread::spawn(keep).join().unwrap();
    assert!(READ_AT_EXIT.load(Relaxed));
    assert_eq!(process::perf_resources(), (0, 0));

    thread::spawn(move || std::mem::forget(subject.open())).join().unwrap();
    std::mem::forget(subject.open());
    let counter = subject.open();
    let unwind = || counter.measure(|| panic::resume_unwind(Box::new(())));
    assert!(panic::catch_unwind(panic::AssertUnwindSafe(unwind)).is_err());
    assert_counts(subject, &counter);
    assert_eq!(process::in_child(|| assert_counts(subject, &subject.open())), End::Exit(0));
    Ok(())
}
