//! The instructions of a direct read on x86_64, counted by single-stepping. `rdpmc` is trapped and
//! answered, so this needs no PMU, and says nothing about time.

#[cfg(target_arch = "x86_64")]
#[path = "../tests/support/mod.rs"]
mod support;

#[cfg(not(target_arch = "x86_64"))]
fn main() {}

#[cfg(target_arch = "x86_64")]
fn main() {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    use perf_event::events::Hardware;
    use pmcount::{Counter, Group, Reader};
    use support::fake_kernel;

    /// For one turn of the loop that the other benchmarks time.
    fn instructions<S>(state: S, read: impl Fn(&S) -> u64) -> u64 {
        static STEPS: AtomicU64 = AtomicU64::new(0);
        let steps = |times| {
            let count = || STEPS.fetch_add(1, Relaxed) != u64::MAX;
            fake_kernel::stepping(count, || pmcount_benches::repeat(&state, &read, times));
            STEPS.swap(0, Relaxed)
        };
        steps(1);
        (steps(200) - steps(100)) / 100
    }

    fake_kernel::start().expect("seccomp");
    let counter = Counter::open("instructions").unwrap();
    let measured = Counter::open("instructions").unwrap();
    let group = Group::open(["instructions", "cycles"]).unwrap();
    let peer =
        perf_event::Builder::new(Hardware::INSTRUCTIONS).build().unwrap().sampled(0).unwrap();
    for (index, event) in (1..).zip(fake_kernel::events()) {
        event.schedule(index, 48, -1);
    }
    fake_kernel::answer_rdpmc();

    let empty = instructions((), |()| 0u64);
    for (name, count) in [
        ("pmcount Counter::read", instructions(counter, |counter| counter.read().unwrap())),
        (
            "pmcount Counter::measure",
            instructions(measured, |counter| counter.measure(|| ()).unwrap().1),
        ),
        ("pmcount Group<2>::read", instructions(group, |group| group.read().unwrap().iter().sum())),
        ("perf-event2 read_user", instructions(peer, |peer| peer.read_user().count().unwrap())),
    ] {
        println!("{name:26} {} instructions, rdpmc trapped", count - empty);
    }
}
