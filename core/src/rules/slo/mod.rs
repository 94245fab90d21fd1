//! The `slo` rule: keeps slow requests within a budget, and learns the capacity. `docs/reference/slo.md` explains how.
//!
//! Inside, time is in seconds and demand is in replicas flat out.
//!
//! A step decides first and learns afterwards. The readings enter the decision only through sums with weights that
//! earlier steps fixed, which is why more load never gives fewer replicas.

mod backlog;
mod budget;
mod capacity;
mod choke;
mod constants;
mod fallback;
mod goodput;
mod learning;
mod limit;
mod migrate;
mod outset;
mod plans;
mod reading;
pub(crate) mod rule;
mod search;
mod silence;
mod slowness;
mod trial;

use bytemuck::{Pod, Zeroable};

use crate::estimate::arithmetic::{TINY, at_least, at_most, round_up, scrub, within};
use crate::estimate::constants::SHORTEST_HORIZON;
use crate::estimate::{Clock, Damping, Demand, Need};
use crate::number::MAX_COUNT;
use backlog::Backlog;
use budget::Budget;
use capacity::{Capacity, Fleet};
use choke::Choke;
use constants::{IDLE_TIME, INCIDENT_TIME, LEEWAY, MAX_TRIAL, MEMORY, NEARLY_FULL, OUTLIER, STEP};
use fallback::Fallback;
use goodput::Goodput;
use outset::Outset;
use plans::Plans;
use reading::Reading;
use search::Search;
use silence::Silence;
use slowness::Slowness;
use trial::{Phase, Trial};

/// Everything the rule remembers. All zeros is a fresh start, and any finite values are safe.
///
/// Snapshots hold these doubles in this order, so new ones go at the end.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Learned {
    clock: Clock,
    demand: Demand,
    damping: Damping,
    capacity: Capacity,
    slowness: Slowness,
    trial: Trial,
    plans: Plans,
    budget: Budget,
    /// Demand in the long run, and the count requested at the last step.
    mean: f64,
    requested: f64,
    /// Seconds without a request, before the first.
    unused_for: f64,
    search: Search,
    outset: Outset,
    silence: Silence,
    fallback: Fallback,
    choke: Choke,
    goodput: Goodput,
    backlog: Backlog,
}

/// What one step comes to, in replicas.
struct Sizing {
    count: f64,
    /// Demand now, and a horizon from now.
    present: f64,
    expected: f64,
    cause: Cause,
}

/// What set the count.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Cause {
    Plan,
    Unlearned,
    Caution,
    Trial,
    Goodput,
    Surge,
    Overload,
}

impl Learned {
    fn step(&mut self, reading: &Reading) -> Sizing {
        let fleet = &self.capacity.inspect(reading);
        let is_blank = self.capacity.limit.is_blank(reading);
        let sizing = if is_blank { self.begin(reading, fleet) } else { self.size(reading, fleet) };
        if let (Some(rate), Some(slow), false) = (reading.rate, reading.slow, reading.partial) {
            let believed = at_most(rate, OUTLIER * at_least(self.capacity.rate, 1.0));
            self.budget.count(&reading.time, believed, at_most(slow / at_least(rate, TINY), 1.0));
        }
        self.silence.watch(reading);
        self.capacity.rate = reading.rate.unwrap_or(self.capacity.rate);
        reading.time.average(&mut self.capacity.warm, reading.serving, 2.0 * reading.time.horizon);
        if self.outset.was_queue(reading) {
            self.start_afresh();
        }
        scrub(self);
        sizing
    }

    /// What a replica bears was learned of another fleet, perhaps a modelled one. The patterns of demand still apply.
    #[cfg(feature = "sim")]
    fn forget_replicas(&mut self) {
        (self.capacity, self.trial, self.search, self.outset, self.fallback, self.choke) = Zeroable::zeroed();
        (self.goodput, self.backlog) = Zeroable::zeroed();
        self.clock.interrupt();
    }

    /// Forgets all but the record of slow requests.
    #[cfg_attr(target_os = "none", inline(never))]
    fn start_afresh(&mut self) {
        let (budget, outset) = (self.budget, self.outset);
        bytemuck::write_zeroes(self);
        (self.budget, self.outset) = (budget, outset);
    }

