//! The constants of the clock, the forecast, the risk and the damping.
//!
//! Each comment ends with a unit and an origin. A *derived* value follows from the reason given. A *fitted* one was
//! chosen by trial on the benchmark in `benches/loss`, and a change to it is judged there.

use super::arithmetic::{DAY, HOUR};

// The clock.

/// Looking less far ahead than this would only chase noise. Seconds; fitted.
pub const SHORTEST_HORIZON: f64 = 60.0;
/// How long readings must have run unbroken before the fleet shrinks. Seconds; derived: the default down window.
pub const SETTLING: f64 = 300.0;

// The forecast.

/// The time constants of the moving averages. Horizons; fitted, as powers of three.
pub const LEVEL_MEMORIES: [f64; 5] = [0.33, 1.0, 3.0, 9.0, 27.0];
/// An average stays within this multiple of the next faster one, plus mean demand, to forget a spike. Ratio; fitted.
pub const LAG_LIMIT: f64 = 1.5;
/// The cost of expecting too much, over that of expecting too little. Ratio; fitted.
pub const EXCESS_WEIGHT: f64 = 0.5;
/// The memory of each average's error. Seconds; fitted.
pub const ERROR_MEMORY: f64 = 1.5 * DAY;
/// A weight is a ratio of errors, squared this often, so that an error 2% above the best halves it. Count; fitted.
pub const WEIGHT_SQUARINGS: u32 = 5;
/// The memory of the noise in single readings. Horizons; fitted.
pub const NOISE_MEMORY: f64 = 3.0;
/// A reading this far above smoothed demand is a surge. Mean absolute deviations; derived: 3.2 sigma of normal noise.
pub const SURGE_DEVIATIONS: f64 = 4.0;
/// How many predictions are kept for each horizon, to be compared with what came. Count; fitted.
pub const PREDICTIONS_PER_HORIZON: usize = 4;

// The trend.

/// The rises in a row that make a trend. Count; derived: one more than a step in load can show.
pub const TREND_RISES: u32 = 3;
/// A rise counts if it is larger than this. Mean shortfalls; fitted.
pub const TREND_THRESHOLD: f64 = 2.5;
/// The growth projected over that of a straight line, since a surge compounds. Ratio; fitted.
pub const TREND_GAIN: f64 = 1.5;
/// The most that demand is projected to multiply by. Ratio; fitted.
pub const MOST_GROWTH: f64 = 3.0;

// The risk.

/// Added to demand under the root that scales errors, so that an idle service has a scale. Replicas; fitted.
pub const SCALE_OFFSET: f64 = 0.3;
/// Beyond this multiple of its mean, demand's errors grow in proportion to it. Ratio; fitted.
pub const SURGE_KNEE: f64 = 2.0;
/// How fast they grow there. Roots of mean demand for each multiple of it; fitted.
pub const SURGE_SLOPE: f64 = 1.5;
/// The errorless past that the risk starts with, so that the first errors do not stand for all. Seconds; fitted.
pub const PRIOR_AGE: f64 = HOUR;
/// One error is clipped at this multiple of the mean shortfall, plus [`LEAST_CLIP`]. Ratio; fitted.
pub const CLIP_SHORTFALLS: f64 = 20.0;
/// Lets learning start from a mean shortfall of zero. Share of the scale at zero demand; fitted.
pub const LEAST_CLIP: f64 = 0.1;
/// The clip rises by this multiple of what a season foretold, so a recurring peak is learned in full. Ratio; fitted.
pub const CLIP_RECURRING: f64 = 4.0;
/// The memory of the mean shortfall. Seconds; fitted.
pub const SHORTFALL_MEMORY: f64 = 2.0 * DAY;
/// The width of a slot of the day. Seconds; fitted.
pub const DAILY_SLOT: f64 = 300.0;
/// The width of a slot of the hour. Seconds; derived: cron's resolution.
pub const HOURLY_SLOT: f64 = 60.0;
/// The memory of a slot of the day. Days; fitted.
pub const DAILY_CYCLES: f64 = 7.0;
/// The memory of a slot of the hour. Hours; fitted.
pub const HOURLY_CYCLES: f64 = 72.0;
/// The memory of the regression that weighs each season. Seconds; fitted.
pub const REGRESSION_MEMORY: f64 = 5.0 * DAY;
/// The largest weight of a season, so that some headroom stays at the times that it calls safe. Ratio; fitted.
pub const MOST_SEASONAL_WEIGHT: f64 = 0.9;
/// The memory of volatility. Horizons; fitted.
pub const VOLATILITY_MEMORY: f64 = 20.0;
/// The weight of volatility beside the expected shortfall. Ratio; fitted.
pub const VOLATILITY_WEIGHT: f64 = 0.3;
/// The safety factor that halves that weight: a large one is for rare spikes, which nothing foretells. Ratio; fitted.
pub const VOLATILITY_HALVING_FACTOR: f64 = 7.0;
/// The clip on an error that enters volatility. Share of the usual clip; fitted.
pub const VOLATILITY_CLIP: f64 = 0.5;
/// Gives the safety factor something to multiply on flawless traffic. Replicas; fitted.
pub const LEAST_SHORTFALL: f64 = 0.03;

// The damping.

/// The price of a change, for each unit of the root of the fleet's size. Replica-seconds; fitted.
pub const CHANGE_PRICE: f64 = 25.0;
/// The cost of a small shortage, over that of a small surplus. Ratio; fitted.
pub const SHORTAGE_WEIGHT: f64 = 0.6;
/// The memory of regret while the count is right. Horizons; fitted.
pub const REGRET_MEMORY: f64 = 3.0;
/// The tolerance holds this many typical errors. Ratio; fitted.
pub const TOLERANCE_ERRORS: f64 = 2.0;
/// It also holds this share of the headroom. Ratio; fitted.
pub const TOLERANCE_HEADROOM: f64 = 0.2;
/// It is never less than this. Replicas; fitted.
pub const LEAST_TOLERANCE: f64 = 0.2;
/// The surplus that is kept rather than risk flapping, for each unit of the root of the fleet's size. Replicas; fitted.
pub const FLAPPING_BAND: f64 = 0.75;
/// The last replica stays for this long after the last work. Horizons; fitted.
pub const IDLE_TIMEOUT: f64 = 5.0;
