//! Log-linear buckets for durations in microseconds: eight to each doubling.

pub(super) const BUCKETS: usize = 240;

#[inline]
pub(super) fn bucket(duration_us: u32) -> usize {
    let shift = (duration_us | 8).ilog2() - 3;
    shift as usize * 8 + (duration_us >> shift) as usize
}

/// The shortest and the longest duration in a bucket.
fn range(bucket: usize) -> (u64, u64) {
    let shift = (bucket / 8).saturating_sub(1);
    let shortest = ((bucket - shift * 8) as u64) << shift;
    (shortest, shortest + (1 << shift) - 1)
}

/// The least and the most that the counted durations can add up to.
pub(super) fn sum_bounds(counts: &[u32; BUCKETS]) -> (u64, u64) {
    counts.iter().enumerate().fold((0, 0), |(least, most), (bucket, &count)| {
        let (shortest, longest) = range(bucket);
        (least.saturating_add(shortest * u64::from(count)), most.saturating_add(longest * u64::from(count)))
    })
}

/// The duration that `share` of the counted ones do not exceed, taking those in a bucket as evenly spread.
pub(super) fn quantile(counts: &[u32; BUCKETS], share: f64) -> Option<f64> {
    let total: u64 = counts.iter().map(|&count| u64::from(count)).sum();
    let mut rank = share * total as f64;
    for (bucket, &count) in counts.iter().enumerate() {
        let count = f64::from(count);
        if count > 0.0 && rank <= count {
            let (shortest, longest) = range(bucket);
            return Some(shortest as f64 + (longest - shortest) as f64 * (rank / count));
        }
        rank -= count;
    }
    None
}

/// How many of the counted durations exceed `limit_us`, taking those in a bucket as evenly spread.
pub(super) fn above(counts: &[u32; BUCKETS], limit_us: f64) -> f64 {
    let beyond = |(bucket, &count): (usize, &u32)| {
        let (shortest, longest) = range(bucket);
        f64::from(count) * ((longest as f64 - limit_us) / (longest - shortest + 1) as f64).clamp(0.0, 1.0)
    };
    counts.iter().enumerate().map(beyond).fold(0.0, |sum, count| sum + count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_tile_every_duration() {
        let mut next = 0;
        for index in 0..BUCKETS {
            let (shortest, longest) = range(index);
            assert_eq!(shortest, next);
            assert_eq!((bucket(shortest as u32), bucket(longest as u32)), (index, index));
            assert!((longest - shortest) * 8 <= shortest);
            next = longest + 1;
        }
        assert_eq!(next, 1 << 32);
    }
}
