//! The constants that are `auto`'s own. Those of its forecast, risk and damping are in `estimate/constants.rs`.
//!
//! Each comment ends with a unit and an origin. A *derived* value follows from the reason given. A *fitted* one was
//! chosen by trial on the benchmark in `benches/loss`, and a change to it is judged there.

use crate::estimate::arithmetic::{DAY, HOUR};

// Headroom.

/// Readings saturate here. Replicas; derived: the largest count.
pub const MOST_REPLICAS: f64 = u32::MAX as f64;
/// Demand beyond this multiple of both its mean and the fleet is acted on, but not remembered. Ratio; fitted.
pub const IMPLAUSIBLE_DEMAND: f64 = 1_000.0;
/// Extra headroom at the first reading. Share of demand; fitted.
pub const PRIOR_HEADROOM: f64 = 0.5;
/// The evidence that cuts the prior's weight to a quarter. Seconds; fitted.
pub const PRIOR_EVIDENCE: f64 = 1_800.0;
/// How much of a surge is taken to have passed a horizon later. Share of present demand; fitted.
pub const SURGE_DECAY: f64 = 0.05;
/// The time in which a backlog that is not yet late is worked off. Horizons; fitted.
pub const DRAIN_TIME: f64 = 4.0;

// The safety factor, which is headroom over the expected shortfall.

/// Its first value. Snapshots hold the difference from this. Ratio; fitted.
pub const FIRST_FACTOR: f64 = 6.0;
/// Its largest value. Ratio; fitted.
pub const MOST_FACTOR: f64 = 100.0;
/// The factor plus this moves by ratios, so the factor itself can reach zero. Ratio; fitted.
pub const FACTOR_OFFSET: f64 = 3.0;
/// The loss to aim for. Share of the budget; fitted.
pub const SETPOINT: f64 = 0.95;
/// The gain, by which a day's budget moves the factor, is this over the days of evidence. Days; fitted.
pub const GAIN_DAYS: f64 = 2.0;
/// Added to those days, so that the first gain is finite. Days; fitted.
pub const PRIOR_DAYS: f64 = 0.2;
/// The gain's floor, which keeps the factor following change. Ratio; fitted.
pub const LEAST_GAIN: f64 = 0.15;
/// The most that one incident raises the factor. Ratio; fitted.
pub const MOST_RISE: f64 = 0.4;
/// The memory of that rise: losses closer together than this are one incident. Seconds; fitted.
pub const INCIDENT_MEMORY: f64 = 2.0 * HOUR;
/// An incident is over once its rise has faded to this. Share of [`MOST_RISE`]; fitted.
pub const INCIDENT_END: f64 = 0.7;
/// The memory of the count of incidents that reached [`MOST_RISE`]. Seconds; fitted.
pub const CAPPED_MEMORY: f64 = 4.0 * DAY;
/// Demand beyond this multiple of its mean moves the mean no more than that multiple would. Ratio; fitted.
pub const OUTLIER_DEMAND: f64 = 20.0;
/// The memory of mean demand. Seconds; fitted.
pub const MEAN_MEMORY: f64 = 3.0 * DAY;

// The budget and its alert.

/// The memory of `budget_used`. Seconds; derived: the week that it is defined over.
pub const BUDGET_MEMORY: f64 = 7.0 * DAY;
/// The memory of the loss that counts as going on now. Horizons; fitted.
pub const RECENT_MEMORY: f64 = 2.0;
/// Loss beyond this is overspending. Share of the budget; fitted.
pub const OVERSPENT: f64 = 1.3;
/// With less evidence, incidents are part of finding the factor and are not counted. Seconds; fitted.
pub const LEARNING_TIME: f64 = DAY;
/// A faded count of earlier incidents above this means that they recur. Count; derived: between one and two.
pub const RECURRING_INCIDENTS: f64 = 1.5;
/// A factor above this has no room left. Share of [`MOST_FACTOR`]; fitted.
pub const EXHAUSTED: f64 = 0.9;
/// A fleet that stays short of the advice for this long is held back by something else. Horizons; fitted.
pub const STALL_TIME: f64 = 3.0;

// The queue.

/// The batches that arrivals within `max_wait` are kept in. Count; fitted.
pub const BATCHES_PER_WAIT: usize = 10;
/// A queue that takes this long to serve is more than work in passing. Share of `max_wait`; fitted.
pub const SATURATED: f64 = 0.25;
/// A queue this long may be dropping work. Share of the most that it can hold; fitted.
pub const FULL: f64 = 0.9;
/// The least that a replica is taken to serve. Share of `capacity`; fitted.
pub const LEAST_EFFICIENCY: f64 = 0.4;
/// A queue that stays full at an efficiency below this raises the alert. Share of `capacity`; fitted.
pub const STUCK_EFFICIENCY: f64 = 0.6;
/// The memory with which a measurement moves the efficiency. Horizons; fitted.
pub const EFFICIENCY_MEMORY: f64 = 2.0;
/// Without measurements, the efficiency returns to 1 with this memory. Seconds; fitted.
pub const EFFICIENCY_RECOVERY: f64 = 7.0 * DAY;
/// One measurement counts as no less than the estimate over this, and no more than this. Ratio; fitted.
pub const EFFICIENCY_CLIP: f64 = 2.0;
/// A smaller difference between measurement and estimate is rounding. Share of `capacity`; fitted.
pub const EFFICIENCY_RESOLUTION: f64 = 0.001;
/// A full queue gives only an upper bound on the efficiency, so this much of it is assumed. Ratio; fitted.
pub const CENSORED_SHARE: f64 = 0.9;
/// A full queue hides the arrivals that it drops, so they are taken to be this. Multiple of the work served; fitted.
pub const CENSORED_ARRIVALS: f64 = 1.5;

// Scheduling by deadline.

/// New replicas get at least a horizon over this to make up a shortfall. Ratio; fitted.
pub const CATCH_UPS_PER_HORIZON: f64 = 3.0;
/// How far each unit of the safety factor moves deadlines forward. Share of the time to spare; fitted.
pub const MARGIN_PER_FACTOR: f64 = 0.1;
/// The least that they move. Share of the time to spare; fitted.
pub const LEAST_MARGIN: f64 = 0.1;
/// The most that they move. Share of the time to spare; fitted.
pub const MOST_MARGIN: f64 = 0.5;
/// A large fleet grows by at least this, rather than by one replica at every step. Ratio; fitted.
pub const LEAST_GROWTH: f64 = 1.1;
/// When shrinking, the demand that is assumed to go on. Share of recent demand; fitted.
pub const CONTINUING: f64 = 0.5;
/// A need that is not worth a replica, when no deadline asks for one. Replicas; fitted.
pub const NEGLIGIBLE_NEED: f64 = 0.3;
/// The price of shrinking, for each unit of the root of the fleet's size. Replica-horizons; fitted.
pub const SHRINK_PRICE: f64 = 0.15;
