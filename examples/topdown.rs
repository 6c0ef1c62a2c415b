//! Shows where the issue slots go in a loop that waits for memory and in one that guesses wrong.

use std::hint::black_box;
use std::process::ExitCode;

use pmcount::metric::TopDown;

const LENGTH: usize = 1 << 23;

fn main() -> ExitCode {
    compare().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn compare() -> pmcount::Result<()> {
    let top_down = TopDown::open()?;
    // A linear congruence that visits every index, in an order that no prefetcher follows.
    let next: Vec<usize> =
        (0..LENGTH).map(|index| index.wrapping_mul(1_664_525).wrapping_add(1) % LENGTH).collect();

    let (_, chasing) = top_down.measure(|| (0..LENGTH).fold(0, |index, _| next[index]))?;
    let (_, guessing) = top_down.measure(|| {
        for _ in 0..LENGTH {
            if fastrand::bool() {
                black_box(&next);
            }
        }
    })?;
    for (name, core_types) in [("pointer chase", chasing), ("coin toss", guessing)] {
        core_types.iter().for_each(|core_type| println!("{name} on {core_type}"));
    }
    Ok(())
}
