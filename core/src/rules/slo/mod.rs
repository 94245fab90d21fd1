//! The `slo` rule: keeps slow requests within a budget, and learns the capacity. `docs/reference/slo.md` explains how.
//!
//! Inside, time is in seconds. Demand is in replicas at a cost a request that moves only slowly, the *unit*, so that
//! a deploy rescales the answer at once and leaves what was learned of the traffic as it is.
//!
//! A step decides first and learns afterwards. The readings enter the decision only through sums with weights that
//! earlier steps fixed, which is why more load never gives fewer replicas.

mod budget;
mod capacity;
mod constants;
mod curve;
mod episode;
mod plans;
pub(crate) mod rule;

use bytemuck::{Pod, Zeroable};

use crate::estimate::arithmetic::{DAY, TINY, at_least, at_most, follow, round_up, scrub, within};
use crate::estimate::constants::SETTLING;
use crate::estimate::{Clock, Damping, Demand, Need, Timing};
use budget::Budget;
use capacity::Capacity;
use constants::{
    COST_JUMP, CURVE_SHIFT, DRAIN_TIME, MARGIN, MEMORY, MOST_COVER, MOST_DRAIN, MOST_REPLICAS, OUTLIER_DEMAND,
    PRIOR_EVIDENCE, PRIOR_HEADROOM, RECOVERY, SATURATED, SLEEP_AFTER, STRAINED, TOLERANCE, UNCONFIRMED_DEMAND,
    UNEXPLAINED, UNIT_MEMORY,
};
use curve::{Curve, Shares, spare_unit};
use episode::{Episode, Seen};
use plans::{Outlook, Plans, Trial};

/// Readings saturate here, so that no product of a few of them overflows.
const LARGEST_READING: f64 = 1e18;

/// What the controller knows at one step. A reading is `None` if it is missing, and else finite and not negative.
pub(crate) struct Tick {
    /// The controller's own clock: starts at 0, never goes back, may repeat or jump.
    pub now_ms: i64,
    /// The longest time between steps that is no outage.
    pub gap_ms: i64,
    pub interval_ms: u32,
    /// From a change in load until a replica that was asked for on reading it serves, less the interval.
    pub delay_ms: u32,
    pub requested: u32,
    pub ready: u32,
    /// The replicas that produced the readings.
    pub serving: f64,
    pub min: u32,
    pub max: u32,
    pub budget: f64,
    pub rate: f64,
    pub slow: Option<f64>,
    pub has_utilization: bool,
    pub utilization: Option<f64>,
    pub in_flight: Option<f64>,
    /// The share of `rate` that the host let in.
    pub admitted: f64,
    /// Whether shrinking now could make the count flap.
    pub could_flap: bool,
}

pub(crate) struct Advice {
    pub count: u32,
    /// The requests a second that fill a replica, or 0 until one has been seen.
    pub capacity: f64,
    /// Capacity wanted beyond the expected demand, as a share of it (of one replica, where less is expected).
    pub headroom: f64,
    /// The slow share over about the last week, as a share of the budget.
    pub budget_used: f64,
    /// Requests are slow, and more replicas do not help.
    pub futile: bool,
    /// Requests are slow, and the fleet cannot grow.
    pub over_budget: bool,
}

/// Everything the rule remembers. All zeros is a fresh start, and any finite values are safe.
///
/// Snapshots hold these doubles in this order, so new ones go at the end.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Learned {
    clock: Clock,
    demand: Demand,
    damping: Damping,
    capacity: Capacity,
    curve: Curve,
    plans: Plans,
    budget: Budget,
    episode: Episode,
    /// Replica-seconds a request.
    unit: f64,
    mean_rate: f64,
    /// The least capacity to spare of late, which a queue may be left over from.
    tightest: f64,
    /// The requested count at the last step.
    requested: f64,
    /// Seconds since the last request.
    quiet_for: f64,
    /// The highest requests a second, fading.
    peak_rate: f64,
}

