//! A histogram with buckets that widen by 5% each, in which older readings count less.

use super::{MAX_AMOUNT, Resource};

pub(super) const BUCKETS: usize = 176;
const GROWTH: f64 = 1.05;
/// A lighter bucket counts as empty.
const EMPTY_BELOW: f64 = 1e-4;
/// How many half-lives new weights may grow before all are scaled back.
const MOST_DOUBLINGS: f64 = 100.0;

#[derive(Clone, Debug)]
pub(super) struct Histogram {
    pub weights: [f64; BUCKETS],
    pub total: f64,
    /// When a reading has its base weight. Later ones are inflated, so that nothing needs to shrink as time passes.
    pub reference_ms: Option<i64>,
}

impl Histogram {
    pub const EMPTY: Self = Self { weights: [0.0; BUCKETS], total: 0.0, reference_ms: None };

    /// Adds a reading, or takes it back if `weight` is negative.
    #[inline(never)]
    pub fn add(&mut self, resource: Resource, amount: u64, weight: f64, t_ms: i64, half_life_ms: f64) {
        let weight = weight * self.inflation(t_ms, half_life_ms);
        let Some(bucket) = self.weights.get_mut(bucket_of(resource, amount)) else { return };
        for sum in [bucket, &mut self.total] {
            *sum += weight;
            if weight < 0.0 && *sum < EMPTY_BELOW {
                *sum = 0.0;
            }
        }
    }

    /// The upper edge of the bucket that holds the percentile, or nothing if the histogram is empty.
    #[inline(never)]
    pub fn percentile(&self, resource: Resource, share: f64) -> Option<u64> {
        let first = self.weights.iter().position(|&weight| weight >= EMPTY_BELOW)?;
        let last = self.weights.iter().rposition(|&weight| weight >= EMPTY_BELOW)?;
        let (mut bucket, mut sum) = (first, 0.0);
        while bucket < last {
            sum += self.weights.get(bucket)?;
            if sum >= share * self.total {
                break;
            }
            bucket += 1;
        }
        Some((start_of(resource, (bucket + 1).min(BUCKETS - 1)) as u64).min(MAX_AMOUNT))
    }

    fn inflation(&mut self, t_ms: i64, half_life_ms: f64) -> f64 {
        self.reference_ms.get_or_insert(t_ms);
        if self.doublings(t_ms, half_life_ms) > MOST_DOUBLINGS {
            self.advance(t_ms, half_life_ms);
        }
        exp2(self.doublings(t_ms, half_life_ms))
    }

    #[inline(never)]
    fn doublings(&self, t_ms: i64, half_life_ms: f64) -> f64 {
        t_ms.saturating_sub(self.reference_ms.unwrap_or(t_ms)) as f64 / half_life_ms
    }

    /// Moves the reference time forward to `t_ms`, which changes no percentile.
    #[inline(never)]
    pub fn advance(&mut self, t_ms: i64, half_life_ms: f64) {
        let doublings = self.doublings(t_ms, half_life_ms);
        if doublings > 0.0 {
            self.reference_ms = Some(t_ms);
            let factor = exp2(-doublings);
            self.weights.iter_mut().chain([&mut self.total]).for_each(|weight| *weight *= factor);
        }
    }
}

/// Where a bucket starts, in millicores or bytes. Squares and multiplies in Go's order, to get Kubernetes' last digit.
#[inline(never)]
fn start_of(resource: Resource, bucket: usize) -> f64 {
    let (mut power, mut square, mut bits) = (1.0, GROWTH, bucket);
    while bits != 0 {
        if bits & 1 == 1 {
            power *= square;
        }
        square *= square;
        bits >>= 1;
    }
    let (first_width, units) = if resource == Resource::Cpu { (0.01, 1000.0) } else { (1e7, 1.0) };
    first_width * (power - 1.0) / (GROWTH - 1.0) * units
}

fn bucket_of(resource: Resource, amount: u64) -> usize {
    let (mut bucket, mut stride) = (0, BUCKETS.next_power_of_two() / 2);
    while stride != 0 {
        if bucket + stride < BUCKETS && start_of(resource, bucket + stride) <= amount as f64 {
            bucket += stride;
        }
        stride /= 2;
    }
    bucket
}

/// 2 to a power of at most [`MOST_DOUBLINGS`], by a series, which spares the 4 KiB table of `libm::exp2`.
#[inline(never)]
fn exp2(power: f64) -> f64 {
    if power < -1000.0 {
        return 0.0;
    }
    let whole = power as i32;
    let rest = (power - f64::from(whole)) * core::f64::consts::LN_2;
    let mut sum = 1.0;
    for term in (1..18).rev() {
        sum = 1.0 + sum * rest / f64::from(term);
    }
    sum * f64::from_bits(((whole + 1023) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_series_agrees_with_libm() {
        for step in -9000..=1000 {
            let power = f64::from(step) * 0.0997;
            assert!((exp2(power) / libm::exp2(power) - 1.0).abs() < 1e-15, "{power}");
        }
        assert_eq!([exp2(0.0), exp2(100.0), exp2(-1e300)], [1.0, libm::exp2(100.0), 0.0]);
    }

    #[test]
    fn buckets_agree_with_the_logarithm() {
        let mut random = fastrand::Rng::with_seed(1);
        for (resource, first) in [(Resource::Cpu, 10.0), (Resource::Memory, 1e7)] {
            for amount in (0..3000).chain((0..20_000).map(|_| random.u64(..) >> random.u32(..64))) {
                let bucket = libm::log(amount as f64 * (GROWTH - 1.0) / first + 1.0) / libm::log(GROWTH);
                assert_eq!(bucket_of(resource, amount), (bucket as usize).min(175), "{amount}");
            }
        }
    }
}
