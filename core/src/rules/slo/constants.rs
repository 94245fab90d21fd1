//! The constants that are `slo`'s own. Those of its forecast, risk and damping are in `estimate/constants.rs`.
//!
//! Each comment ends with a unit and an origin. A *derived* value follows from the reason given, and a *chosen* one
//! was set by judgement and never searched. A *fitted* one was compared with others on the benchmark in
//! `benches/latency`, and a change to it is judged there.

use crate::estimate::arithmetic::{DAY, HOUR};

// Demand.

/// Readings saturate here. Replicas; derived: the largest count.
pub const MOST_REPLICAS: f64 = u32::MAX as f64;
/// Demand beyond this multiple of both its mean and the fleet is acted on, but not remembered. Ratio; chosen.
pub const OUTLIER_DEMAND: f64 = 20.0;
/// While no request is slow, demand beyond this multiple of the fleet is not believed. Ratio; chosen.
pub const UNCONFIRMED_DEMAND: f64 = 1.5;
/// The memory of mean demand, of the slow share and of every plan's record. Seconds; fitted.
pub const MEMORY: f64 = 3.0 * DAY;
/// The memory of the unit that demand is kept in. Seconds; chosen.
pub const UNIT_MEMORY: f64 = 0.25 * DAY;
/// The time in which a queue is worked off. Horizons; fitted.
pub const DRAIN_TIME: f64 = 0.4;
/// The most that is added for a queue. Share of demand; fitted.
pub const MOST_DRAIN: f64 = 1.0;
/// With a minimum of 0, no headroom is kept after this long without a request. Horizons; chosen.
pub const SLEEP_AFTER: f64 = 25.0;

// Capacity.

/// The memory of a request's cost. Horizons; chosen.
pub const COST_MEMORY: f64 = 10.0;
/// That memory is never longer, so that a deploy is followed within the hour. Seconds; derived: a third of that.
pub const LONGEST_COST_MEMORY: f64 = HOUR / 3.0;
/// A recent cost that differs from the remembered one by this factor replaces it. Ratio; chosen.
pub const COST_JUMP: f64 = 1.3;
/// Requests in flight that last this much longer than usual are taken to be queueing. Ratio; chosen.
pub const QUEUEING: f64 = 1.1;
/// If that goes on for this long, they have become dearer. Horizons; chosen: replicas would have drained a queue.
pub const QUEUE_TIME: f64 = 4.0;
/// Each mean holds this many requests before the two are compared. Count; derived: 10% of counting noise.
pub const ENOUGH_REQUESTS: f64 = 100.0;
/// A load or a gauge beyond this multiple of a full replica's says nothing of the cost. Ratio; chosen.
pub const IMPLAUSIBLE_LOAD: f64 = 3.0;
/// If the first readings' costs differ by this factor, one was false and learning starts again. Ratio; chosen.
pub const FALSE_START: f64 = 100.0;
/// Above this load, a reading may be capped or may include a queue. Share of capacity; chosen.
pub const SATURATED: f64 = 0.9;
/// The memory of the regression that finds the idle level. Seconds; chosen.
pub const IDLE_MEMORY: f64 = DAY;
/// The variation in load that the regression starts with, all of it saying zero. Squared ratio; chosen.
pub const IDLE_PRIOR: f64 = 0.0005;
/// A replica is first trusted with this multiple of the load that it was found with. Ratio; chosen.
pub const FIRST_TRUST: f64 = 1.4;
/// Until a limit shows, trust grows with this time constant. Seconds; chosen: a few percent in a slow start-up.
pub const TRUST_TIME: f64 = 5.0 * HOUR;
/// It stays within this multiple of the most that a replica has been seen to serve. Ratio; chosen.
pub const MOST_TRUST: f64 = 2.0;
/// The same, once a limit has shown. Ratio; chosen.
pub const WARY_TRUST: f64 = 1.1;
/// After a limit has shown, trust waits for the budget to earn an overload of this length. Horizons; chosen.
pub const LIMIT_PRICE: f64 = 10.0;
/// A reading with more slow requests than this, and than twice the budget, is not served well. Share; chosen.
pub const STRAINED: f64 = 0.05;

// The slow share against spare capacity.

