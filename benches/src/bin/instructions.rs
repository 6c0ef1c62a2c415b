//! The best batch of each contender, less the empty loop: instructions in a lane, kernel included,
//! and nanoseconds on real hardware. Arguments choose the comparisons whose names contain them.

use pmcount_benches::{Comparison, Runner, comparisons, drop_privileges};

/// Shorter than a lane's timer tick, and long against its timer's resolution.
const BATCH_NANOS: u64 = 250_000;

fn best_batch(mut run: Runner) -> f64 {
    run(1);
    let times = (BATCH_NANOS * 8 / run(8).max(1)).clamp(1, 20_000);
    (0..8).map(|_| run(times)).min().unwrap_or(0) as f64 / times as f64
}

/// Takes the contenders in turn, round after round, so that a noisy spell spoils none alone.
fn costs(comparison: &Comparison, rounds: usize) -> Vec<Option<f64>> {
    let mut best = vec![None; comparison.contenders.len()];
    for _ in 0..rounds {
        for (contender, best) in comparison.contenders.iter().zip(&mut best) {
            let cost = (contender.open)().map(best_batch);
            *best = cost.into_iter().chain(*best).min_by(f64::total_cmp);
        }
    }
    best
}

fn main() {
    let lane = std::env::var("PMCOUNT_LANE").ok().filter(|lane| lane != "host");
    let rounds = if lane.is_some() { 1 } else { 15 };
    println!(
        "{}",
        lane.as_ref().map_or("nanoseconds".into(), |lane| format!("instructions on {lane}"))
    );
    drop_privileges();

    let filters: Vec<String> = std::env::args().skip(1).collect();
    let comparisons = comparisons();
    // A real CPU runs the loop's own instructions alongside the work.
    let empty = if lane.is_some() { costs(&comparisons[0], 1)[0].unwrap_or(0.0) } else { 0.0 };
    for comparison in &comparisons[1..] {
        if !filters.is_empty() && !filters.iter().any(|filter| comparison.name.contains(filter)) {
            continue;
        }
        let costs = comparison.contenders.iter().zip(costs(comparison, rounds));
        let cells: Vec<_> = costs
            .filter_map(|(contender, cost)| {
                Some(format!("{} {:.1}", contender.name, cost? - empty))
            })
            .collect();
        println!(
            "{:34} {}",
            comparison.name,
            if cells.is_empty() { "cannot run here".into() } else { cells.join(", ") }
        );
    }
}
