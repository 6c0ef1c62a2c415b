//! The samples of one event, in a fixed amount of memory.

use hdrhistogram::Histogram;

/// Three days of nanoseconds. Higher counts share the last bucket.
const HIGHEST: u64 = 1 << 48;

/// The counts of one event over many samples, less the recorder's floor.
///
/// The number of samples, the total, the mean and the extremes are exact. Quantiles are exact
/// below 256 and within 1% above; among samples with a context switch, below 32 and within 4%.
#[derive(Clone, Debug)]
pub struct Distribution {
    histogram: Histogram<u64>,
    /// Samples under the floor weigh in as negative, or a coarse timer would bias the mean.
    sum: i128,
    min: u64,
    max: u64,
}

impl Distribution {
    /// 42 KiB.
    pub(super) fn fine() -> Self {
        Self::with_digits(2)
    }

    /// 6 KiB.
    pub(super) fn coarse() -> Self {
        Self::with_digits(1)
    }

    fn with_digits(digits: u8) -> Self {
        let histogram = Histogram::new_with_max(HIGHEST, digits).expect("the bounds are valid");
        Self { histogram, sum: 0, min: u64::MAX, max: 0 }
    }

    /// Adds `counts`, less `floor` each. Most events repeat one count, so a run goes in at once.
    #[inline]
    pub(super) fn extend(&mut self, mut counts: impl Iterator<Item = u64>, floor: u64) {
        let Some(mut current) = counts.next() else { return };
        let mut run = 1;
        for count in counts {
            if count != current {
                self.add_run(current, run, floor);
                (current, run) = (count, 0);
            }
            run += 1;
        }
        self.add_run(current, run, floor);
    }

    #[inline(always)]
    fn add_run(&mut self, count: u64, run: u32, floor: u64) {
        self.sum += (i128::from(count) - i128::from(floor)) * i128::from(run);
        let count = count.saturating_sub(floor);
        (self.min, self.max) = (self.min.min(count), self.max.max(count));
        self.histogram.saturating_record_n(count.min(HIGHEST), run.into());
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (low, high, samples) in other.buckets() {
            self.histogram.saturating_record_n(low.midpoint(high).min(HIGHEST), samples);
        }
        self.sum += other.sum;
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }

    /// The number of samples.
    pub fn count(&self) -> u64 {
        self.histogram.len()
    }

    /// The sum of the samples.
    pub fn total(&self) -> u64 {
        self.sum.clamp(0, u64::MAX.into()) as u64
    }

    /// Like all that follow, `None` if there is no sample.
    pub fn mean(&self) -> Option<f64> {
        (self.count() != 0).then(|| self.sum.max(0) as f64 / self.count() as f64)
    }

    /// The least sample.
    pub fn min(&self) -> Option<u64> {
        (self.count() != 0).then_some(self.min)
    }

    /// The greatest sample.
    pub fn max(&self) -> Option<u64> {
        (self.count() != 0).then_some(self.max)
    }

    /// The middle sample.
    pub fn median(&self) -> Option<u64> {
        self.quantile(0.5)
    }

    /// The least count that `share` of the samples do not exceed: 0.99 gives p99.
    pub fn quantile(&self, share: f64) -> Option<u64> {
        self.min()?;
        let (low, high) = self.bounds(self.histogram.value_at_quantile(share));
        Some(low.midpoint(high))
    }

    /// The lowest count, highest count and number of samples of each bucket that has any.
    pub fn buckets(&self) -> impl Iterator<Item = (u64, u64, u64)> {
        self.histogram.iter_recorded().map(|bucket| {
            let (low, high) = self.bounds(bucket.value_iterated_to());
            (low, high, bucket.count_at_value())
        })
    }

    fn bounds(&self, count: u64) -> (u64, u64) {
        let low = self.histogram.lowest_equivalent(count);
        let high = if low >= HIGHEST { u64::MAX } else { self.histogram.highest_equivalent(count) };
        (low.clamp(self.min, self.max), high.clamp(self.min, self.max))
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Distribution {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let mut fields = serializer.serialize_struct("Distribution", 9)?;
        fields.serialize_field("count", &self.count())?;
        fields.serialize_field("total", &self.total())?;
        fields.serialize_field("mean", &self.mean())?;
        fields.serialize_field("min", &self.min())?;
        fields.serialize_field("median", &self.median())?;
        fields.serialize_field("p99", &self.quantile(0.99))?;
        fields.serialize_field("p99_9", &self.quantile(0.999))?;
        fields.serialize_field("max", &self.max())?;
        fields.serialize_field("buckets", &self.buckets().collect::<Vec<_>>())?;
        fields.end()
    }
}
