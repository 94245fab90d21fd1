//! The `auto` rule: holds a loss budget with no settings to tune. `docs/reference/auto.md` explains the method.
//!
//! Inside, time is in seconds, demand in replicas and work in replica-seconds, all at the stated capacity.
//!
//! A step decides first and learns afterwards. The reading enters the decision only through sums with weights that
//! earlier steps fixed, which is why more demand or backlog never gives fewer replicas.
//!
//! On microcontrollers the larger parts stay out of line, so that their stack frames do not add up.

mod budget;
mod damping;
mod deadlines;
mod forecast;
mod numbers;
mod queue;
mod risk;
pub(crate) mod rule;
#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};

use budget::Budget;
use damping::Damping;
use deadlines::Deadlines;
use forecast::Forecast;
use numbers::{TINY, at_least, at_most, push_front, scrub, within};
use queue::Queue;
use risk::Risk;

/// Looking less far ahead than this would only chase noise.
const SHORTEST_HORIZON: f64 = 60.0;
/// After this many intervals without a reading, nothing is assumed about the time in between.
const LONGEST_GAP: f64 = 10.0;
/// No fleet is larger, so readings saturate here.
const MOST_REPLICAS: f64 = 4_294_967_295.0;
/// The fleet does not shrink until it has been watched for this many seconds, at the start or after a gap.
const SETTLING: f64 = 300.0;
/// Extra headroom at the first reading, as a share of demand.
const FIRST_HEADROOM: f64 = 0.5;
/// The share of the demand just seen that the fleet must cover, whatever the forecast says.
const SURGE_COVER: f64 = 0.95;
/// A backlog that is not yet late is worked off over this many horizons.
const DRAIN_HORIZONS: f64 = 4.0;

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
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Learned {
    /// When the rate was last read.
    read_at: f64,
    /// Seconds of readings so far.
    age: f64,
    /// When the present unbroken run of readings began.
    resumed_at: f64,
    /// Newest first, at least a quarter of a horizon apart.
    predictions: [Prediction; 5],
    forecast: Forecast,
    risk: Risk,
    budget: Budget,
    queue: Queue,
    deadlines: Deadlines,
    damping: Damping,
}

/// What was expected at one time, kept until it can be compared with what came.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Prediction {
    made_at: f64,
    demand: f64,
    levels: [f64; forecast::LEVELS],
    patterns: [f64; risk::PATTERNS],
}

/// One step's inputs in the rule's own units.
struct Moment {
    now: f64,
    /// The time this reading stands for: 0 when the clock has not moved.
    elapsed: f64,
    /// Seconds of readings, this one included.
    age: f64,
    /// Whether this is the first reading, or the first after a gap.
    resumed: bool,
    interval: f64,
    startup: f64,
    /// How far ahead a decision must look: until the next one can take effect.
    horizon: f64,
    max_wait: f64,
    requested: f64,
    ready: f64,
    at_max: bool,
    demand: f64,
    backlog: Option<f64>,
}

impl Moment {
    fn new(goal: &Goal, learned: &Learned, tick: &Tick) -> Self {
        let now = tick.now_ms as f64 / 1e3;
        let interval = at_least(f64::from(tick.interval_ms), 1.0) / 1e3;
        let startup = f64::from(tick.startup_ms) / 1e3;
        let horizon = at_least(startup + interval, SHORTEST_HORIZON);
        let gap = now - learned.read_at;
        let resumed = learned.age <= 0.0 || gap < 0.0 || gap > at_least(LONGEST_GAP * interval, horizon);
        let elapsed = if resumed { interval } else { gap };
        Self {
            now,
            elapsed,
            age: at_least(learned.age, 0.0) + elapsed,
            resumed,
            interval,
            startup,
            horizon,
            max_wait: f64::from(goal.max_wait_ms) / 1e3,
            requested: f64::from(tick.requested),
            ready: f64::from(tick.ready),
            at_max: tick.ready >= tick.max,
            demand: within(tick.rate.unwrap_or(0.0) / goal.capacity, 0.0, MOST_REPLICAS),
            backlog: tick.backlog.map(|work| within(work / goal.capacity, 0.0, MOST_REPLICAS * numbers::DAY)),
        }
    }

