//! Projects a surge that keeps multiplying, which every moving average trails.

use super::Timing;
use super::arithmetic::{at_least, at_most};
use super::constants::{MOST_GROWTH, PREDICTIONS_PER_HORIZON, SCALE_OFFSET, TREND_GAIN, TREND_RISES};

/// Demand a dead time from now if it is surging, and otherwise 0.
///
/// `earlier` gives times and demand at them, newest first, and `noise` the largest rise from a level that means
/// nothing. A step in load rises once, or twice if it falls within a reading, so only more rises in a row are a
/// trend. The slowest of them sets its rate.
pub(super) fn project(
    time: &Timing,
    demand: f64,
    earlier: impl Iterator<Item = (f64, f64)>,
    noise: impl Fn(f64) -> f64,
) -> f64 {
    let (mut until, mut after) = (time.now, demand);
    let (mut rises, mut rate) = (0, f64::MAX);
    for (since, before) in earlier {
        if until - since < time.horizon / PREDICTIONS_PER_HORIZON as f64 {
            continue;
        }
        if after - before <= noise(before) {
            break;
        }
        let rise = (after - before) / (at_least(before, 0.0) + SCALE_OFFSET) / (until - since);
        // Growth that has just slowed is taken to slow as much again.
        let slowing = if rises == 1 { at_most(rate / rise, 1.0) } else { 1.0 };
        rate = at_most(rise, rate * slowing);
        (until, after, rises) = (since, before, rises + 1);
        if rises == TREND_RISES {
            return demand * at_most(1.0 + TREND_GAIN * rate * time.dead_time(), MOST_GROWTH);
        }
    }
    0.0
}
