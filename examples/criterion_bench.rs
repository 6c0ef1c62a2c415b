//! A criterion benchmark in instructions, or in CPU time where there is no PMU.
//!
//! In your own crate this file goes in `benches/`, and `cargo bench` runs it. Here:
//!
//! ```text
//! cargo run --release --features criterion --example criterion_bench -- --bench
//! PMCOUNT_EVENT=cycles cargo run --release --features criterion --example criterion_bench -- --bench
//! ```

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use pmcount::criterion::{Counted, counting};

fn checksum(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |sum, &byte| sum.rotate_left(5).wrapping_add(byte.into()))
}

fn checksums(criterion: &mut Criterion<Counted>) {
    let mut group = criterion.benchmark_group("checksum");
    for size in [64, 4096] {
        let bytes = vec![7; size];
        group.throughput(Throughput::Bytes(size as u64));
        group.bench_function(size.to_string(), |bencher| {
            bencher.iter(|| checksum(black_box(&bytes)))
        });
    }
    group.finish();
}

criterion_group! {
    name = benches;
    config = counting("instructions, task-clock").unwrap();
    targets = checksums
}
criterion_main!(benches);