    /// Updates a long-run average. While it is young, it is the plain mean of all readings.
    #[cfg_attr(target_os = "none", inline(never))]
    fn average(&self, average: &mut f64, value: f64, memory: f64) {
        numbers::follow(average, value, self.elapsed, at_most(memory, self.age));
    }
}

pub(crate) fn step(goal: &Goal, learned: &mut Learned, tick: &Tick) -> Advice {
    let moment = Moment::new(goal, learned, tick);
    let loss = within(goal.loss, TINY, 1.0);
    let (count, expected, wanted) = if tick.rate.is_some() {
        let (count, expected, wanted) = learned.advance(&moment, loss, tick.min == 0);
        (Some(count), expected, wanted)
    } else {
        (learned.queue.rescue(&moment), learned.predictions[0].demand, 0.0)
    };
    bytemuck::must_cast_slice_mut(core::slice::from_mut(learned)).iter_mut().for_each(scrub);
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
        self.read_at = moment.now;
        self.age = moment.age;
        let usual = self.budget.usual_demand();
        let demand = self.forecast.observe(moment, usual);
        let patterns = self.risk.patterns_ahead(moment);
        let prediction = Prediction { made_at: moment.now, demand, levels: self.forecast.levels(), patterns };
        if moment.resumed {
            self.resumed_at = moment.now;
            self.predictions.fill(prediction);
        }

        let efficiency = self.queue.efficiency();
        let modelled = self.queue.modelled(moment);
        let backlog = moment.backlog.unwrap_or(modelled);
        let (count, wanted) = if Deadlines::apply_to(moment) {
            // A queue's depth is often reported later than its arrivals.
            let waiting = at_least(backlog, modelled);
            let count = self.deadlines.count(moment, &self.queue, waiting, self.forecast.recent(), &self.budget);
            (count, count * efficiency)
        } else {
            let headroom = self.risk.headroom(&prediction, usual, self.budget.safety_factor())
                + FIRST_HEADROOM * self.budget.caution() * demand;
            let late = at_least(backlog - moment.max_wait * moment.ready * efficiency, 0.0);
            let drain = (backlog / DRAIN_HORIZONS + late) / moment.horizon;
            let wanted = at_least(demand + headroom, self.forecast.surge(moment) * SURGE_COVER) + drain;
            let least = self.forecast.sustained();
            let busy = !may_sleep || moment.demand > 0.0 || backlog > 0.0;
            let count = self.damping.count(moment, wanted / efficiency, least / efficiency, busy);
            self.damping.set_slack(self.risk.spread(&prediction, usual), headroom);
            (count, wanted)
        };
        let count = if moment.now - self.resumed_at < SETTLING { at_least(count, moment.requested) } else { count };

        let lost = self.queue.learn(moment, backlog);
        self.budget.learn(moment, loss, lost, count);
        self.score(moment, &prediction, usual);
        (count, demand, wanted)
    }

    /// Compares the demand with what was predicted a horizon ago, and files the new prediction.
    fn score(&mut self, moment: &Moment, prediction: &Prediction, usual: f64) {
        let due = moment.now - moment.horizon + moment.interval / 2.0;
        let [newest, .., oldest] = &self.predictions;
        let earlier = self.predictions.iter().find(|earlier| earlier.made_at <= due).unwrap_or(oldest);
        let yardstick = self.risk.yardstick(earlier.demand, usual);
        self.forecast.learn(moment, earlier, &yardstick);
        self.risk.learn(moment, self.forecast.felt(), earlier, &yardstick);
        if moment.now - newest.made_at >= moment.horizon / 4.0 {
            push_front(&mut self.predictions, *prediction);
        }
    }
}
