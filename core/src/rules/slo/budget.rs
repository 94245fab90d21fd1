//! The requests that really were slow, and the correction that they make to the share that plans aim for.

use bytemuck::{Pod, Zeroable};

use super::Moment;
use super::constants::{
    BUDGET_MEMORY, FIRST_AIM, INCIDENT_MEMORY, LEAST_AIM, LEAST_ALLOWANCE, MOST_AIM, MOST_INCIDENT, SETPOINT, TRIM_AGE,
    TRIM_GAIN,
};
use crate::estimate::Timing;
use crate::estimate::arithmetic::{DAY, TINY, at_least, at_most, follow, within};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Budget {
    /// The week's mean requests a second, and slow ones.
    rate: f64,
    slow: f64,
    /// The aim, as a share of the budget, less [`FIRST_AIM`].
    trim: f64,
    /// The slow requests of the incident now fading, in seconds of mean demand.
    incident: f64,
}

impl Budget {
    pub fn used(&self, budget: f64) -> f64 {
        within(self.slow / at_least(self.rate, TINY), 0.0, 1.0) / budget
    }

    /// The slow share that plans aim for, where `floor` is slow in any fleet.
    pub fn aim(&self, budget: f64, floor: f64) -> f64 {
        let aim = budget * within(FIRST_AIM + self.trim, LEAST_AIM, MOST_AIM);
        at_least(aim, floor + LEAST_ALLOWANCE * aim)
    }

    pub fn count(&mut self, time: &Timing, rate: f64, slow: f64) {
        follow(&mut self.rate, rate, time.elapsed, BUDGET_MEMORY);
        follow(&mut self.slow, slow, time.elapsed, BUDGET_MEMORY);
    }

    /// How much of a reading with `slow` requests to learn from, so that one incident cannot size the fleet for days.
    /// `allowed` is the budget over all that is remembered.
    pub fn weight(&mut self, time: &Timing, slow: f64, allowed: f64) -> f64 {
        follow(&mut self.incident, 0.0, time.elapsed, INCIDENT_MEMORY);
        let counted = within(MOST_INCIDENT * allowed - self.incident, 0.0, slow);
        self.incident += counted;
        if counted < slow { counted / slow } else { 1.0 }
    }

    /// Both amounts are in seconds of mean demand.
    pub fn steer(&mut self, moment: &Moment, requests: f64, slow: f64) {
        let (earned, spent) = (SETPOINT * requests / DAY, at_most(slow / (moment.budget * DAY), 1.0));
        // What is slow while the records are young says little of the plans that they will lead to.
        let gain = TRIM_GAIN * at_most(moment.time.age / TRIM_AGE, 1.0);
        let aim = (FIRST_AIM + self.trim) * (1.0 + gain * earned) / (1.0 + gain * spent);
        self.trim = within(aim, LEAST_AIM, MOST_AIM) - FIRST_AIM;
    }
}