/// One step's inputs.
struct Moment {
    time: Timing,
    budget: f64,
    requested: f64,
    serving: f64,
    /// Requests a second: as read, as far as that is believed, and those of them that were not shed.
    reading: f64,
    rate: f64,
    accepted: f64,
    has_utilization: bool,
    /// A replica's utilization if the policy has it, and else its requests in flight.
    gauge: Option<f64>,
    in_flight: Option<f64>,
}

impl Moment {
    #[cfg_attr(target_os = "none", inline(never))]
    fn new(learned: &Learned, tick: &Tick) -> Self {
        let time = learned.clock.timing(tick.now_ms, tick.gap_ms, tick.interval_ms, tick.delay_ms);
        let reading = at_most(tick.rate, LARGEST_READING);
        let usual = at_least(learned.mean_rate, at_least(tick.serving, 1.0) / at_least(learned.unit, 0.0));
        let rate = at_most(reading, OUTLIER_DEMAND * usual);
        let in_flight = tick.in_flight.map(|requests| at_most(requests, LARGEST_READING));
        let gauge = if tick.has_utilization { tick.utilization } else { in_flight.map(|all| all / tick.serving) };
        Self {
            time,
            budget: within(tick.budget, TINY, 1.0),
            requested: tick.requested.into(),
            serving: tick.serving,
            reading,
            rate,
            accepted: rate * tick.admitted,
            has_utilization: tick.has_utilization,
            gauge: gauge.filter(|_| tick.serving > 0.0).map(|gauge| at_most(gauge, LARGEST_READING)),
            in_flight,
        }
    }
}

/// What one step comes to, in replicas.
struct Sizing {
    count: f64,
    expected: f64,
    wanted: f64,
}

impl Sizing {
    /// Until requests have been served well, the fleet that was found is the only guide. It grows if they are slow.
    fn at_first(moment: &Moment, cost: f64) -> Self {
        let unused = cost <= 0.0 && moment.reading <= 0.0 && moment.time.age > SLEEP_AFTER * moment.time.horizon;
        let need = at_least(at_most(moment.reading * cost, MOST_REPLICAS), at_most(moment.reading, 1.0));
        let count = if unused { 0.0 } else { at_least(moment.requested, round_up(need)) };
        Self { count, expected: count, wanted: count }
    }
}

pub(crate) fn step(learned: &mut Learned, tick: &Tick) -> Advice {
    let moment = Moment::new(learned, tick);
    let shares = learned.curve.shares();
    let measured = learned.capacity.cost();
    let cost = learned.episode.cost(&moment, measured);
    learned.clock.advance(&moment.time);
    let founded = learned.capacity.is_founded();
    let has_plans = (founded || learned.episode.is_futile()) && cost > 0.0 && learned.unit > 0.0;
    let sizing = if has_plans {
        learned.size(&moment, tick, cost, &shares)
    } else {
        let eased = tick.slow.is_some_and(|slow| learned.episode.has_eased(slow));
        Sizing::at_first(&moment, if eased { at_most(cost, measured) } else { cost })
    };
    if moment.time.age < SETTLING && learned.capacity.contradicts(&moment) {
        bytemuck::write_zeroes(learned);
    } else if let Some(slow) = tick.slow {
        let share = within(slow / at_least(moment.rate, TINY), 0.0, 1.0);
        learned.learn(&moment, tick, (slow, share), &sizing, &shares);
    }
    let cost = learned.capacity.cost();
    moment.time.average(&mut learned.unit, cost, if has_plans { UNIT_MEMORY } else { 0.0 });
    moment.time.average(&mut learned.mean_rate, moment.rate, if has_plans { MEMORY } else { 0.0 });
    if !founded && learned.capacity.is_founded() && moment.time.age > moment.time.elapsed {
        // The silence or the overload that came before is no guide to the traffic.
        learned.clock = Clock::zeroed();
        if !learned.episode.is_futile() {
            learned.episode = Episode::zeroed();
        }
    }
    scrub(learned);

    let losing = learned.episode.share() > moment.budget;
    Advice {
        count: sizing.count as u32,
        capacity: if cost > 0.0 { at_most(1.0 / cost, f64::MAX) } else { 0.0 },
        headroom: within((sizing.wanted - sizing.expected) / at_least(sizing.expected, 1.0), 0.0, MOST_REPLICAS),
        budget_used: learned.budget.used(moment.budget),
        futile: learned.episode.is_futile() || (losing && shares.floor() > moment.budget),
        over_budget: losing && tick.ready >= tick.max,
    }
}

