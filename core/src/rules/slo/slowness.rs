//! The requests that are slow without an overload: the service's own, and those that a thin margin adds.

use bytemuck::{Pod, Zeroable};

use super::Reading;
use super::constants::{
    LEEWAY, MARGIN_TIME, MAX_TRIAL, MIN_MARGIN, OVERLOAD, RETRY_TIME, SETPOINT, SLOW_WHEN_FULL, SLOW_WHEN_SHORT, STEP,
};
use crate::estimate::arithmetic::{DAY, TINY, at_least, at_most, follow, within};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Slowness {
    /// The slow share of late, outside overloads, and what the curve expected it to be.
    pub background: f64,
    expected: f64,
    /// The share that more replicas did not cure, and the seconds until they are tried again.
    pub uncured: f64,
    retry_in: f64,
    /// The spare capacity that a steady load needs, as a share of mean demand, and how much of it a trial has borne out.
    pub margin: f64,
    tried_margin: f64,
}

/// The share of requests that load makes slow, as a function of the replicas to spare.
pub(super) struct Curve {
    when_full: f64,
    falling: f64,
    rising: f64,
}

impl Curve {
    pub fn at(&self, spare: f64) -> f64 {
        if spare < 0.0 {
            // The queue that an overload leaves makes later requests slow too, so the share can pass 1.
            return at_most(self.when_full - spare * self.rising, 1.5);
        }
        // Nearly an exponential, at a tenth of the cost.
        (0..3).fold(at_least(1.0 - spare * self.falling, 0.0), |power, _| power * power) * self.when_full
    }
}

impl Slowness {
    /// The share that is not blamed on load.
    pub fn own(&self) -> f64 {
        if self.retry_in > 0.0 { within(self.uncured, 0.0, 1.0) } else { 0.0 }
    }

    /// The share that load may make slow. It is never nothing, as that would take any number of replicas.
    pub fn allowance(&self, budget: f64) -> f64 {
        within((budget - self.own()).abs(), budget / 4.0, budget)
    }

    /// The slow share of late, beyond the service's own and the noise in that.
    fn excess(&self) -> f64 {
        at_least(self.background - STEP * self.own(), 0.0)
    }

    /// Much that is slow in any fleet would hide what a thinner margin adds.
    fn margin(&self) -> f64 {
        within(self.margin, within(self.uncured, MIN_MARGIN, STEP - 1.0), MAX_TRIAL)
    }

    /// The replicas that a steady `demand` needs to spare. They grow as its root, as a queue's needs do.
    pub fn spare_for(&self, demand: f64, mean: f64) -> f64 {
        self.margin() * at_least(libm::sqrt(demand * within(mean, demand / 2.0, 2.0 * demand)), TINY)
    }

    /// The same, with no more margin than is near what has been borne out.
    pub fn tried(&self) -> Self {
        Self { margin: at_most(self.margin, 2.0 * self.tried_margin + OVERLOAD), ..*self }
    }

    /// Whether too much is slow, or the margin has grown so far that it must show that it helps.
    pub fn needs_trial(&self, budget: f64) -> bool {
        let is_untried = self.margin > self.tried().margin;
        self.excess() > self.allowance(budget) * if is_untried { 0.25 } else { 1.0 }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn curve(&self, budget: f64, demand: f64, mean: f64) -> Curve {
        let at_margin = SETPOINT * self.allowance(budget);
        let when_full = at_least(SLOW_WHEN_FULL, 4.0 * at_margin);
        let root = (0..3).fold(at_margin / when_full, |power, _| libm::sqrt(power));
        let falling = (1.0 - root) / self.spare_for(demand, mean);
        Curve { when_full, falling, rising: SLOW_WHEN_SHORT / at_least(demand, TINY) }
    }

    /// More replicas cured what [`needs_trial`](Self::needs_trial) found.
    pub fn widen(&mut self, budget: f64) {
        let margin = self.margin() + if self.excess() > budget { OVERLOAD } else { 0.0 };
        (self.margin, self.tried_margin, self.background, self.expected) = (margin, margin, self.own(), 0.0);
    }

    /// More replicas leave `share` slow. The more that is, the sooner they are tried again.
    pub fn accept(&mut self, reading: &Reading, share: f64) {
        (self.uncured, self.background, self.margin) = (share, share, self.tried_margin);
        self.retry_in = at_most(RETRY_TIME * reading.time.horizon / at_least(share, TINY), DAY);
    }

    /// Tries replicas again within `seconds`, but not before a smaller fleet has shown in the readings.
    pub fn retry_within(&mut self, reading: &Reading, seconds: f64) {
        self.retry_in = at_most(self.retry_in, at_least(seconds, reading.time_to_shrink()));
    }

    /// A step has passed with no trial.
    pub fn wait(&mut self, reading: &Reading) {
        self.retry_in = within(self.retry_in - reading.time.elapsed, 0.0, DAY);
    }

    /// Any reading with plainly fewer slow requests shows that the service's own have fallen.
    pub fn check(&mut self, reading: &Reading) {
        let most = LEEWAY * reading.most_share();
        if self.uncured > most {
            (self.uncured, self.background) = (most, at_most(self.background, most));
        }
    }

    /// Takes in a reading outside an overload, of which `share` was slow and the curve `expected` that much to be.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn learn(&mut self, reading: &Reading, share: f64, expected: f64) {
        let (time, memory) = (&reading.time, 2.0 * reading.time_to_tell(self.background));
        follow(&mut self.background, share, time.elapsed, memory);
        follow(&mut self.expected, expected, time.elapsed, memory);
        self.uncured = at_most(self.uncured, STEP * self.background);
        if reading.is_idle() {
            self.accept(reading, self.background);
        }
        let (excess, expected) = (self.excess(), at_least(self.expected, 0.0));
        let error = (excess - expected) / (excess + expected + self.allowance(reading.budget) / 4.0);
        let pace = at_most(time.elapsed / at_least(MARGIN_TIME * time.horizon, 2.0 * memory), 0.5);
        self.margin = self.margin() * (1.0 + pace * error);
        self.tried_margin = at_most(self.tried_margin, self.margin);
    }
}
