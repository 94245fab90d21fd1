//! One step's readings, in the rule's own terms.

use super::constants::{EVIDENCE, NEARLY_IDLE, OVERLOAD};
use crate::estimate::Timing;
use crate::estimate::arithmetic::{HOUR, TINY, at_least, within};
use crate::estimate::constants::SHORTEST_HORIZON;

/// A count is within about three standard deviations of its mean.
pub(super) fn highest_mean(count: f64) -> f64 {
    let root = libm::sqrt(count) + 3.0;
    root * root
}

/// A reading is `None` if it is missing, and else finite and not negative.
pub(super) struct Reading {
    pub time: Timing,
    /// The seconds that a reading is a mean over, and by which it is late.
    pub span: f64,
    pub delay: f64,
    pub budget: f64,
    pub min: u32,
    pub requested: f64,
    /// The replicas that produced the readings.
    pub serving: f64,
    /// Those of them that served since the last step. The rest have had no time to help.
    pub tried: f64,
    pub ready: f64,
    pub at_max: bool,
    pub could_flap: bool,
    pub rate: Option<f64>,
    /// The requests a second that the host let in, or 0.
    pub accepted: f64,
    pub slow: Option<f64>,
    /// The requests a second that succeeded, however late.
    pub served: Option<f64>,
    /// The share of the work that is for new requests, and not for a queue that drains.
    pub fresh: f64,
    pub has_utilization: bool,
    /// A replica's utilization if the policy has that, and else its requests in flight.
    pub gauge: Option<f64>,
    pub in_flight: Option<f64>,
    /// Whether some replicas did not report.
    pub partial: bool,
}

impl Reading {
    pub fn is_idle(&self) -> bool {
        self.gauge.is_some_and(|gauge| gauge < NEARLY_IDLE)
            && self.in_flight.is_none_or(|requests| requests < NEARLY_IDLE * self.serving)
    }

    /// A replica's requests a second.
    pub fn throughput(&self) -> f64 {
        self.accepted / at_least(self.serving, 1.0)
    }

    /// The same without the replicas that have had no time to help.
    pub fn tried_throughput(&self) -> f64 {
        self.accepted / at_least(self.tried, 1.0)
    }

    /// The seconds that a request is in flight, by Little's law.
    pub fn wait(&self) -> f64 {
        self.in_flight.unwrap_or(0.0) / at_least(self.accepted, TINY)
    }

    /// Whether a slow share that far above the service's own is more than noise and a thin margin.
    pub fn is_overload(&self, excess: f64) -> bool {
        excess > within(4.0 * self.budget, OVERLOAD, 0.5) && !self.is_idle()
    }

    /// The share of `rate` that was slow. A request or two are no evidence, so they are left out.
    pub fn share_of(&self, rate: f64) -> Option<f64> {
        self.slow.map(|slow| within((slow - 2.0 / self.span) / at_least(rate, TINY), 0.0, 1.0))
    }

    /// The highest share that can have been slow, given how few requests were counted.
    pub fn most_share(&self) -> f64 {
        let [slow, all] = [self.slow, self.rate].map(|rate| rate.unwrap_or(0.0) * self.span);
        highest_mean(slow) / at_least(all, TINY)
    }

    /// The seconds in which the readings show what fewer replicas do. Those need no start-up.
    pub fn time_to_shrink(&self) -> f64 {
        2.0 * at_least(self.delay + self.time.interval, SHORTEST_HORIZON)
    }

    /// The seconds that it takes to tell whether about `share` of the requests are slow.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn time_to_tell(&self, share: f64) -> f64 {
        let slow = self.rate.unwrap_or(0.0) * at_least(share, self.budget);
        at_least(within(EVIDENCE / at_least(slow, TINY), 0.0, HOUR), self.time.horizon)
    }
}
