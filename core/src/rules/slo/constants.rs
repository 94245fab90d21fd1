//! `slo`'s own constants. Those of its forecast, risk and damping are in `estimate/constants.rs`.
//!
//! A *fitted* value was compared with others on `benches/latency` and `benches/services`, and a change to it is judged
//! there. The rest were chosen by judgement.

use crate::estimate::arithmetic::{DAY, HOUR};

/// A gauge at this share of its limit is full.
pub const NEARLY_FULL: f64 = 0.93;
/// A replica whose every gauge reads less than this is idle, so it cannot be what makes requests slow.
pub const NEARLY_IDLE: f64 = 0.05;
/// A slow share this far above the service's own, and four budgets, is an overload or an incident.
pub const OVERLOAD: f64 = 0.1;
/// The ratio of a small step, such as the replicas on trial. Smaller differences may be noise.
pub const STEP: f64 = 1.25;
/// Two means within this ratio are the same.
pub const SAME: f64 = 1.02;
/// The ratio by which a belief may differ from what is seen.
pub const LEEWAY: f64 = 1.5;
/// The most that demand may be above the work that is seen, in a fleet with room. Fitted.
pub const MAX_UNSEEN: f64 = 1.15;
/// The slow requests that a share must rest on. Their number is then known to a fifth.
pub const EVIDENCE: f64 = 25.0;
/// The requests in flight that their duration must rest on, since an instant's gauge is a noisy count.
pub const SAMPLES: f64 = 400.0;
/// The memory of a request's cost, in horizons. Fitted.
pub const COST_MEMORY: f64 = 10.0;
/// Until a limit shows, the load that a replica is trusted with grows with this time constant.
pub const TRUST_TIME: f64 = 5.0 * HOUR;
/// With only requests in flight, it stays within this multiple of the most that was served well. Fitted.
pub const MAX_TRUST: f64 = 1.4;
/// For how long a limit that has shown is not tried again.
pub const LIMIT_MEMORY: f64 = 28.0 * DAY;
/// The share that is slow with nothing to spare, and how much more for each share of demand that is unmet. Fitted.
pub const SLOW_WHEN_FULL: f64 = 0.08;
pub const SLOW_WHEN_SHORT: f64 = 6.0;
/// The least margin, as a share of demand.
pub const MIN_MARGIN: f64 = 0.02;
/// The horizons in which the margin can change by a factor of e. Fitted.
pub const MARGIN_TIME: f64 = 15.0;
/// The most that a trial multiplies the fleet by, unless its replicas are plainly full.
pub const MAX_TRIAL: f64 = 4.0;
/// If every request is slow and replicas have not helped, they are tried again after this many horizons.
pub const RETRY_TIME: f64 = 12.0;
/// No reading weighs more than this many usual ones.
pub const OUTLIER: f64 = 20.0;
/// The memory of mean demand and of each plan's record. Fitted.
pub const MEMORY: f64 = 3.0 * DAY;
/// The memories of the two peaks of demand, in horizons. Fitted.
pub const PEAK_MEMORIES: [f64; 2] = [3.0, 25.0];
/// Each plan is judged at a ladder of safety factors: the least, and the ratio of each to the one before.
pub const MIN_FACTOR: f64 = 0.02;
pub const FACTOR_RATIO: f64 = 1.22;
/// What a safety factor is raised by while it rests on no surge, as a share. Fitted.
pub const CAUTION: f64 = 0.8;
/// The share of the budget that the rule means to spend. Fitted.
pub const SETPOINT: f64 = 0.7;
/// The most days of the budget, saved or overspent, that move the plans' aim. Fitted.
pub const MAX_TRIM: f64 = 1.0;
/// The share of replicas added for each day of the budget that is overspent, beyond half a day. Fitted.
pub const DEBT_HEADROOM: f64 = 0.15;
/// The most that one incident weighs, as a share of the budget. Fitted.
pub const MAX_INCIDENT: f64 = 1.2;
/// Slow requests closer together than this are one incident.
pub const INCIDENT_TIME: f64 = 2.0 * HOUR;
/// After this long without a request the workload idles, unless the policy has an `idle.after`.
pub const IDLE_TIME: f64 = 0.5 * HOUR;
/// Requests that hang have timed out by now, and so been counted. Proxies' defaults reach half of it.
pub const HANG_TIME: f64 = 600.0;
