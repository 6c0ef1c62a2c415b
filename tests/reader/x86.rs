//! The shipped x86 code against the fake kernel, since QEMU emulates no x86 PMU.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::{fs, ptr};

use pmcount::event::Machine;
use pmcount::{Builder, Counter, Group, Reader, Way};

use crate::add_tests;
use crate::support::fake_kernel::{self, IS_OLD, RDPMCS, READ_CALLS, events};
use crate::support::process::{self, End};
use crate::support::{Outcome, Skip, Suite, require};

pub fn add(suite: &mut Suite) {
    add_tests!(
        suite,
        widths_and_wraps,
        no_rdpmc_runs_without_an_index,
        an_update_lands_between_every_two_instructions,
        a_refused_rdpmc_falls_back_until_lock_moves,
        a_signal_that_comes_with_a_fault_may_read_too,
        core_types_add_up,
        an_old_hybrid_kernel_gets_raw_events,
        slots_leads_its_metrics_and_is_never_mapped,
    );
}

/// A core PMU's name, type and event files.
type Pmu = (&'static str, u32, &'static [(&'static str, &'static str)]);

/// Starts the fake kernel, with a sysfs tree of `pmus`.
fn start_with(pmus: &[Pmu]) -> Result<(Builder, tempfile::TempDir), Skip> {
    let faults = process::in_child(|| _ = pmcount_arch::x86_64::rdpmc(0)) != End::Exit(0);
    require(faults, "rdpmc is open to all here, so it cannot be trapped")?;
    let tree = tempfile::tempdir().unwrap();
    for (cpu, &(name, type_id, events)) in pmus.iter().enumerate() {
        let pmu = tree.path().join(name);
        let write = |file: &str, text: &str| {
            fs::create_dir_all(pmu.join(file).parent().unwrap()).unwrap();
            fs::write(pmu.join(file), text).unwrap();
        };
        write("type", &type_id.to_string());
        write("cpus", &cpu.to_string());
        write("format/event", "config:0-7");
        write("format/umask", "config:8-15");
        events.iter().for_each(|(event, terms)| write(&format!("events/{event}"), terms));
    }
    fake_kernel::start()?;
    Ok((Builder::new().machine(Machine::host().with_sysfs(tree.path())), tree))
}

const ONE_TYPE: &[Pmu] = &[("cpu", 4, &[])];
const TWO_TYPES: &[Pmu] = &[
    ("cpu_atom", 10, &[("instructions", "event=0xc0")]),
    ("cpu_core", 4, &[("instructions", "event=0xc1")]),
];

fn open_answered(pmus: &[Pmu]) -> Result<Counter, Skip> {
    let counter = start_with(pmus)?.0.counter("instructions").unwrap();
    fake_kernel::answer_rdpmc();
    Ok(counter)
}

fn widths_and_wraps() -> Outcome {
    let counter = open_answered(ONE_TYPE)?;
    let (event, calls) = (&events()[0], READ_CALLS.load(SeqCst));
    for (index, width) in [(1, 48), (3, 40), ((1 << 30) + 1, 48), (2, 32), (5, 64)] {
        // Just short of the wrap, and as far from it as the kernel ever starts a counter.
        for raw in [-5, 1 - (1i64 << (width - 2)) - (1 << (width - 2))] {
            event.schedule(index, width, raw);
            for _ in 0..10 {
                let count = event.count.fetch_add(1, SeqCst) + 1;
                assert_eq!(counter.read().unwrap(), count, "width {width} from {raw}");
            }
            let add = || event.count.fetch_add(1 << 20, SeqCst);
            assert_eq!(counter.measure(add).unwrap().1, 1 << 20);
        }
    }
    assert_eq!(READ_CALLS.load(SeqCst), calls, "every read was direct");
    Ok(())
}

