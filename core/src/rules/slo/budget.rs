//! The requests that really were slow, and the correction that they make to the plans.

use bytemuck::{Pod, Zeroable};

use super::constants::{DEBT_HEADROOM, INCIDENT_TIME, MAX_INCIDENT, MAX_TRIM, SETPOINT};
use crate::estimate::Timing;
use crate::estimate::arithmetic::{DAY, TINY, at_least, at_most, follow, within};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Budget {
    /// The week's mean requests a second, and slow ones.
    pub rate: f64,
    pub slow: f64,
    /// What has been spent beyond the setpoint, in days of the budget.
    debt: f64,
    /// What that was when the last trial began.
    marked: f64,
    incident: f64,
}

/// How much of `slow` to count, so that one `incident` cannot size the fleet for days.
pub(super) fn weigh(incident: &mut f64, time: &Timing, slow: f64, budget: f64) -> f64 {
    follow(incident, 0.0, time.elapsed, INCIDENT_TIME);
    let counted = within(MAX_INCIDENT * budget - at_least(*incident, 0.0), 0.0, slow);
    *incident += counted;
    if counted < slow { counted / slow } else { 1.0 }
}

impl Budget {
    pub fn used(&self, budget: f64) -> f64 {
        within(self.slow / at_least(self.rate, TINY), 0.0, 1.0) / budget
    }

    /// The slow share that plans aim for, if load may make `allowance` slow.
    pub fn aim(&self, allowance: f64) -> f64 {
        SETPOINT * allowance * libm::exp(-within(self.debt, -MAX_TRIM, MAX_TRIM))
    }

    /// The factor on the plans for slow requests that they do not foresee, such as those of cold replicas.
    pub fn headroom(&self) -> f64 {
        1.0 + DEBT_HEADROOM * within(self.debt - 0.5, 0.0, 3.0 * MAX_TRIM)
    }

    pub fn count(&mut self, time: &Timing, rate: f64, share: f64) {
        follow(&mut self.rate, rate, time.elapsed, 7.0 * DAY);
        follow(&mut self.slow, rate * share, time.elapsed, 7.0 * DAY);
    }

    pub fn mark(&mut self) {
        self.marked = self.debt;
    }

    /// Headroom would have saved none of the slow requests since the mark.
    pub fn forgive(&mut self) {
        self.debt = at_most(self.debt, self.marked);
    }

    /// `requests` are in seconds of mean demand, and load made them `spent` times as slow as it may.
    pub fn steer(&mut self, time: &Timing, requests: f64, spent: f64) {
        let days = requests / DAY;
        let slow = days * spent * weigh(&mut self.incident, time, days * at_least(spent - 1.0, 0.0), 1.0);
        let forgiven = days * (SETPOINT + at_least(self.debt - 0.5, 0.0));
        self.debt = within(self.debt + slow - forgiven, -MAX_TRIM, 3.0 * MAX_TRIM);
    }
}
