//! Readers on several threads, checked against read(2) while everything else goes wrong.
//!
//! `PMCOUNT_SOAK=N` asks for N million direct reads in place of the short form, and
//! `PMCOUNT_SOAK_SEED` for another seed. `PMCOUNT_SOAK_BOTH_HARTS=1` starts on two harts on `riscv64`.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;
use std::{fs, ptr, thread};

use fastrand::Rng;
use pmcount::{Builder, Counter, ErrorKind, Reader, Result};

use crate::revoked::SCARCE;
use crate::subject::{HARDWARE, SOFTWARE, Subject, agreement};
use crate::support::lane::{SECOND_CPU, USER_ACCESS, require_pmu, set, use_both_harts};
use crate::support::process::{self, Alarms, End};
use crate::support::work::{FreshPages, nap};
use crate::support::{Lane, Outcome, Suite};

const THREADS: u64 = 3;
const BURST: u64 = 5000;

static DIRECT_READS: AtomicU64 = AtomicU64::new(0);
static GAPS: AtomicU64 = AtomicU64::new(0);
static HANDLER_SAW_WRONG: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The counter that the signal handler reads, and its latest count.
    static CURRENT: Cell<*const Counter> = const { Cell::new(ptr::null()) };
    static LATEST: Cell<u64> = const { Cell::new(0) };
}

pub fn add(suite: &mut Suite) {
    crate::add_tests!(suite, nothing_breaks);
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.trim().parse().expect("a number"))
}

fn nothing_breaks() -> Outcome {
    if setting("PMCOUNT_SOAK_BOTH_HARTS").is_some() && Lane::current() == Lane::Riscv64 {
        // Only briefly and on request, since the guest often hangs with two busy harts.
        use_both_harts();
        soak(300_000);
        set(SECOND_CPU, 0);
    }
    soak(setting("PMCOUNT_SOAK").unwrap_or(3) * 1_000_000);
    Ok(())
}

/// Goes on until there have been `goal` direct reads.
fn soak(goal: u64) {
    let seed = setting("PMCOUNT_SOAK_SEED").unwrap_or(1);
    let mut events = SOFTWARE.to_vec();
    if require_pmu().is_ok() {
        events.extend(HARDWARE);
    }
    process::on_signal(libc::SIGALRM, Some(on_alarm));
    let (cpus, done) = (process::allowed_cpus(), AtomicBool::new(false));
    let (events, cpus) = (&events, &cpus);
    thread::scope(|scope| {
        let troubles = scope.spawn(|| make_trouble(Rng::with_seed(seed), cpus.len(), &done));
        let start = |thread| {
            scope.spawn(move || read_on(Rng::with_seed(seed * 100 + thread), events, cpus, goal))
        };
        let readers: Vec<_> = (0..THREADS).map(start).collect();
        let ends: Vec<_> = readers.into_iter().map(|reader| reader.join()).collect();
        done.store(true, Relaxed);
        println!(
            "{DIRECT_READS:?} direct reads, {GAPS:?} gaps, {} troubles",
            troubles.join().unwrap()
        );
        assert!(ends.iter().all(|end| end.is_ok()));
    });
    assert!(!HANDLER_SAW_WRONG.load(Relaxed));
    assert_eq!(process::perf_resources(), (0, 0));
}

extern "C" fn on_alarm(_: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: it is set only while its counter is borrowed by this thread's `burst`.
    let wrong = match unsafe { CURRENT.get().as_ref() }.map(Counter::read) {
        Some(Ok(count)) => count < LATEST.get(),
        Some(Err(error)) => error.kind() != ErrorKind::Displaced,
        None => false,
    };
    HANDLER_SAW_WRONG.fetch_or(wrong, Relaxed);
}

fn burst(counter: &Counter) -> Result<()> {
    let is_direct = counter.access().is_direct();
    let reads = if is_direct { BURST } else { 20 };
    LATEST.set(0);
    CURRENT.set(counter);
    let outcome = (0..reads).try_for_each(|_| {
        let (latest, count) = (LATEST.get(), counter.read()?);
        assert!(count >= latest, "{count} after {latest}: {}", counter.access());
        LATEST.set(count);
        Ok(())
    });
    CURRENT.set(ptr::null());
    if outcome.is_ok() && is_direct && counter.access().is_direct() {
        DIRECT_READS.fetch_add(reads, Relaxed);
    }
    outcome
}

fn read_on(mut random: Rng, events: &[&'static str], cpus: &[usize], goal: u64) {
    let (_alarms, pages) = (Alarms::every(random.i64(300..700)), FreshPages::new());
    let mut readers: Vec<Option<(Counter, Counter)>> = events.iter().map(|_| None).collect();
    while DIRECT_READS.load(Relaxed) < goal {
        let index = random.usize(..events.len());
        let subject = Subject::of(events[index]);
        if readers[index].is_none() {
            match Counter::open(subject.event).and_then(|counter| {
                Ok((counter, Builder::new().force_syscall().counter(subject.event)?))
            }) {
                Ok(pair) => readers[index] = Some(pair),
                Err(error) => assert!(
                    matches!(error.kind(), ErrorKind::DoesNotFit | ErrorKind::Displaced),
                    "{error}"
                ),
            }
            continue;
        }
        let (counter, oracle) = readers[index].as_mut().unwrap();
        let action = random.u8(..40);
        let mut outcome = Ok(());
        let agreed = agreement(counter, oracle, || {
            match action {
                0..8 => nap(),
                8..16 => pages.touch(random.usize(..8)),
                16..20 => _ = process::move_to(cpus[random.usize(..cpus.len())]),
                20 => {
                    assert_eq!(process::in_child(|| assert!(counter.read().is_err())), End::Exit(0))
                }
                _ => {}
            }
            outcome = burst(counter);
        });
        if let Err(error) = agreed.and(outcome) {
            assert_eq!(error.kind(), ErrorKind::Displaced);
            GAPS.fetch_add(1, Relaxed);
            let _ = (counter.resume(), oracle.resume());
        }
        if action == 21 {
            readers[index] = None;
        }
    }
}

/// Changes what only a guest may change, until `done`.
fn make_trouble(mut random: Rng, cpus: usize, done: &AtomicBool) -> u64 {
    let pause = || thread::sleep(Duration::from_millis(2));
    let mut troubles = 0;
    while Lane::current().is_guest() && !done.load(Relaxed) {
        match random.u8(..3) {
            0 if fs::exists(USER_ACCESS).unwrap() => {
                set(USER_ACCESS, 0);
                pause();
                set(USER_ACCESS, 1);
            }
            1 if cpus > 1 => {
                set(SECOND_CPU, 0);
                pause();
                set(SECOND_CPU, 1);
            }
            2 => {
                let event = [SCARCE, "cycles", "instructions"][random.usize(..3)];
                let _hogs: Vec<_> =
                    (0..8).map_while(|_| Builder::new().all_cpus().counter(event).ok()).collect();
                pause();
            }
            _ => continue,
        }
        troubles += 1;
        (0..3).for_each(|_| pause());
    }
    troubles
}
