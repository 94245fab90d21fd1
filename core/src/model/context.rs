//! What every rule is given at a step.

use super::decision::Basis;
use super::observation::Observation;
use super::plan::Plan;
use super::state::{FLAPPING_DEAD_TIMES, Moment, State};
use crate::history::Ring;
use crate::number::{NOISE, ceil_count, finite};

pub(crate) struct Context<'a> {
    pub plan: &'a Plan,
    pub observation: &'a Observation<'a>,
    pub moment: Moment,
    /// The count now requested.
    pub current: u32,
    /// The policy's start-up time, or the measured one if it adopts that.
    pub startup_ms: u32,
    /// Calendar time, if the host has ever given it.
    pub unix_ms: Option<i64>,
    pub ready_counts: &'a Ring,
    /// When the count last turned downwards, if it has grown since. Otherwise 0.
    turned_down_at: i64,
}

impl<'a> Context<'a> {
    pub fn new(
        plan: &'a Plan,
        state: &State,
        observation: &'a Observation<'a>,
        moment: Moment,
        ready_counts: &'a Ring,
    ) -> Self {
        let (current, startup_ms) = (observation.replicas, state.startup_ms(plan));
        let [.., before_last, _] = state.at.reversals;
        let turned_down_at = if state.at.grew > state.at.shrank { before_last } else { 0 };
        Self { plan, observation, moment, current, startup_ms, unix_ms: state.unix_ms(), ready_counts, turned_down_at }
    }

    /// Whether shrinking now, and then having to grow, could raise the alert for flapping.
    pub fn could_flap(&self) -> bool {
        let dead_time_ms = i64::from(self.startup_ms) + i64::from(self.plan.interval_ms);
        self.moment.now - self.turned_down_at < FLAPPING_DEAD_TIMES * dead_time_ms
    }

    /// Whether the policy says how long to stay awake without work, so that no rule may add to that.
    pub fn is_idle_time_stated(&self) -> bool {
        self.plan.idle.is_some_and(|idle| idle.stated)
    }

    /// Whether idling would stop the last replica, and with it any work that is running.
    pub fn could_stop(&self) -> bool {
        self.current > 0 && self.plan.idle.is_some_and(|idle| idle.replicas == 0)
    }

    /// Whether a `need` in replicas takes all that are ready, while others are not.
    pub fn fills_the_ready(&self, need: f64) -> bool {
        let ready = self.observation.ready;
        ready < self.current && need > 0.0 && need * (1.0 + NOISE) >= f64::from(ready)
    }

    /// The count for a `need` in replicas: the current one within tolerance, or else the need rounded up.
    pub fn settle(&self, need: f64) -> (u32, Basis) {
        self.settle_within(need, self.plan.down.tolerance, self.plan.up.tolerance)
    }

    pub fn settle_within(&self, need: f64, down: f64, up: f64) -> (u32, Basis) {
        let (count, current) = (ceil_count(need), f64::from(self.current));
        let tolerated = need >= current * (1.0 - down) * (1.0 - NOISE) && need <= current * (1.0 + up) * (1.0 + NOISE);
        if tolerated && count != self.current { (self.current, Basis::Tolerated) } else { (count, Basis::Reading) }
    }

    /// What a `reading` would have been without shedding, where `full` is the reading that admission aims at.
    ///
    /// What is beyond that is a queue being worked off. Scaling it up too would shed more at each step.
    pub fn unshed(&self, reading: f64, full: f64) -> f64 {
        // With almost nothing let in, a reading says little about the rest.
        const LEAST_ADMITTED: f64 = 0.1;
        if self.observation.admitted == 1.0 {
            return reading;
        }
        let within = reading.min(full);
        finite(within * (1.0 / self.observation.admitted.max(LEAST_ADMITTED)) + (reading - within))
    }
}
