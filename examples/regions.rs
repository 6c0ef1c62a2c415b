//! Finds the cost of each part of a threaded program.
//!
//! ```text
//! cargo run --release --example regions
//! PMCOUNT_EVENTS=instructions,branch-misses cargo run --release --example regions
//! cargo run --release --example regions -- time | inferno-flamegraph > time.svg
//! ```

use std::collections::BTreeMap;
use std::thread;

use pmcount::region;

fn main() -> pmcount::Result<()> {
    thread::scope(|scope| {
        for worker in 1..=3 {
            scope.spawn(move || (0..10).map(|job| distinct_words(worker * 100 + job)).max());
        }
    });

    let report = pmcount::report();
    match std::env::args().nth(1) {
        Some(event) => print!("{}", report.folded(&event)?),
        None => println!("{report}"),
    }
    Ok(())
}

fn distinct_words(seed: u64) -> usize {
    let _region = region!("job");
    let text = generate(seed);
    let mut counts = BTreeMap::new();
    for line in text.lines() {
        let words = split(line);
        let _region = region!("count");
        words.into_iter().for_each(|word| *counts.entry(word).or_insert(0) += 1);
    }
    counts.len()
}

fn generate(seed: u64) -> String {
    let _region = region!("generate");
    let word = |n: u64| {
        format!("{:x}{}", n * n * seed % 4093, if n.is_multiple_of(40) { '\n' } else { ' ' })
    };
    (1..=4000).map(word).collect()
}

fn split(line: &str) -> Vec<&str> {
    let _region = region!("split");
    line.split(' ').collect()
}
