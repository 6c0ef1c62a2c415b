//! Measures each iteration of a loop from inside, and shows how the events were read.
//!
//! `cargo run --release --example hot_loop`

use std::collections::HashMap;
use std::hint::black_box;

use pmcount::{Clock, Counter, Reader, Recorder};

const EVENTS: [&str; 6] =
    ["time", "task-clock", "cycles", "instructions", "page-faults", "context-switches"];
const INSERTS: u64 = 20_000;

fn main() -> pmcount::Result<()> {
    let (group, missing) = pmcount::record::available(EVENTS)?;
    let mut recorder = Recorder::new(group);

    // Most inserts are quick. The few that make the table grow are in the tail.
    let mut squares = HashMap::new();
    for number in 0..INSERTS {
        recorder.measure(|| squares.insert(number, number * number));
    }
    println!("Each of {INSERTS} inserts into a HashMap:\n\n{}\n", recorder.report());

    println!("What one read costs, and how it is made:");
    for event in recorder.reader().events() {
        let counter = Counter::open(event.name())?;
        println!("{:>8.1} ns  {}", nanos_per_read(&counter)?, counter.access());
    }
    missing.iter().for_each(|missing| println!("\n{missing}"));
    Ok(())
}

/// The best of a few rounds, since another program may take the CPU during any one.
fn nanos_per_read(counter: &Counter) -> pmcount::Result<f64> {
    const READS: u32 = 1000;
    let (clock, mut best) = (Clock::new()?, u64::MAX);
    for _ in 0..5 {
        let read = |_| counter.read().map(|count| _ = black_box(count));
        let (reads, nanos) = clock.measure(|| (0..READS).try_for_each(read))?;
        reads?;
        best = best.min(nanos);
    }
    Ok(best as f64 / f64::from(READS))
}
