//! The `auto` rule: holds a loss budget with no settings to tune. `docs/reference/auto.md` explains the method.
//!
//! Inside, time is in seconds, demand in replicas and work in replica-seconds, all at the stated capacity.
//!
//! A step decides first and learns afterwards. The reading enters the decision only through sums with weights that
//! earlier steps fixed, which is why more demand or backlog never gives fewer replicas.
//!
//! On microcontrollers the larger parts stay out of line, so that their stack frames do not add up.

mod budget;
mod constants;
mod deadlines;
mod queue;
pub(crate) mod rule;
#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};

use crate::estimate::arithmetic::{DAY, TINY, at_least, scrub, within};
use crate::estimate::{Clock, Damping, Demand, Timing};
use budget::Budget;
use constants::{DRAIN_TIME, MOST_REPLICAS, PRIOR_HEADROOM, SURGE_COVER};
use deadlines::Deadlines;
use queue::Queue;

/// What the user asks for.
pub(crate) struct Goal {
    /// Work per second per replica.
    pub capacity: f64,
    pub max_wait_ms: u32,
    pub loss: f64,
}

/// What the controller knows at one step.
pub(crate) struct Tick {
    /// The controller's own clock: starts at 0, never goes back, may repeat or jump.
    pub now_ms: i64,
    pub interval_ms: u32,
    pub startup_ms: u32,
    pub requested: u32,
    pub ready: u32,
    pub min: u32,
    pub max: u32,
    /// `None` is missing or not configured; `Some` is finite and not negative. The same goes for `backlog`.
    pub rate: Option<f64>,
    pub backlog: Option<f64>,
}

pub(crate) struct Advice {
    /// `None` when blind: hold.
    pub count: Option<u32>,
    /// Demand per second, one start-up from now.
    pub expected: f64,
    /// Capacity wanted beyond `expected`, as a share of it (of one replica, where less is expected).
    pub headroom: f64,
    /// Loss over about the last week, as a share of the budget.
    pub budget_used: f64,
    pub over_budget: bool,
    /// Whether demand beyond the ready replicas can queue, so that none of it should be shed.
    pub can_wait: bool,
}

/// Everything the rule remembers. All zeros is a fresh start, and any finite values are safe.
///
/// Snapshots hold these doubles in this order, so new ones go at the end.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Learned {
    clock: Clock,
    demand: Demand,
    budget: Budget,
    queue: Queue,
    deadlines: Deadlines,
    damping: Damping,
}

/// One step's inputs in the rule's own units.
struct Moment {
    time: Timing,
    max_wait: f64,
    requested: f64,
    ready: f64,
    at_max: bool,
    demand: f64,
    backlog: Option<f64>,
}

impl Moment {
    fn new(goal: &Goal, learned: &Learned, tick: &Tick) -> Self {
        Self {
            time: learned.clock.timing(tick.now_ms, tick.interval_ms, tick.startup_ms),
            max_wait: f64::from(goal.max_wait_ms) / 1e3,
            requested: f64::from(tick.requested),
            ready: f64::from(tick.ready),
            at_max: tick.ready >= tick.max,
            demand: within(tick.rate.unwrap_or(0.0) / goal.capacity, 0.0, MOST_REPLICAS),
            backlog: tick.backlog.map(|work| within(work / goal.capacity, 0.0, MOST_REPLICAS * DAY)),
        }
    }
}

pub(crate) fn step(goal: &Goal, learned: &mut Learned, tick: &Tick) -> Advice {
    let moment = Moment::new(goal, learned, tick);
    let loss = within(goal.loss, TINY, 1.0);
    let (count, expected, wanted) = if tick.rate.is_some() {
        let (count, expected, wanted) = learned.advance(&moment, loss, tick.min == 0);
        (Some(count), expected, wanted)
    } else {
        (learned.queue.count_for_backlog(&moment), learned.demand.last_expected(), 0.0)
    };
    scrub(learned);
    Advice {
        count: count.map(|count| count as u32),
        expected: within(expected * goal.capacity, 0.0, f64::MAX),
        headroom: within((wanted - expected) / at_least(expected, 1.0), 0.0, MOST_REPLICAS),
        budget_used: learned.budget.used(loss),
        over_budget: learned.budget.is_out_of_reach(&moment, loss, learned.queue.is_stuck()),
        can_wait: Deadlines::apply_to(&moment) && !learned.budget.is_losing(loss),
    }
}

impl Learned {
    /// Returns the count, the expected demand and the capacity wanted for it.
    fn advance(&mut self, moment: &Moment, loss: f64, may_sleep: bool) -> (f64, f64, f64) {
        let (time, mean) = (&moment.time, self.budget.mean_demand());
        self.clock.advance(time);
        // The queue smooths out whatever is shorter than `max_wait`.
        let prediction = self.demand.predict(time, moment.demand, moment.max_wait, mean);
        let (expected, forecast) = (prediction.demand, &self.demand.forecast);

        let efficiency = self.queue.efficiency();
        let modelled = self.queue.modelled(moment);
        let backlog = moment.backlog.unwrap_or(modelled);
        let (count, wanted) = if Deadlines::apply_to(moment) {
            // A queue's depth is often reported later than its arrivals.
            let waiting = at_least(backlog, modelled);
            let count = self.deadlines.count(moment, &self.queue, waiting, forecast.recent(), &self.budget);
            (count, count * efficiency)
        } else {
            let headroom = self.demand.headroom(&prediction, mean, self.budget.safety_factor())
                + PRIOR_HEADROOM * self.budget.prior_weight() * expected;
            let late = at_least(backlog - moment.max_wait * moment.ready * efficiency, 0.0);
            let drain = (backlog / DRAIN_TIME + late) / time.horizon;
            let wanted = at_least(expected + headroom, forecast.present(moment.demand) * SURGE_COVER) + drain;
            let least = forecast.sustained();
            let busy = !may_sleep || moment.demand > 0.0 || backlog > 0.0;
            let count = self.damping.count(time, moment.requested, wanted / efficiency, least / efficiency, busy);
            self.damping.tolerate(self.demand.typical_error(&prediction, mean), headroom);
            (count, wanted)
        };
        let count = if self.clock.is_settling(time) { at_least(count, moment.requested) } else { count };

        let lost = self.queue.learn(moment, backlog);
        self.budget.learn(moment, loss, lost, count);
        self.demand.learn(time, moment.demand, &prediction, mean);
        (count, expected, wanted)
    }
}