/// The least spare capacity that the curve tells apart. Share of demand; chosen.
pub const LEAST_SPARE: f64 = -0.25;
/// The distance between its points. Share of demand; chosen.
pub const SPARE_STEP: f64 = 0.05;
/// Their number. Count; derived: the last is a fleet that is half idle, where what is still slow is not for load.
pub const SPARE_POINTS: usize = 26;
/// Before any evidence, requests begin to be slow with this much spare. Share of demand; fitted.
pub const PRIOR_ONSET: f64 = 0.05;
/// The weight of that assumption at each point. Seconds of mean demand; fitted.
pub const PRIOR_WEIGHT: f64 = 30.0;
/// The change in capacity that wipes out the curve, which was measured against the old one. Ratio; chosen.
pub const CURVE_SHIFT: f64 = 0.15;
/// How fast an overload stops being blamed for the queue that it left. Share of demand a horizon; fitted.
pub const RECOVERY: f64 = 0.25;

// Plans.

/// The memories of the two peaks of demand. Horizons; fitted.
pub const SHORT_PEAK: f64 = 3.0;
pub const LONG_PEAK: f64 = 25.0;
/// The number of safety factors tried for each plan. Count; chosen.
pub const FACTORS: usize = 32;
/// The least of them, and the ratio of each to the one before. Ratios; derived: they span 2% to ten times demand.
pub const LEAST_FACTOR: f64 = 0.02;
pub const FACTOR_RATIO: f64 = 1.22;
/// Puts a typical error on the scale of demand. Ratio; chosen.
pub const ERRORS_PER_DEMAND: f64 = 10.0;
/// A plan's weight is a ratio of costs to this power. Ratio; fitted.
pub const SELECTIVITY: f64 = 32.0;
/// The margin on a safety factor that rests on a single surge. It falls as the root of their number. Ratio; fitted.
pub const MARGIN: f64 = 0.1;
/// No plan asks for more than this multiple of the highest demand remembered. Ratio; fitted, against 2.
pub const MOST_COVER: f64 = 3.0;
/// The most that one incident weighs in the record. Share of the budget; fitted.
pub const MOST_INCIDENT: f64 = 0.7;
/// Slow requests closer together than this are one incident. Seconds; chosen.
pub const INCIDENT_MEMORY: f64 = 2.0 * HOUR;
/// The faultless past that records start with, so that the first surge does not stand for all. Seconds; chosen.
pub const PRIOR_RECORD: f64 = 3.0 * HOUR;
/// Extra headroom at the first reading. Share of demand; chosen.
pub const PRIOR_HEADROOM: f64 = 0.3;
/// The evidence that cuts it to a quarter. Seconds; chosen.
pub const PRIOR_EVIDENCE: f64 = HOUR;
/// The damping's tolerance, over the one that `auto` would have. Ratio; fitted.
pub const TOLERANCE: f64 = 0.7;

// The budget.

/// The slow share to aim for. Share of the budget; fitted.
pub const SETPOINT: f64 = 0.95;
/// The first aim. It is above the budget, as a blend misses less than its plans do. Share of the budget; fitted.
pub const FIRST_AIM: f64 = 1.4;
/// How far a day's budget, overspent or saved, moves the aim. Ratio; fitted.
pub const TRIM_GAIN: f64 = 0.7;
/// The age by which that gain has risen from nothing. Seconds; fitted.
pub const TRIM_AGE: f64 = 2.0 * DAY;
/// The aim stays between these. Shares of the budget; fitted.
pub const LEAST_AIM: f64 = 0.3;
pub const MOST_AIM: f64 = 4.0;
/// What load may always cost, however much is slow for other reasons. Share of the aim; chosen.
pub const LEAST_ALLOWANCE: f64 = 0.25;
/// The memory of `budget_used`. Seconds; derived: the week that it is defined over.
pub const BUDGET_MEMORY: f64 = 7.0 * DAY;

// Slowness that load does not explain.

/// A slow share above this multiple of the expected one plus the budget is unexplained. Ratio; chosen.
pub const UNEXPLAINED: f64 = 2.0;
/// It must last this long before more replicas are tried. Horizons; chosen.
pub const PATIENCE: f64 = 2.0;
/// The least that is tried. Share of the fleet; chosen.
pub const LEAST_TRIAL: f64 = 0.2;
/// The most that a request's cost is believed to multiply by meanwhile. Ratio; derived: twice what a deploy may do.
pub const MOST_TRIAL: f64 = 4.0;
/// Replicas that have not helped after serving for this long never will. Horizons; chosen.
pub const TRIAL_TIME: f64 = 3.0;
/// A queue in overload makes more than this slow. Share; chosen.
pub const OVERLOADED: f64 = 0.5;
