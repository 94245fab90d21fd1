//! How far demand tends to exceed the forecast: in the long run, at this time of the day and hour, and just lately.

use bytemuck::{Pod, Zeroable};

use super::Timing;
use super::arithmetic::{DAY, HOUR, TINY, at_least, at_most, follow, within};
use super::constants::{
    CLIP_RECURRING, CLIP_SHORTFALLS, DAILY_CYCLES, DAILY_SLOT, HOURLY_CYCLES, HOURLY_SLOT, LEAST_CLIP, LEAST_SHORTFALL,
    MOST_SEASONAL_WEIGHT, PRIOR_AGE, REGRESSION_MEMORY, SCALE_OFFSET, SHORTFALL_MEMORY, SURGE_KNEE, SURGE_SLOPE,
    VOLATILITY_CLIP, VOLATILITY_HALVING_FACTOR, VOLATILITY_MEMORY, VOLATILITY_WEIGHT,
};

/// How much more shortfall than its mean the time of day foretells, and the minute of the hour.
pub(super) type Seasons = [f64; 2];

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Risk {
    /// The mean of demand above the forecast. It and the slots are scaled, by [`ErrorScale::unit`].
    shortfall: f64,
    /// The recent mean absolute error, in replicas.
    volatility: f64,
    regressions: [Regression; 2],
    daily: [f64; (DAY / DAILY_SLOT) as usize],
    hourly: [f64; (HOUR / HOURLY_SLOT) as usize],
}

/// A running regression of the shortfall on what a season foretold, so that a pattern of chance is ignored.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Regression {
    covariance: f64,
    variance: f64,
}

/// Makes errors at busy and quiet times comparable.
pub(super) struct ErrorScale {
    /// In replicas.
    pub unit: f64,
    /// The largest error to learn from, in units.
    pub clip: f64,
}

/// Noise grows as the root of demand, as in counting, but bursts also strike when demand is low. Far above its mean,
/// demand comes from crowds that act together, and its errors grow in proportion to it.
#[cfg_attr(target_os = "none", inline(never))]
fn unit(demand: f64, mean: f64) -> f64 {
    let surge = SURGE_SLOPE * at_least(demand - SURGE_KNEE * mean, 0.0);
    libm::sqrt(demand + mean + SCALE_OFFSET + surge * surge / (mean + SCALE_OFFSET))
}

/// Which of a cycle's `slots`, each `length` seconds long, holds `time`.
fn slot_at(time: f64, length: f64, slots: &[f64]) -> usize {
    ((time / length) as u32 as usize).checked_rem(slots.len()).unwrap_or(0)
}

/// The riskiest slot before the next decision can take effect: a replica removed now is missing in all of them.
fn worst_ahead(slots: &[f64], length: f64, time: &Timing) -> f64 {
    let first = time.now + time.interval;
    let more = ((time.now + time.horizon) / length) as u32;
    let more = more.saturating_sub((first / length) as u32) as usize;
    let ahead = slots.iter().chain(slots).skip(slot_at(first, length, slots)).take(more.min(slots.len()) + 1);
    ahead.fold(0.0, |worst, &slot| at_least(slot, worst))
}

fn record(slots: &mut [f64], length: f64, cycles: f64, time: &Timing, shortfall: f64, clip: f64) {
    let seen = libm::floor(time.age / (length * slots.len() as f64)) + 1.0;
    if let Some(slot) = slots.get_mut(slot_at(time.now, length, slots)) {
        let shortfall = at_most(shortfall, clip + CLIP_RECURRING * *slot);
        follow(slot, shortfall, at_most(time.elapsed, length), length * at_most(seen, cycles));
    }
}

impl Risk {
    pub fn error_scale(&self, expected: f64, mean: f64) -> ErrorScale {
        ErrorScale { unit: unit(expected, mean), clip: CLIP_SHORTFALLS * self.shortfall + LEAST_CLIP * unit(0.0, mean) }
    }

    /// A season counts once a whole cycle of it has been seen.
    pub fn seasons_ahead(&self, time: &Timing) -> Seasons {
        let excess = |slots: &[f64], length: f64, cycle: f64| {
            if time.age < cycle { 0.0 } else { worst_ahead(slots, length, time) - self.shortfall }
        };
        [excess(&self.daily, DAILY_SLOT, DAY), excess(&self.hourly, HOURLY_SLOT, HOUR)]
    }

    /// Over the long run, in replicas.
    pub fn mean_shortfall(&self, expected: f64, mean: f64) -> f64 {
        self.shortfall * unit(expected, mean) + LEAST_SHORTFALL
    }

    /// From the long run and the seasons, in replicas.
    fn expected_shortfall(&self, expected: f64, seasons: &Seasons, mean: f64) -> f64 {
        let mut shortfall = self.shortfall;
        for (fit, excess) in self.regressions.iter().zip(seasons) {
            shortfall += within(fit.covariance / (fit.variance + TINY), 0.0, MOST_SEASONAL_WEIGHT) * excess;
        }
        let shortfall = at_least(at_least(shortfall, (1.0 - MOST_SEASONAL_WEIGHT) * self.shortfall), 0.0);
        shortfall * unit(expected, mean) + LEAST_SHORTFALL
    }

    pub fn typical_error(&self, expected: f64, seasons: &Seasons, mean: f64) -> f64 {
        self.expected_shortfall(expected, seasons, mean) + VOLATILITY_WEIGHT * self.volatility
    }

    pub fn headroom(&self, expected: f64, seasons: &Seasons, mean: f64, factor: f64) -> f64 {
        let volatility =
            VOLATILITY_WEIGHT * self.volatility / (1.0 + at_least(factor, 0.0) / VOLATILITY_HALVING_FACTOR);
        factor * (self.expected_shortfall(expected, seasons, mean) + volatility)
    }

    /// `error` is what came less what was expected, in replicas, and `foretold` what the seasons said of it.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn learn(&mut self, time: &Timing, error: f64, foretold: &Seasons, scale: &ErrorScale) {
        let error = error / scale.unit;
        for (fit, excess) in self.regressions.iter_mut().zip(foretold) {
            let came = within(error, 0.0, scale.clip + CLIP_RECURRING * at_least(*excess, 0.0));
            time.average(&mut fit.covariance, excess * (came - self.shortfall), REGRESSION_MEMORY);
            time.average(&mut fit.variance, excess * excess, REGRESSION_MEMORY);
        }
        let age = time.age + PRIOR_AGE;
        follow(&mut self.shortfall, within(error, 0.0, scale.clip), time.elapsed, at_most(SHORTFALL_MEMORY, age));
        let size = at_most(error.abs(), VOLATILITY_CLIP * scale.clip) * scale.unit;
        follow(&mut self.volatility, size, time.elapsed, at_most(VOLATILITY_MEMORY * time.horizon, age));
        record(&mut self.daily, DAILY_SLOT, DAILY_CYCLES, time, at_least(error, 0.0), scale.clip);
        record(&mut self.hourly, HOURLY_SLOT, HOURLY_CYCLES, time, at_least(error, 0.0), scale.clip);
    }
}