impl Learned {
    /// Decides, and then learns what the traffic alone can teach.
    #[cfg_attr(target_os = "none", inline(never))]
    fn size(&mut self, moment: &Moment, tick: &Tick, cost: f64, shares: &Shares) -> Sizing {
        let time = &moment.time;
        let (demand, mean) = (moment.rate * self.unit, at_least(self.mean_rate, 0.0) * self.unit);
        let stretch = cost / self.unit;
        let prediction = self.demand.predict(time, demand, 0.0, mean);
        let error = self.demand.typical_error(&prediction, mean);
        let outlook = self.plans.outlook(time, demand, prediction.demand, error, mean);

        // The budget is spent a surge at a time, so a small one rests on few of them.
        let surges = moment.budget * self.plans.requests() / time.horizon;
        let margin = 1.0 + MARGIN / libm::sqrt(1.0 + surges);
        let planned = self.plans.blend(&outlook, self.budget.aim(moment.budget, shares.floor()), margin);
        let experience = 1.0 + self.plans.requests() / PRIOR_EVIDENCE;
        let prior = PRIOR_HEADROOM * prediction.demand / (experience * experience);
        let present = at_most(moment.reading * cost, MOST_REPLICAS);
        let busy = tick.min > 0 || moment.reading > 0.0 || moment.in_flight.is_some_and(|requests| requests > 0.0);
        self.quiet_for = if busy { 0.0 } else { self.quiet_for + time.elapsed };
        let planned = if self.quiet_for > SLEEP_AFTER * time.horizon { 0.0 } else { planned + prior };
        // The factor that would have met a surge from below is absurd when applied at the top of it.
        follow(&mut self.peak_rate, 0.0, time.elapsed, MEMORY);
        self.peak_rate = at_least(self.peak_rate, moment.rate);
        let planned = at_most(planned * stretch, MOST_COVER * (self.peak_rate * cost + 1.0));
        let wanted = at_least(planned, present) + self.drain(moment, cost);

        let need = Need {
            wanted: at_most(wanted, MOST_REPLICAS),
            sustained: self.demand.forecast.sustained() * stretch,
            present,
            busy,
            could_flap: tick.could_flap,
        };
        if core::mem::replace(&mut self.requested, moment.requested) != moment.requested {
            self.damping.note_change();
        }
        let count = self.damping.count(time, moment.requested, &need);
        let count = if self.clock.is_settling(time) { at_least(count, moment.requested) } else { count };
        let expected = prediction.demand * stretch;
        self.damping.tolerate(TOLERANCE * error * stretch, TOLERANCE * at_least(wanted - expected, 0.0));

        self.demand.learn(time, demand, &prediction, mean);
        self.judge_plans(moment, tick, &outlook, stretch, shares);
        Sizing { count, expected, wanted }
    }

    /// The replicas that would work off the requests in flight beyond what a full fleet holds.
    #[cfg_attr(target_os = "none", inline(never))]
    fn drain(&self, moment: &Moment, cost: f64) -> f64 {
        let Some(in_flight) = moment.in_flight.filter(|_| !self.episode.is_open()) else { return 0.0 };
        let work = in_flight * cost - moment.serving * self.capacity.duration();
        // Where there is room for the arrivals, requests in flight are slow for another reason.
        let most = MOST_DRAIN * at_least(moment.rate * cost * 2.0 - moment.serving, 0.0);
        within(work / (DRAIN_TIME * moment.time.horizon), 0.0, most)
    }

    /// A `rate` over this step, in seconds of mean demand.
    fn amount(&self, moment: &Moment, rate: f64) -> f64 {
        at_most(rate / at_least(self.mean_rate, TINY), OUTLIER_DEMAND) * moment.time.elapsed
    }

