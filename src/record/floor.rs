//! What measuring itself costs, and how finely it can see.

use std::hint::black_box;

use crate::sys::Timer;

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
    let Some((timer, _)) = Timer::get() else { return 1.0 };
    let ticks = || {
        pmcount_arch::fence();
        pmcount_arch::timer()
    };
    let span = |turns| {
        let start = ticks();
        (0..turns).for_each(|turn| _ = black_box(turn));
        ticks().wrapping_sub(start)
    };
    let spans: Vec<u64> = (0..256).map(span).collect();
    // Such CPUs add one tick to tell two reads of a step apart, so no step under 4 shows.
    let is_step = |step: &u64| {
        let misses = spans.iter().filter(|&span| span.wrapping_add(1) % step > 2).count();
        // A slow timer hardly moves in a span, which would fit any step.
        misses <= spans.len() / 50 && spans.iter().any(|span| span > step)
    };
    let step = (4..=512).rev().find(is_step).unwrap_or(1);
    (step as f64 * 1e9 / timer.hz()).max(1.0)
}