fn no_rdpmc_runs_without_an_index() -> Outcome {
    let counter = open_answered(ONE_TYPE)?;
    let event = &events()[0];
    for index in [0, 2, 0, 0, 4, 0] {
        event.schedule(index, 48, -100);
        let (rdpmcs, count) = (RDPMCS.load(SeqCst), event.count.fetch_add(7, SeqCst) + 7);
        assert_eq!(counter.read().unwrap(), count);
        assert_eq!(RDPMCS.load(SeqCst) > rdpmcs, index != 0);
        assert_eq!(counter.access().is_direct(), index != 0);
    }
    Ok(())
}

static GROUP: AtomicPtr<Group<2>> = AtomicPtr::new(ptr::null_mut());
static COUNTER: AtomicPtr<Counter> = AtomicPtr::new(ptr::null_mut());
static STEPS_LEFT: AtomicU64 = AtomicU64::new(0);
static HANDLER_READS: AtomicBool = AtomicBool::new(false);
/// Each event counts this much while the thread is away.
const AWAY: u64 = 1000;

/// Moves every event to another counter and width, with another value in it.
fn switch() {
    static TURN: AtomicU64 = AtomicU64::new(0);
    let turn = TURN.fetch_add(1, SeqCst);
    for (position, event) in events().iter().enumerate() {
        event.count.fetch_add(AWAY, SeqCst);
        let index = 1 + (position as u64 + turn) % 3;
        event.schedule(
            index as u32,
            [40, 48][turn as usize % 2],
            -(1 << 30) - 12_345 * (turn as i64 % 1000),
        );
    }
}

fn read_both(as_group: bool) -> [u64; 2] {
    // SAFETY: the readers outlive the stepping, which is on their own thread.
    unsafe {
        if as_group {
            (*GROUP.load(SeqCst)).read().unwrap()
        } else {
            [(*COUNTER.load(SeqCst)).read().unwrap(); 2]
        }
    }
}

/// Gives whether to step on.
fn step() -> bool {
    let is_due = STEPS_LEFT.fetch_sub(1, SeqCst) == 1;
    if is_due {
        switch();
        if HANDLER_READS.load(SeqCst) {
            // SAFETY: the calls use only the set. The signal is blocked while `rdpmc` is answered.
            unsafe {
                let mut set = std::mem::zeroed();
                libc::sigaddset(&mut set, libc::SIGSEGV);
                libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
            }
            let count = events()[0].count.load(SeqCst);
            assert_eq!((read_both(false), read_both(true)), ([count; 2], [count; 2]));
        }
    }
    !is_due
}

fn an_update_lands_between_every_two_instructions() -> Outcome {
    let (builder, _tree) = start_with(ONE_TYPE)?;
    let group = builder.group(["instructions", "cycles"]).unwrap();
    let counter = builder.counter("instructions").unwrap();
    GROUP.store(ptr::from_ref(&group).cast_mut(), SeqCst);
    COUNTER.store(ptr::from_ref(&counter).cast_mut(), SeqCst);
    fake_kernel::answer_rdpmc();

    for case in 0..8 {
        let [as_group, starts_cold, handler_reads] = [1, 2, 4].map(|bit| case & bit != 0);
        HANDLER_READS.store(handler_reads, SeqCst);
        for steps in 1.. {
            switch();
            if !starts_cold {
                read_both(as_group);
            }
            let before = events()[0].count.load(SeqCst);
            STEPS_LEFT.store(steps, SeqCst);
            let counts = fake_kernel::stepping(step, || read_both(as_group));
            let place = format!("case {case}, step {steps}: {counts:?} after {before}");
            assert!(counts.iter().all(|count| [before, before + AWAY].contains(count)), "{place}");
            // Only a handler's own read can come between the counts of a group.
            assert!(counts[0] == counts[1] || handler_reads, "{place}");
            assert_eq!(read_both(as_group), [events()[0].count.load(SeqCst); 2], "{place}");
            if STEPS_LEFT.load(SeqCst) != 0 {
                assert!(steps > 15, "{place}");
                break;
            }
        }
    }
    Ok(())
}

