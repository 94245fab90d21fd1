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

use crate::estimate::arithmetic::{DAY, TINY, at_least, at_most, scrub, within};
use crate::estimate::{Clock, Damping, Demand, Need, Overload, Prediction, Timing};
use budget::Budget;
use constants::{CENSORED_ARRIVALS, DRAIN_TIME, IMPLAUSIBLE_DEMAND, MOST_REPLICAS, PRIOR_HEADROOM, SURGE_DECAY};
use deadlines::Deadlines;
use queue::Queue;

/// What the user asks for.
#[derive(Clone, Copy, Debug)]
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
    /// The longest time between steps that is no outage.
    pub gap_ms: i64,
    /// The most time that the reading can stand for: it says nothing of earlier steps that had none.
    pub watched_ms: i64,
    /// Whether `rate` is only a lower bound.
    pub partial: bool,
    pub interval_ms: u32,
    pub startup_ms: u32,
    pub requested: u32,
    pub ready: u32,
    pub min: u32,
    pub max: u32,
    /// `None` is missing or not configured; `Some` is finite and not negative. The same goes for `backlog`.
    pub rate: Option<f64>,
    pub backlog: Option<f64>,
    /// The work served a second, if `rate` was worked out from it.
    pub served: Option<f64>,
    /// The share of `rate` that the host let in.
    pub admitted: f64,
    /// Whether shrinking now could make the count flap.
    pub could_flap: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Outlook {
    /// Demand per second, one start-up from now.
    pub expected: f64,
    /// Capacity wanted beyond `expected`, as a share of it (of one replica, where less is expected).
    pub headroom: f64,
    /// Loss over about the last week, as a share of the budget.
    pub budget_used: f64,
}

pub(crate) struct Advice {
    /// `None` when blind: hold.
    pub count: Option<u32>,
    pub outlook: Outlook,
    pub over_budget: bool,
    /// The demand that cannot wait, in replicas.
    pub load: f64,
    /// Whether work is waiting, as read or as modelled.
    pub is_waiting: bool,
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
    /// The part of the elapsed time that was watched, which is what a fall in demand is weighed by.
    watched: f64,
    max_wait: f64,
    requested: f64,
    ready: f64,
    /// The mean ready count since the last step.
    serving: f64,
    at_max: bool,
    /// Demand as it was read, and as far as it is plausible.
    reading: f64,
    demand: f64,
    admitted: f64,
    backlog: Option<f64>,
}

impl Moment {
    #[cfg_attr(target_os = "none", inline(never))]
    fn new(goal: &Goal, learned: &Learned, tick: &Tick) -> Self {
        let (max_wait, ready) = (f64::from(goal.max_wait_ms) / 1e3, f64::from(tick.ready));
        let time = learned.clock.timing(tick.now_ms, tick.gap_ms, tick.interval_ms, tick.startup_ms);
        let requested = f64::from(tick.requested);
        let serving = learned.deadlines.serving(&time, requested, ready, learned.queue.ready());
        let backlog = tick.backlog.map(|work| within(work / goal.capacity, 0.0, MOST_REPLICAS * DAY));
        let least_rate = match (tick.served, backlog) {
            (Some(served), Some(backlog)) if learned.queue.may_be_dropping(backlog, serving * max_wait) => {
                CENSORED_ARRIVALS * served
            }
            _ => 0.0,
        };
        let reading = within(at_least(tick.rate.unwrap_or(0.0), least_rate) / goal.capacity, 0.0, MOST_REPLICAS);
        let usual = at_least(learned.budget.mean_demand(), at_least(ready, 1.0));
        let may_be_low = tick.partial && reading < learned.demand.forecast.smoothed;
        let watched = if may_be_low { 0.0 } else { at_most(time.elapsed, tick.watched_ms as f64 / 1e3) };
        Self {
            watched: if time.resumed { time.elapsed } else { watched },
            time,
            max_wait,
            requested,
            ready,
            serving,
            at_max: tick.ready >= tick.max,
            reading,
            demand: at_most(reading, IMPLAUSIBLE_DEMAND * usual),
            admitted: tick.admitted,
            backlog,
        }
    }

    fn watched_time(&self) -> Timing {
        Timing { elapsed: self.watched, ..self.time }
    }

    fn is_plausible(&self) -> bool {
        self.reading <= self.demand
    }

    /// The demand that was not shed.
    fn accepted(&self) -> f64 {
        self.demand * self.admitted
    }
}

/// What one step with a rate comes to, in replicas.
#[derive(Default)]
struct Sizing {
    count: f64,
    expected: f64,
    /// The capacity wanted for the expected demand.
    wanted: f64,
    load: f64,
}