    #[cfg_attr(target_os = "none", inline(never))]
    fn judge_plans(&mut self, moment: &Moment, tick: &Tick, outlook: &Outlook, stretch: f64, shares: &Shares) {
        let fleet = moment.serving / stretch;
        let confirmed = tick.slow.is_some_and(|slow| slow > STRAINED * moment.rate);
        let demand = at_most(moment.rate * self.unit, if confirmed { f64::MAX } else { UNCONFIRMED_DEMAND * fleet });
        let requests = self.amount(moment, demand / self.unit);
        let slow = requests * shares.at((fleet - demand) / spare_unit(demand, self.mean_rate * self.unit));
        let allowed = moment.budget * at_least(self.plans.requests(), DAY);
        let weight = self.budget.weight(&moment.time, at_least(slow - requests * shares.floor(), 0.0), allowed);
        let trial = Trial { demand, requests: requests * weight, least: tick.min, stretch, shares };
        self.plans.learn(&moment.time, outlook, &trial);
    }

    /// Learns from the `slow` requests a second, which are that `share` of the rate.
    #[cfg_attr(target_os = "none", inline(never))]
    fn learn(&mut self, moment: &Moment, tick: &Tick, (slow, share): (f64, f64), sizing: &Sizing, shares: &Shares) {
        let time = &moment.time;
        let slow = at_most(slow, UNEXPLAINED * at_least(moment.rate, self.mean_rate));
        let (cost, full) = (self.capacity.cost(), self.capacity.full());
        let demand = moment.rate * cost;
        let load = demand / at_least(moment.serving, TINY);
        let spare = at_most((moment.serving - demand) / spare_unit(demand, self.mean_rate * cost), 2.0);
        self.tightest = at_most(spare, self.tightest + RECOVERY * time.elapsed / time.horizon);
        let strained =
            share > at_least(STRAINED, UNEXPLAINED * moment.budget) + UNEXPLAINED * self.episode.background();
        let blamed = if strained { self.tightest } else { spare };
        // A rate that the fleet could not have served without being slow must not dilute the slow share.
        let believed = if strained || load < UNCONFIRMED_DEMAND { 1.0 } else { UNCONFIRMED_DEMAND / load };
        self.budget.count(time, moment.rate * believed, slow);

        let (requests, slow) = (self.amount(moment, moment.rate * believed), self.amount(moment, slow));
        let founded = self.capacity.is_founded();
        let expected = if founded { at_least(shares.at(blamed), if load > 1.0 { share } else { 0.0 }) } else { 0.0 };
        if self.episode.observe(moment, share, expected) {
            let supplied = f64::from(tick.ready) + 1.0 >= SATURATED * sizing.wanted;
            let surging = self.tightest < 0.0;
            self.episode.extend(moment, &Seen { cost, spare: blamed, load, slow, share, supplied, surging });
        } else if founded {
            self.close_episode(moment, cost);
            self.curve.add(spare, requests, 0.0);
            self.curve.add(blamed, 0.0, slow);
            // Headroom would not have saved requests that were slow while the fleet could not grow.
            if tick.ready < tick.max {
                self.budget.steer(moment, requests, slow);
            }
        }
        if let Some(gauge) = moment.gauge {
            self.capacity.learn(moment, gauge, load, strained, !self.episode.is_open());
        }
        if !founded {
            self.episode.rebase(self.capacity.cost());
        }
        let shift = (self.capacity.full() / full - 1.0).abs();
        self.curve.fade(at_least(1.0 - time.elapsed / MEMORY - shift / CURVE_SHIFT, 0.0));
    }

    /// Slowness that passed by itself, or once replicas came, was for want of them after all.
    fn close_episode(&mut self, moment: &Moment, cost: f64) {
        let Some(ended) = self.episode.close() else { return };
        self.budget.steer(moment, 0.0, ended.slow);
        if cost > ended.cost * COST_JUMP {
            // A deploy explains it, and the new cost already allows for that.
        } else if ended.was_overload() {
            self.capacity.lower(moment, ended.load, ended.lasted(moment));
        } else {
            self.curve.add(ended.spare, ended.slow, ended.slow);
        }
    }
}
