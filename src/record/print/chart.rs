//! A distribution, drawn in one line of a terminal.

use crate::record::Distribution;

const WIDTH: u64 = 40;
const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// The lowest count, the bars, and the highest count that they cover, unless all counts are alike.
///
/// The axis is linear and ends at p99, as one slow sample would squeeze the others into one bar.
/// Every bar with a sample shows. No bar is narrower than `step`, in which the counts move.
pub(super) fn chart(distribution: &Distribution, step: u64) -> Option<(u64, String, u64)> {
    let (low, high) = (distribution.min()?, distribution.quantile(0.99)?);
    let span = high.checked_sub(low).filter(|&span| span != 0)?;
    // Nor than the histogram's buckets, which would leave gaps that are not in the samples.
    let bar_span = (span / WIDTH + 1).max(high / 128).next_multiple_of(step);
    let bar_of = |count: u64| ((count - low).saturating_add(step / 2) / bar_span) as usize;
    let mut heights = vec![0; bar_of(high) + 1];
    for (from, to, samples) in distribution.buckets() {
        if let Some(height) = heights.get_mut(bar_of(from.midpoint(to))) {
            *height += u128::from(samples);
        }
    }
    let tallest = *heights.iter().max().filter(|_| heights.len() > 1)?;
    let columns = (WIDTH as usize / heights.len()).max(1);
    let bars = heights.iter().map(|height| BARS[(height * 8).div_ceil(tallest) as usize]);
    let bars: String = bars.flat_map(|bar| std::iter::repeat_n(bar, columns)).collect();
    Some((low, format!("{bars:^0$}", WIDTH as usize + 1), high))
}
