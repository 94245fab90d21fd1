//! The loss budget's ledger, and the safety factor that it steers: up with every loss, down with all work offered.

use bytemuck::{Pod, Zeroable};

use super::Moment;
use super::constants::{
    BUDGET_MEMORY, CAPPED_MEMORY, EFFICIENCY_CLIP, EXHAUSTED, FACTOR_OFFSET, FIRST_FACTOR, GAIN_DAYS, INCIDENT_END,
    INCIDENT_MEMORY, LEARNING_TIME, LEAST_GAIN, MEAN_MEMORY, MOST_FACTOR, MOST_RISE, OUTLIER_DEMAND, OVERSPENT,
    PRIOR_DAYS, PRIOR_EVIDENCE, RECENT_MEMORY, RECURRING_INCIDENTS, SETPOINT, STALL_TIME,
};
use crate::estimate::arithmetic::{DAY, TINY, at_least, at_most, follow, within};
use crate::model::cell::Flag;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Budget {
    /// The safety factor, less `FIRST_FACTOR`.
    adjustment: f64,
    mean_demand: f64,
    /// Seconds of readings, counting less where demand was below its mean.
    evidence: f64,
    /// How much the incident now fading has raised the factor.
    rise: f64,
    /// Whether that incident would have raised it by more than [`MOST_RISE`].
    capped: Flag,
    /// A fading count of such incidents.
    capped_incidents: f64,
    week: Ledger,
    recent: Ledger,
    /// The last step's count and ready replicas, and for how long the fleet has come no nearer to the count.
    advised: f64,
    ready: f64,
    stalled_for: f64,
}

/// Fading sums of work.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Ledger {
    offered: f64,
    lost: f64,
}

impl Ledger {
    fn add(&mut self, moment: &Moment, offered: f64, lost: f64, memory: f64) {
        for (sum, more) in [(&mut self.offered, offered), (&mut self.lost, lost)] {
            follow(sum, 0.0, moment.time.elapsed, memory);
            *sum += more;
        }
    }

    fn loss(&self) -> f64 {
        within(self.lost / at_least(self.offered, TINY), 0.0, 1.0)
    }
}

impl Budget {
    /// How many expected shortfalls of headroom to keep.
    pub fn safety_factor(&self) -> f64 {
        within(FIRST_FACTOR + self.adjustment, 0.0, MOST_FACTOR)
    }

    pub fn mean_demand(&self) -> f64 {
        at_least(self.mean_demand, 0.0)
    }

    /// The weight of what is assumed before any evidence: 1 at the first reading, and then fading.
    pub fn prior_weight(&self) -> f64 {
        let experience = 1.0 + self.evidence / PRIOR_EVIDENCE;
        1.0 / (experience * experience)
    }

    pub fn used(&self, budget: f64) -> f64 {
        self.week.loss() / budget
    }

    fn is_losing(&self, budget: f64) -> bool {
        self.recent.loss() > budget
    }

    /// Whether work is being lost now and more headroom cannot help, or has repeatedly failed to.
    pub fn is_out_of_reach(&self, moment: &Moment, budget: f64, queue_is_stuck: bool) -> bool {
        let recurring = self.capped.get() && self.capped_incidents > RECURRING_INCIDENTS;
        let exhausted = self.safety_factor() > EXHAUSTED * MOST_FACTOR;
        let keeps_failing = self.used(budget) > OVERSPENT && (recurring || exhausted);
        queue_is_stuck || (self.is_losing(budget) && (self.is_held_back(moment) || keeps_failing))
    }

    /// Whether replicas that were asked for have had their time to start, and none has come.
    pub fn is_overdue(&self, moment: &Moment) -> bool {
        self.stalled_for > moment.time.dead_time()
    }

    fn is_held_back(&self, moment: &Moment) -> bool {
        moment.at_max || self.stalled_for > STALL_TIME * moment.time.horizon
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn learn(&mut self, moment: &Moment, budget: f64, lost: f64, backlog: f64, advised: f64) {
        let stalled = moment.ready < self.advised && moment.ready <= self.ready;
        self.stalled_for = if stalled { self.stalled_for + moment.time.elapsed } else { 0.0 };
        (self.advised, self.ready) = (advised, moment.ready);

        // Before there is a mean, the fleet that was found is the only guide to what is usual.
        let first = moment.time.age <= moment.time.elapsed;
        let usual = if first { moment.ready } else { self.mean_demand };
        let most =
            if moment.is_plausible() { OUTLIER_DEMAND * at_least(usual, 1.0) } else { at_least(moment.ready, 1.0) };
        let demand = at_most(moment.demand, most);
        moment.time.average(&mut self.mean_demand, demand, MEAN_MEMORY);
        // Work that was really offered was lost, is waiting or was served. A false reading must not dilute the loss.
        let accounted = lost + backlog + EFFICIENCY_CLIP * moment.ready * moment.time.elapsed;
        let offered = at_most(moment.demand * moment.time.elapsed, accounted);
        self.week.add(moment, offered, lost, BUDGET_MEMORY);
        self.recent.add(moment, offered, lost, RECENT_MEMORY * moment.time.horizon);

        let mean = at_least(self.mean_demand, TINY);
        let relative_demand = at_most(demand / mean, OUTLIER_DEMAND);
        self.evidence += at_most(relative_demand, 1.0) * moment.time.elapsed;
        // Headroom would not have saved work lost while the fleet could not grow.
        if !self.is_held_back(moment) {
            self.steer(moment, budget, lost / (budget * mean * DAY), relative_demand * moment.time.elapsed / DAY);
        }
    }

    /// `spent` and `earned` are in days' worth of the budget.
    fn steer(&mut self, moment: &Moment, budget: f64, spent: f64, earned: f64) {
        let gain = at_least(GAIN_DAYS / (self.evidence / DAY + PRIOR_DAYS), LEAST_GAIN);
        let rise = self.capped_rise(moment, gain * spent);
        // One capped incident is an outlier. While repeated ones keep the budget overspent, the factor falls slowly.
        let slowdown =
            within(self.used(budget) / OVERSPENT, 1.0, at_least(self.capped_incidents * self.capped_incidents, 1.0));
        let moved = (self.safety_factor() + FACTOR_OFFSET) * (1.0 + rise) / (1.0 + gain * SETPOINT * earned / slowdown);
        self.adjustment = moved - FACTOR_OFFSET - FIRST_FACTOR;
    }

    /// Limits how far one incident raises the factor, and counts one that reached the limit when it has ended.
    fn capped_rise(&mut self, moment: &Moment, rise: f64) -> f64 {
        follow(&mut self.rise, 0.0, moment.time.elapsed, INCIDENT_MEMORY);
        follow(&mut self.capped_incidents, 0.0, moment.time.elapsed, CAPPED_MEMORY);
        if self.capped.get() && self.rise < INCIDENT_END * MOST_RISE {
            self.capped = Flag::new(false);
            if self.evidence > LEARNING_TIME {
                self.capped_incidents += 1.0;
            }
        }
        let allowed = within(MOST_RISE - self.rise, 0.0, rise);
        if allowed < rise {
            self.capped = Flag::new(true);
        }
        self.rise += allowed;
        allowed
    }
}
