//! What measuring itself costs, and how finely it can see.

use std::hint::black_box;

use crate::{Clock, Reader};

/// What an empty sample counts, from many of them.
///
/// A coarse timer gives either neighbour of the true value, which only a mean finds. An interrupt
/// spoils a mean, so this is the median of the means of short runs.
pub(super) fn typical(counts: &[u64]) -> f64 {
    let mean = |run: &[u64]| run.iter().map(|&count| count as f64).sum::<f64>() / run.len() as f64;
    let mut means: Vec<f64> = counts.chunks(RUN).map(mean).collect();
    means.sort_by(f64::total_cmp);
    means.get(means.len() / 2).copied().unwrap_or(0.0)
}

const RUN: usize = 32;
/// How many empty samples [`typical`] should be given.
pub(super) const EMPTY_SAMPLES: usize = 9 * RUN;

/// The step of the clocks, in nanoseconds. Some CPUs add many ticks to their timer at a time.
pub(super) fn timer_resolution() -> f64 {
    let Ok(clock) = Clock::new() else { return 1.0 };
    let tick = clock.rate().map_or(1.0, |(hz, _)| (1e9 / hz).max(1.0));
    let spin = |turns| (0..turns).for_each(|turn| _ = black_box(turn));
    let spans: Vec<u64> =
        (0..256).filter_map(|turns| Some(clock.measure(|| spin(turns)).ok()?.1)).collect();
    // Rounding to nanoseconds moves a span by 1, so no step under 4 can be told from none.
    let is_step =
        |step: &u64| spans.iter().filter(|&span| (span + 1) % step > 2).count() <= spans.len() / 50;
    (4..=128).rev().find(is_step).map_or(tick, |step| tick.max(step as f64))
}