fn a_refused_rdpmc_falls_back_until_lock_moves() -> Outcome {
    let counter = start_with(ONE_TYPE)?.0.counter("instructions").unwrap();
    let event = &events()[0];
    event.schedule(1, 48, -100);
    event.count.store(42, SeqCst);
    assert_eq!(counter.read().unwrap(), 42);

    fake_kernel::answer_rdpmc();
    assert_eq!((counter.read().unwrap(), RDPMCS.load(SeqCst)), (42, 0));
    event.schedule(1, 48, -100);
    assert_eq!(counter.access().events()[0].way, Way::Page);
    Ok(())
}

/// Were it delivered on top of the guard, its own fault would find `SIGSEGV` blocked.
fn a_signal_that_comes_with_a_fault_may_read_too() -> Outcome {
    static SIGNALS: AtomicU64 = AtomicU64::new(0);
    extern "C" fn on_alarm(_: i32, _: *mut libc::siginfo_t, _: *mut libc::c_void) {
        // Inside a faked system call, another could not be trapped.
        if !process::is_blocked(libc::SIGSYS) {
            assert_eq!(read_both(false), [0; 2]);
        }
        SIGNALS.fetch_add(1, SeqCst);
    }
    let counter = start_with(ONE_TYPE)?.0.counter("instructions").unwrap();
    COUNTER.store(ptr::from_ref(&counter).cast_mut(), SeqCst);
    process::on_signal(libc::SIGALRM, Some(on_alarm));
    let _alarms = process::Alarms::every(211);
    while SIGNALS.load(SeqCst) < 500 {
        events()[0].schedule(1, 48, -100);
        assert_eq!(counter.read().unwrap(), 0);
    }
    Ok(())
}

fn core_types_add_up() -> Outcome {
    let counter = open_answered(TWO_TYPES)?;
    let mut total = 0;
    for turn in 0..6 {
        let (active, idle) = (&events()[turn % 2], &events()[1 - turn % 2]);
        idle.schedule(0, 48, 0);
        active.schedule(1, 48, -1000);
        counter.read().unwrap();
        let calls = READ_CALLS.load(SeqCst);
        active.count.fetch_add(10 + turn as u64, SeqCst);
        total += 10 + turn as u64;
        assert_eq!((counter.read().unwrap(), READ_CALLS.load(SeqCst)), (total, calls));
    }
    let parts = counter.parts().unwrap();
    let parts: Vec<_> = parts.iter().map(|part| (part.pmu.as_str(), part.count)).collect();
    assert_eq!(parts, [("cpu_atom", 36), ("cpu_core", 39)]);
    Ok(())
}

fn opened() -> Vec<(u32, u64, usize)> {
    events()
        .iter()
        .map(|event| {
            (event.type_id.load(SeqCst), event.config.load(SeqCst), event.leader.load(SeqCst))
        })
        .collect()
}

fn an_old_hybrid_kernel_gets_raw_events() -> Outcome {
    IS_OLD.store(true, SeqCst);
    let _counter = open_answered(TWO_TYPES)?;
    assert_eq!(opened(), [(10, 0xc0, 0), (4, 0xc1, 1)]);
    Ok(())
}

fn slots_leads_its_metrics_and_is_never_mapped() -> Outcome {
    let names = &[("slots", "event=0,umask=4"), ("topdown-retiring", "event=0,umask=0x80")];
    let (builder, _tree) = start_with(&[("cpu", 4, names)])?;
    let group = builder.group(["topdown-retiring", "slots"]).unwrap();
    assert_eq!(opened(), [(4, 0x400, 0), (4, 0x8000, 0)]);
    for (event, count) in events().iter().zip([100, 25]) {
        event.schedule(1 << 29, 48, 0);
        event.count.store(count, SeqCst);
    }
    assert_eq!(group.read().unwrap(), [25, 100]);
    assert!(group.access().events().iter().all(|event| event.way == Way::Syscall));
    Ok(())
}
