//! The anchored and ring ways lean on behaviour that the kernel does not document. Each is tried
//! once in a process, on a spare thread so that no live counter is disturbed.

use std::mem::MaybeUninit;
use std::rc::Rc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pmcount_arch::{Register, two_instruction_loop};

use crate::sys::{self, Cache, Descriptor, Page, Place, Records, Request, Source};

/// Tries that a context switch may spoil before the check gives up for now.
const TRIES: usize = 8;

/// Whether `source`, or `register` if that is the source, follows the event of `request`.
pub(super) fn follows(request: Request, source: Source, register: Register) -> bool {
    const UNKNOWN: u8 = 0;
    static VERDICTS: [AtomicU8; 6] = [const { AtomicU8::new(UNKNOWN) }; 6];

    // The clocks and the two bare counters each have the codes 0 and 1.
    let code = (request.config[0] & 1) as usize;
    let verdict = &VERDICTS[match source {
        Source::Register => code,
        Source::Timer(_) => 2 + code,
        Source::Ring(Records::Samples) => 4,
        Source::Ring(Records::Switches) => 5,
    }];
    if verdict.load(Relaxed) == UNKNOWN
        && let Some(Some(passed)) = sys::on_spare_thread(move || try_out(request, source, register))
    {
        verdict.store(1 + u8::from(passed), Relaxed);
    }
    verdict.load(Relaxed) == 2
}

/// `None` if it could not be told this time.
fn try_out(request: Request, source: Source, register: Register) -> Option<bool> {
    let request = match source {
        Source::Ring(Records::Samples) => {
            Request { records: request.records, ..Request::software(2) }
        }
        _ => Request { pinned: true, ..request },
    };
    let descriptor = Descriptor::open(&request, Place::OwnThread, None).ok()?;
    let page = Rc::new(Page::map(&descriptor, request.records).ok()?);
    descriptor.enable().ok()?;
    let cache = Cache::new(source, [page.clone()].into());
    let count = || Some(descriptor.read(&mut MaybeUninit::uninit()).ok()??.counts[0]);
    let switches = || Some(sys::thread_usage()?.switches);
    let sleep = || {
        std::thread::sleep(Duration::from_micros(10));
        Some(())
    };
    let records = |records: Records| Some(page.data_head() >> records.shift());

    let verdict = match source {
        Source::Ring(kind @ Records::Samples) => {
            moves_alike(|| records(kind), count, || sys::touch_fresh_pages(4))
        }
        Source::Ring(kind @ Records::Switches) => moves_alike(|| records(kind), switches, sleep),
        _ => match lock_moves(&cache, switches, sleep) {
            Some(true) => keeps_pace(&cache, register, count),
            verdict => verdict,
        },
    };
    descriptor.disable_group();
    verdict
}

fn moves_alike(
    ours: impl Fn() -> Option<u64>,
    kernels: impl Fn() -> Option<u64>,
    work: impl Fn() -> Option<()>,
) -> Option<bool> {
    let both = || {
        let (before, kernel) = (ours()?, kernels()?);
        (ours()? == before).then_some((before, kernel))
    };
    (0..TRIES).find_map(|_| {
        let start = both()?;
        work()?;
        let end = both()?;
        (end.1 > start.1).then(|| end.0.wrapping_sub(start.0) == end.1 - start.1)
    })
}

fn lock_moves(
    cache: &Cache,
    switches: impl Fn() -> Option<u64>,
    sleep: impl Fn() -> Option<()>,
) -> Option<bool> {
    (0..TRIES).find_map(|_| {
        let (lock, before) = (cache.lock(0), switches()?);
        sleep()?;
        (switches()? > before).then(|| cache.lock(0) != lock)
    })
}

/// Whether the kernel's count advances by no less than the register does between two read(2)
/// calls, and by no more than it does around them.
fn keeps_pace(cache: &Cache, register: Register, count: impl Fn() -> Option<u64>) -> Option<bool> {
    (0..TRIES).find_map(|_| {
        let lock = cache.lock(0);
        let sample = || cache.sample(register, lock);
        let start = (sample(), count()?, sample());
        two_instruction_loop(100_000);
        let end = (sample(), count()?, sample());
        if cache.lock(0) != lock {
            return None;
        }
        let span = |from: Option<u64>, to: Option<u64>| to?.checked_sub(from?);
        let counted = end.1.saturating_sub(start.1);
        let spans = span(start.2, end.0).zip(span(start.0, end.2));
        Some(spans.is_some_and(|(inner, outer)| {
            inner > 0 && (inner - inner / 32..=outer + outer / 32).contains(&counted)
        }))
    })
}
