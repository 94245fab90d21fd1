//! Expected demand: a blend of moving averages that favours whichever has lately predicted best.

use bytemuck::{Pod, Zeroable};

use super::Timing;
use super::arithmetic::{TINY, at_least, at_most, follow};
use super::constants::{
    ERROR_MEMORY, EXCESS_WEIGHT, LAG_LIMIT, LEVEL_MEMORIES, NOISE_MEMORY, SURGE_DEVIATIONS, WEIGHT_SQUARINGS,
};
use super::risk::ErrorScale;

/// One number for each moving average, fastest first.
pub(super) type Levels = [f64; LEVEL_MEMORIES.len()];

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Forecast {
    pub(super) levels: Levels,
    /// Each level's mean error as a prediction, scaled.
    errors: Levels,
    /// Demand without the bursts that are too short to matter.
    pub smoothed: f64,
    /// The mean absolute deviation of single readings from `smoothed`.
    noise: f64,
}

impl Forecast {
    /// Takes in the reading and returns the demand expected a horizon from now.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn observe(&mut self, time: &Timing, reading: f64, smoothing: f64, mean: f64) -> f64 {
        time.average(&mut self.smoothed, reading, if time.resumed { 0.0 } else { at_most(smoothing, time.horizon) });

        let best = self.errors.iter().fold(f64::MAX, |best, &error| at_most(error, best));
        let (mut sum, mut weights, mut ceiling) = (0.0, 0.0, f64::MAX);
        for ((level, error), memory) in self.levels.iter_mut().zip(&self.errors).zip(&LEVEL_MEMORIES) {
            time.average(level, reading, memory * time.horizon);
            if time.resumed {
                *level = at_least(*level, reading);
            }
            *level = at_most(at_least(*level, 0.0), ceiling);
            ceiling = *level * LAG_LIMIT + mean;
            let weight = (0..WEIGHT_SQUARINGS).fold((best + TINY) / (error + TINY), |ratio, _| ratio * ratio);
            sum += weight * *level;
            weights += weight;
        }
        at_least(sum / weights, 0.0)
    }

    /// Scores the levels of a horizon ago against what came.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn learn(&mut self, time: &Timing, reading: f64, earlier: &Levels, scale: &ErrorScale) {
        for (error, level) in self.errors.iter_mut().zip(earlier) {
            let cost = at_least(self.smoothed - level, (level - self.smoothed) * EXCESS_WEIGHT);
            time.average(error, at_most(cost / scale.unit, scale.clip), ERROR_MEMORY);
        }
        follow(&mut self.noise, (reading - self.smoothed).abs(), time.elapsed, NOISE_MEMORY * time.horizon);
    }

    /// Demand over about the last horizon.
    pub fn recent(&self) -> f64 {
        self.levels[1]
    }

    /// Demand that every average agrees on.
    pub fn sustained(&self) -> f64 {
        self.levels.iter().fold(f64::MAX, |least, &level| at_most(level, least))
    }

    /// Demand right now, without the noise of short intervals.
    pub fn present(&self, reading: f64) -> f64 {
        at_least(self.smoothed, reading - SURGE_DEVIATIONS * self.noise)
    }
}