pub(crate) fn step(goal: &Goal, learned: &mut Learned, tick: &Tick) -> Advice {
    let moment = Moment::new(goal, learned, tick);
    let loss = within(goal.loss, TINY, 1.0);
    let (count, Sizing { expected, wanted, load, .. }) = if tick.rate.is_some() {
        let sizing = learned.advance(&moment, loss, tick);
        (Some(sizing.count), sizing)
    } else {
        let expected = learned.demand.last_expected();
        (learned.queue.count_for_backlog(&moment), Sizing { expected, ..Sizing::default() })
    };
    scrub(learned);
    Advice {
        count: count.map(|count| count as u32),
        outlook: Outlook {
            expected: within(expected * goal.capacity, 0.0, f64::MAX),
            headroom: within((wanted - expected) / at_least(expected, 1.0), 0.0, MOST_REPLICAS),
            budget_used: learned.budget.used(loss),
        },
        over_budget: learned.budget.is_out_of_reach(&moment, loss, learned.queue.is_stuck()),
        load,
        is_waiting: moment.backlog.unwrap_or(learned.queue.backlog) > 0.0,
    }
}

impl Learned {
    /// Decides, and then learns.
    fn advance(&mut self, moment: &Moment, loss: f64, tick: &Tick) -> Sizing {
        let (time, mean) = (&moment.time, self.budget.mean_demand());
        self.clock.advance(time);
        if self.deadlines.observe(moment) {
            self.damping.note_change();
        }
        let earlier_demand = (!time.resumed).then_some(self.demand.forecast.smoothed);
        // The queue smooths out whatever is shorter than `max_wait`.
        let prediction = self.demand.predict(&moment.watched_time(), moment.demand, moment.max_wait, mean);

        let modelled = self.queue.modelled(moment);
        let backlog = moment.backlog.unwrap_or(modelled);
        let (count, wanted) = if Deadlines::apply_to(moment) {
            // A queue's depth is often reported later than its arrivals.
            let waiting = at_least(backlog, modelled);
            let count = self.deadlines.count(moment, &self.queue, waiting, self.demand.forecast.recent(), &self.budget);
            (count, count * self.queue.efficiency())
        } else {
            self.keep_headroom(moment, &prediction, backlog, tick)
        };
        let count = if self.clock.is_settling(time) { at_least(count, moment.requested) } else { count };

        // An implausible reading loses work only if a measured backlog bears it out.
        let waiting = if moment.is_plausible() { backlog } else { moment.backlog.unwrap_or(0.0) };
        let lost = self.queue.learn(moment, waiting);
        self.budget.learn(moment, loss, lost, waiting, count);
        self.demand.learn(&moment.watched_time(), moment.demand, &prediction, mean);
        let load = self.load(moment, earlier_demand, backlog, count, tick.max);
        Sizing { count, expected: prediction.demand, wanted, load }
    }

    /// The demand that cannot wait, given that `count` replicas are being asked for.
    fn load(&self, moment: &Moment, earlier_demand: Option<f64>, backlog: f64, count: f64, max: u32) -> f64 {
        let time = &moment.time;
        // Work that can outwait a start-up can also wait for replicas that a later step asks for.
        let most = if Deadlines::apply_to(moment) { f64::MAX } else { count };
        let coming = self.deadlines.coming(moment, at_most(most, f64::from(max)), time.interval + moment.max_wait);
        let overload = Overload {
            demand: moment.demand,
            earlier_demand,
            backlog,
            servable: moment.ready * moment.max_wait + if self.budget.is_overdue(moment) { 0.0 } else { coming },
            interval: time.interval,
            shedding: moment.admitted < 1.0,
        };
        overload.load()
    }

    /// For work that cannot wait for a new replica. Returns the count and the capacity wanted.
    #[cfg_attr(target_os = "none", inline(never))]
    fn keep_headroom(&mut self, moment: &Moment, prediction: &Prediction, backlog: f64, tick: &Tick) -> (f64, f64) {
        let (time, mean, efficiency) = (&moment.time, self.budget.mean_demand(), self.queue.efficiency());
        let headroom = self.demand.headroom(prediction, mean, self.budget.safety_factor())
            + PRIOR_HEADROOM * self.budget.prior_weight() * prediction.demand;
        let late = at_least(backlog - moment.max_wait * moment.ready * efficiency, 0.0);
        let drain = (backlog / DRAIN_TIME + late) / time.horizon;
        let remaining = 1.0 - SURGE_DECAY * time.dead_time() / time.horizon;
        let present = self.demand.forecast.present(moment.reading) * remaining;
        let wanted = at_least(prediction.demand + headroom, present) + drain;
        let need = Need {
            wanted: wanted / efficiency,
            sustained: self.demand.forecast.sustained() / efficiency,
            present: present / efficiency,
            busy: tick.min > 0 || moment.demand > 0.0 || backlog > 0.0,
            could_flap: tick.could_flap,
        };
        let count = self.damping.count(&moment.watched_time(), moment.requested, &need);
        self.damping.tolerate(self.demand.typical_error(prediction, mean), headroom);
        (count, wanted)
    }
}