    /// At the first reading, the fleet that was found is the only guide, and what it has to spare is the margin.
    #[cfg_attr(target_os = "none", inline(never))]
    fn begin(&mut self, reading: &Reading, fleet: &Fleet) -> Sizing {
        let grows = fleet.full && reading.share_of(0.0) != Some(0.0);
        let is_unused = reading.rate == Some(0.0) && reading.is_idle();
        self.unused_for = if is_unused { self.unused_for + reading.time.elapsed } else { 0.0 };
        let found = if self.unused_for > IDLE_TIME { 0.0 } else { reading.requested };
        let count = at_least(found, if grows { round_up(STEP * reading.serving) } else { 1.0 });
        if let Some(gauge) = reading.gauge.filter(|_| reading.has_utilization || reading.accepted > 0.0) {
            let share = reading.share_of(reading.rate.unwrap_or(0.0)).unwrap_or(0.0);
            self.capacity.begin(reading, gauge, share > 0.5 || self.outset.follows_queue());
            if self.outset.follows_queue() && share <= 0.5 {
                // As after any single cure, what holds now is taken for the limit for a while.
                self.capacity.limit.known_for = INCIDENT_TIME;
            }
            self.outset.note(reading, share);
        }
        let present = self.capacity.demand(reading, &self.capacity.inspect(reading), false);
        self.slowness.margin = (at_most(reading.serving / at_least(present, TINY), LEEWAY) - 1.0) * NEARLY_FULL;
        Sizing { count, present, expected: present, cause: Cause::Unlearned }
    }

    /// The plan's count, or more if what is seen calls for more.
    fn size(&mut self, reading: &Reading, fleet: &Fleet) -> Sizing {
        self.clock.advance(&reading.time);
        // The share is of the last step's rate, since a higher one must not make it look smaller.
        let (share, own) = (reading.share_of(self.capacity.rate), self.slowness.own());
        // A full fleet is not excused by the lack of a count of its slow requests.
        let presumed = if fleet.full && (share.is_none() || self.capacity.rate <= 0.0) { 1.0 / LEEWAY } else { 0.0 };
        let excess = at_least(share.unwrap_or(0.0), presumed) - self.excused(fleet);
        let slow = reading.is_overload(excess);
        let present = at_most(self.capacity.demand(reading, fleet, slow), MAX_COUNT.into());
        // Demand far beyond the fleet is acted on, but remembered only once replicas have come and borne it out.
        let most = if slow { 2.0 * at_least(self.mean, reading.serving) } else { LEEWAY * reading.serving };
        let demand = at_most(present, at_least(most, 1.0));

        // A full fleet's readings may hide demand behind requests that always fail, or replicas that are not ready.
        let may_hide = fleet.may_be_full && reading.has_utilization && (own > 0.5 || reading.ready < reading.requested);
        let is_unclear = self.outset.may_be_draining(reading, share.unwrap_or(0.0)) || self.silence.may_be_hang();
        let holds = slow || may_hide || is_unclear || self.clock.is_settling(&reading.time);
        // Slow requests may be excused wrongly, so a fleet that has them shrinks by a step at most.
        let is_excused = reading.has_utilization && reading.is_overload(share.unwrap_or(0.0));
        let falls_back = self.search.slow_for > 0.0 && !slow && !reading.is_idle();
        let kept = if falls_back { self.fallback.floor(reading) } else { 0.0 };
        let eased = if is_excused { libm::floor(reading.requested / STEP) } else { kept };
        let rescues = slow && (fleet.full || (fleet.may_be_full && self.trial.is_open(reading, excess)));
        let reach = if rescues { f64::MAX } else { self.search.reach(reading) };
        // Replicas that start at once would double at each reading, so those that are warm set the pace.
        let pace = LEEWAY * MAX_TRIAL * at_least(self.capacity.warm, 1.0);
        let reach = at_most(reach, if fleet.full { at_most(pace, 2.0 * reading.tried * reading.fresh) } else { pace });
        let rescue = if slow { reading.tried * (1.0 + excess * at_least(excess, 0.5)) } else { 0.0 };
        let rescue = at_most(rescue, at_most(reach, self.choke.reach(reading)));
        let step = if slow { STEP * self.capacity.limit.doubt(reading) } else { STEP };
        let surge = at_most(step * present, if slow { f64::MAX } else { 2.0 * present - reading.requested });
        let surge = at_least(surge, if slow { self.silence.fleet } else { 0.0 });
        let floors = [
            (if holds { reading.requested } else { eased }, Cause::Caution),
            (self.trial.floor(reading), Cause::Trial),
            (self.goodput.floor(), Cause::Goodput),
            (round_up(at_least(rescue, surge)), if slow || fleet.full { Cause::Overload } else { Cause::Surge }),
        ];
        let mut sizing = self.plan(reading, present, demand);
        for (floor, cause) in floors {
            if floor > sizing.count {
                (sizing.count, sizing.cause) = (floor, cause);
            }
        }
        // A few seconds of slow requests are too little to overrule the damping.
        if self.search.slow_for >= SHORTEST_HORIZON / 4.0 {
            sizing.count = at_most(sizing.count, self.choke.retreat(reading, self.capacity.best));
        }
        if !reading.partial {
            self.learn(reading, fleet, demand);
        }
        sizing
    }

