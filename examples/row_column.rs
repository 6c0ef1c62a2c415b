//! Sums a matrix by rows and by columns, and shows the cache and TLB misses that set them apart.
//!
//! `cargo run --release --example row_column`

use std::hint::black_box;

use pmcount::Recorder;

const EVENTS: [&str; 6] = [
    "time",
    "cycles",
    "instructions",
    "dTLB-load-misses",
    "L1-dcache-load-misses",
    "L1-dcache-loads",
];
/// A row fills more than a page, so each step down a column lands on another.
const SIDE: usize = 1100;

fn main() -> pmcount::Result<()> {
    let (mut group, missing) = pmcount::record::available(EVENTS)?;
    let matrix = vec![1u32; SIDE * SIDE];

    for (lines, between_lines, along_line) in [("row", SIDE, 1), ("column", 1, SIDE)] {
        let mut recorder = Recorder::new(&mut group);
        // Hidden from the compiler, so that both orders run the same instructions.
        let step = black_box(along_line);
        for line in 0..SIDE {
            let cells = matrix[line * between_lines..].iter().step_by(step).take(SIDE);
            recorder.measure(|| cells.sum::<u32>());
        }
        println!("The sum of each {lines}:\n\n{}\n", recorder.report());
    }
    missing.iter().for_each(|missing| println!("{missing}"));
    Ok(())
}
