//! Predicts demand, and learns from comparing each prediction with what came a horizon later.

use bytemuck::{Pod, Zeroable};

use super::arithmetic::{at_least, push_front};
use super::constants::{PREDICTIONS_PER_HORIZON, TREND_THRESHOLD};
use super::forecast::{Forecast, Levels};
use super::risk::{Risk, Seasons};
use super::{Timing, trend};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Demand {
    /// Newest first.
    predictions: [Prediction; PREDICTIONS_PER_HORIZON + 1],
    pub forecast: Forecast,
    risk: Risk,
}

/// What was expected at one time, kept until it can be compared with what came.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Prediction {
    made_at: f64,
    /// Demand a horizon later.
    pub demand: f64,
    levels: Levels,
    seasons: Seasons,
}

/// `mean` is always demand's long-run mean, before this step's reading.
impl Demand {
    /// Takes in a `reading`, of which bursts shorter than `smoothing` seconds do not matter.
    pub fn predict(&mut self, time: &Timing, reading: f64, smoothing: f64, mean: f64) -> Prediction {
        let blend = self.forecast.observe(time, reading, smoothing, mean);
        let demand = if time.resumed { blend } else { at_least(blend, self.projected(time, mean)) };
        let (levels, seasons) = (self.forecast.levels, self.risk.seasons_ahead(time));
        let prediction = Prediction { made_at: time.now, demand, levels, seasons };
        if time.resumed {
            self.predictions.fill(prediction);
        }
        prediction
    }

    /// The trend of the fastest moving average.
    #[cfg_attr(target_os = "none", inline(never))]
    fn projected(&self, time: &Timing, mean: f64) -> f64 {
        let earlier = self.predictions.iter().map(|earlier| (earlier.made_at, earlier.levels[0]));
        let noise = |level| TREND_THRESHOLD * self.risk.mean_shortfall(level, mean);
        trend::project(time, self.forecast.levels[0], earlier, noise)
    }

    /// The demand that was last filed as expected.
    pub fn last_expected(&self) -> f64 {
        self.predictions[0].demand
    }

    /// Replicas to keep beyond a prediction, for a safety `factor`.
    pub fn headroom(&self, prediction: &Prediction, mean: f64, factor: f64) -> f64 {
        self.risk.headroom(prediction.demand, &prediction.seasons, mean, factor)
    }

    /// The size of a prediction's typical error, in replicas.
    pub fn typical_error(&self, prediction: &Prediction, mean: f64) -> f64 {
        self.risk.typical_error(prediction.demand, &prediction.seasons, mean)
    }

    /// Compares demand with what was predicted a horizon ago, and files this step's `prediction`.
    pub fn learn(&mut self, time: &Timing, reading: f64, prediction: &Prediction, mean: f64) {
        let due = time.now - time.horizon + time.interval / 2.0;
        let [newest, .., oldest] = &self.predictions;
        let earlier = self.predictions.iter().find(|earlier| earlier.made_at <= due).unwrap_or(oldest);
        let scale = self.risk.error_scale(earlier.demand, mean);
        self.forecast.learn(time, reading, &earlier.levels, &scale);
        self.risk.learn(time, self.forecast.smoothed - earlier.demand, &earlier.seasons, &scale);
        if time.now - newest.made_at >= time.horizon / PREDICTIONS_PER_HORIZON as f64 {
            push_front(&mut self.predictions, *prediction);
        }
    }
}
