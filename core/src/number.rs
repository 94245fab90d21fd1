//! Rounding from readings to counts. Everything here saturates.

/// The largest replica count, as in Kubernetes.
pub(crate) const MAX_COUNT: u32 = i32::MAX as u32;

/// Relative differences this small are float noise.
pub(crate) const NOISE: f64 = 1e-9;

/// Adding 2^52 rounds to the nearest whole number and leaves it in the low bits.
const ROUNDER: f64 = (1u64 << 52) as f64;

/// Whether a reading can be used: finite and not negative.
pub(crate) fn usable(value: f64) -> bool {
    (0.0..=f64::MAX).contains(&value)
}

/// `value` with infinities saturated and NaN as 0, so that it can be stored.
pub(crate) fn finite(value: f64) -> f64 {
    if value.is_finite() { value } else { saturated(value) }
}

#[cold]
fn saturated(value: f64) -> f64 {
    if value.is_nan() { 0.0 } else { f64::MAX.copysign(value) }
}

/// Rounds up, exactly as IEEE `ceil` does.
pub(crate) fn ceil_exact(value: f64) -> u32 {
    if value.to_bits() >= f64::from(MAX_COUNT).to_bits() {
        return if value > 0.0 { MAX_COUNT } else { 0 };
    }
    let nearest = value + ROUNDER;
    nearest.to_bits() as u32 + u32::from(nearest - ROUNDER < value)
}

/// Rounds up, but takes a value within [`NOISE`] of a whole number as that number.
pub(crate) fn ceil_count(value: f64) -> u32 {
    let whole = (value as i32).max(0);
    let below = f64::from(whole);
    whole.saturating_add(i32::from(value - below > below * NOISE)) as u32
}

/// A reading in thousandths, rounded up as Kubernetes rounds, without picking up float noise.
pub(crate) fn thousandths(value: f64) -> Option<u64> {
    fine_thousandths(value).or_else(|| coarse_thousandths(value))
}

/// [`thousandths`] of a usable reading that is not enormous.
pub(crate) fn fine_thousandths(value: f64) -> Option<u64> {
    const FINE_BELOW: f64 = 1e10;
    const SHRINK: f64 = 1000.0 * (1.0 - 4.0 * f64::EPSILON);
    (value.to_bits() < FINE_BELOW.to_bits())
        .then(|| ((value * SHRINK + (0.5 - 5e-7)) + ROUNDER).to_bits() - ROUNDER.to_bits())
}

/// From here on a double cannot tell noise from a fraction of a thousandth.
#[cold]
#[inline(never)]
fn coarse_thousandths(value: f64) -> Option<u64> {
    let scaled = value * 1000.0;
    let whole = scaled as i64;
    usable(value).then(|| whole.saturating_add(i64::from(scaled - whole as f64 >= 0.5)) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_decimals_become_exact_thousandths() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let exact = random.u64(..1 << 50) >> random.u32(..50);
            assert_eq!(thousandths(exact as f64 / 1000.0), Some(exact));
        }
    }

    #[test]
    fn finer_readings_round_up_and_unusable_ones_are_missing() {
        assert_eq!([1e-9, 0.0015, -0.0].map(thousandths), [Some(1), Some(2), Some(0)]);
        assert_eq!([f64::NAN, f64::INFINITY, -1.0].map(thousandths), [None; 3]);
        assert_eq!(thousandths(f64::MAX), Some(i64::MAX as u64));
    }

    #[test]
    fn counts_round_up_except_for_noise() {
        assert_eq!([0.28 * 25.0, 7.000001, 1e-30, 0.0, 1e300].map(ceil_count), [7, 8, 1, 0, MAX_COUNT]);
        assert_eq!([0.28 * 25.0, -3.0, f64::INFINITY].map(ceil_exact), [8, 0, MAX_COUNT]);
    }
}