    /// Sizes the fleet for the demand to come, and then learns what demand alone can teach.
    #[cfg_attr(target_os = "none", inline(never))]
    fn plan(&mut self, reading: &Reading, present: f64, demand: f64) -> Sizing {
        let demand = at_least(demand, if reading.partial { self.demand.forecast.recent() } else { 0.0 });
        let (time, mean) = (&reading.time, if self.mean > 0.0 { self.mean } else { demand });
        let prediction = self.demand.predict(time, demand, 0.0, mean);
        // As replicas come to an overload they show more of its demand, which is no trend.
        let is_calm = self.trial.phase(reading) == Phase::Calm;
        let most = if is_calm { f64::MAX } else { at_least(demand, self.demand.forecast.recent()) };
        let (expected, error) = (at_most(prediction.demand, most), self.demand.typical_error(&prediction, mean));
        let outlook = self.plans.outlook(time, demand, expected, error, mean);
        let planned = self.plans.blend(reading, &outlook, self.budget.aim(self.slowness.allowance(reading.budget)));
        let steady = expected + self.slowness.spare_for(expected, mean);
        // While most requests are slow in any fleet, headroom saves none, and its connections may be the cause.
        let is_sick = self.slowness.own() > 0.5 && !reading.has_utilization;
        let most = at_most(if is_sick { STEP * present } else { f64::MAX }, self.choke.most(STEP * present));
        let wanted = within(at_least(planned, steady) * self.budget.headroom(), present, most);

        if core::mem::replace(&mut self.requested, reading.requested) != reading.requested {
            self.damping.note_change();
        }
        let sustained = self.demand.forecast.sustained();
        let need = Need { wanted, sustained, present, busy: true, could_flap: reading.could_flap };
        let count = self.damping.count(time, reading.requested, &need);
        self.damping.tolerate(error / LEEWAY, at_least(wanted - expected, 0.0) / LEEWAY);
        if !reading.partial {
            self.demand.learn(time, demand, &prediction, mean);
            time.average(&mut self.mean, demand, MEMORY);
            let curve = self.slowness.tried().curve(reading.budget, demand, mean);
            self.plans.learn(reading, &outlook, demand, self.requests(reading, demand), &curve);
        }
        Sizing { count, present, expected, cause: Cause::Plan }
    }

    /// The slow share that calls for no replicas. Nothing excuses a full fleet, or one that is being searched.
    fn excused(&self, fleet: &Fleet) -> f64 {
        if fleet.full || self.search.is_on() { 0.0 } else { self.slowness.own() }
    }

    /// This step's requests, in seconds of mean demand.
    fn requests(&self, reading: &Reading, demand: f64) -> f64 {
        at_most(demand / at_least(self.mean, TINY), OUTLIER) * reading.time.elapsed
    }
}
