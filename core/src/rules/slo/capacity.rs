//! What a replica can serve: the cost of a request, over the load at which a replica is full.
//!
//! Both are in the units of the *gauge*, which is a replica's utilization, or else its requests in flight.

use bytemuck::{Pod, Zeroable};

use super::Moment;
use super::constants::{
    COST_JUMP, COST_MEMORY, ENOUGH_REQUESTS, FALSE_START, FIRST_TRUST, IDLE_MEMORY, IDLE_PRIOR, IMPLAUSIBLE_LOAD,
    LIMIT_PRICE, LONGEST_COST_MEMORY, MOST_TRUST, QUEUE_TIME, QUEUEING, SATURATED, TRUST_TIME, WARY_TRUST,
};
use crate::estimate::arithmetic::{TINY, at_least, at_most, follow, within};
use crate::model::cell::Flag;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Capacity {
    recent: Usage,
    usual: Usage,
    /// Seconds of readings in `usual`.
    watched: f64,
    /// For how long requests in flight have seemed to be queueing.
    queueing_for: f64,
    /// A regression of the gauge on the load, whose intercept is what an idle replica reads.
    idle_moment: f64,
    idle_variance: f64,
    /// The lowest gauge of late, which the idle level cannot exceed.
    lowest: f64,
    /// The highest gauge at which requests were served well.
    proven: f64,
    /// The last reading's claim to that. Slow requests show late, so only the next one confirms it.
    claimed: f64,
    /// The gauge at which a replica is taken to be full.
    full: f64,
    /// Seconds until `full` may rise above `proven` again.
    limited_for: f64,
    /// Whether a limit has ever shown.
    wary: Flag,
    /// The lowest cost of late, which no queue has inflated.
    cheapest: f64,
    /// Whether any reading has been served well. Until then, all else is a guess from an overloaded fleet.
    founded: Flag,
}

/// Moving averages for the whole fleet.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Usage {
    rate: f64,
    replicas: f64,
    gauge: f64,
    in_flight: f64,
}

impl Usage {
    fn follow(&mut self, now: &Self, seconds: f64, memory: f64) {
        follow(&mut self.rate, now.rate, seconds, memory);
        follow(&mut self.replicas, now.replicas, seconds, memory);
        follow(&mut self.gauge, now.gauge, seconds, memory);
        follow(&mut self.in_flight, now.in_flight, seconds, memory);
    }

    fn cost(&self, idle: f64) -> f64 {
        at_least(self.gauge - idle * self.replicas, TINY * self.gauge) / at_least(self.rate, TINY)
    }

    fn per_replica(&self) -> (f64, f64) {
        let replicas = at_least(self.replicas, TINY);
        (self.rate / replicas, self.gauge / replicas)
    }
}

impl Capacity {
    pub fn is_founded(&self) -> bool {
        self.founded.get()
    }

    #[cfg_attr(target_os = "none", inline(never))]
    fn idle(&self) -> f64 {
        let most = at_least(at_most(self.lowest, self.proven / 2.0), 0.0);
        within(self.idle_moment / (at_least(self.idle_variance, 0.0) + IDLE_PRIOR), 0.0, most)
    }

    pub fn full(&self) -> f64 {
        at_least(self.full, TINY)
    }

    /// The gauge of a full replica, above that of an idle one.
    fn range(&self) -> f64 {
        at_least(self.full - self.idle(), TINY)
    }

    /// The replica-seconds that a request takes, or 0 if none has been seen.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn cost(&self) -> f64 {
        if self.full > 0.0 { self.usual.cost(self.idle()) / self.range() } else { 0.0 }
    }

    /// The seconds for which a request is in flight when it does not wait.
    pub fn duration(&self) -> f64 {
        self.usual.in_flight / at_least(self.usual.rate, TINY)
    }

    /// Whether a reading is so unlike those before it that they cannot both be true.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn contradicts(&self, moment: &Moment) -> bool {
        let Some(gauge) = moment.gauge.filter(|&gauge| gauge * moment.reading * self.usual.rate > 0.0) else {
            return false;
        };
        let ratio = gauge * moment.serving / moment.reading / self.usual.cost(0.0);
        !(1.0 / FALSE_START..FALSE_START).contains(&ratio)
    }

    /// A replica was overloaded at this share of the supposed capacity. If that `lasted`, it outweighs what was proven.
    pub fn lower(&mut self, moment: &Moment, load: f64, lasted: bool) {
        let reached = self.idle() + self.range() * within(load, 1.0 / MOST_TRUST, 1.0);
        if reached < self.proven && (lasted || !moment.has_utilization) {
            self.proven = if lasted { reached } else { self.proven.midpoint(reached) };
        }
        self.limit(moment);
    }

    fn limit(&mut self, moment: &Moment) {
        self.full = at_least(self.proven, self.full / MOST_TRUST);
        self.wary = Flag::new(true);
        self.limited_for = LIMIT_PRICE * moment.time.horizon / moment.budget;
    }

    /// `load` is demand as a share of capacity, `strained` whether requests were slow, and `expected` whether load
    /// explains that.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn learn(&mut self, moment: &Moment, gauge: f64, load: f64, strained: bool, expected: bool) {
        let time = &moment.time;
        let in_flight = moment.in_flight.unwrap_or(self.duration() * moment.rate);
        let gauge = if self.founded.get() { at_most(gauge, IMPLAUSIBLE_LOAD * self.full) } else { gauge };
        let now = Usage { rate: moment.accepted, replicas: moment.serving, gauge: gauge * moment.serving, in_flight };
        if !self.founded.get() {
            if now.rate > 0.0 && gauge > 0.0 {
                // Replicas that have only just come did not share the overload.
                let before = if strained && self.recent.replicas > 0.0 { self.recent.replicas } else { now.replicas };
                let replicas = at_most(now.replicas, before);
                self.usual = Usage { replicas, gauge: gauge * replicas, ..now };
                (self.recent, self.lowest, self.cheapest) = (now, gauge, now.cost(0.0));
                // An overloaded fleet's gauge is its limit, or else says nothing of it.
                // After an overload the limit is near, and requests in flight may still include its queue.
                let trust = if self.proven > 0.0 && !moment.has_utilization { 1.0 } else { FIRST_TRUST };
                let stands = if strained { self.proven > 0.0 } else { moment.has_utilization && self.proven > gauge };
                self.proven = if stands { self.proven } else { gauge };
                self.full = if strained { self.proven } else { self.bounded(moment, trust * gauge) };
                self.founded = Flag::new(!strained);
            }
            return;
        }
        follow(&mut self.lowest, gauge, time.elapsed, IDLE_MEMORY);
        self.lowest = at_most(self.lowest, gauge);
        self.prove(moment, gauge, load, strained, expected);

        // A full replica's utilization understates the cost, and requests in flight then overstate it.
        let dearer = now.cost(self.idle()) > self.usual.cost(self.idle());
        let usable = match (strained, moment.has_utilization) {
            (false, true) => dearer || gauge - self.idle() < SATURATED * self.range(),
            (false, false) => !dearer || load < SATURATED,
            (true, true) => dearer,
            (true, false) => dearer && !expected,
        };
        if usable && now.rate > 0.0 && load < IMPLAUSIBLE_LOAD {
            let usual = self.duration() * now.rate;
            let in_flight =
                if strained { usual } else { at_most(in_flight, IMPLAUSIBLE_LOAD * usual + moment.serving) };
            self.measure(moment, &Usage { in_flight, ..now }, strained);
        }
    }

    /// Utilization above 1 is believed only once it has been seen.
    fn bounded(&self, moment: &Moment, full: f64) -> f64 {
        let trust = if self.wary.get() { WARY_TRUST } else { MOST_TRUST };
        let most = at_most(trust * self.proven, if moment.has_utilization { 1.0 } else { f64::MAX });
        at_least(at_most(full, most), self.proven)
    }

    fn prove(&mut self, moment: &Moment, gauge: f64, load: f64, strained: bool, expected: bool) {
        let cost = self.usual.cost(self.idle());
        follow(&mut self.cheapest, cost, moment.time.elapsed, IDLE_MEMORY);
        self.cheapest = at_most(self.cheapest, cost);
        let cost = if moment.has_utilization { cost } else { self.cheapest };
        let claim = at_most(gauge, self.idle() + cost * moment.accepted / moment.serving);
        // Utilization cannot pass the limit, so it counts even if requests were slow. Requests in flight can.
        let shown = match moment.has_utilization {
            true => self.claimed,
            false if strained => 0.0,
            false => at_most(claim, self.claimed),
        };
        self.proven = at_least(self.proven, shown);
        self.claimed = if strained && !moment.has_utilization { 0.0 } else { claim };
        self.limited_for = at_least(self.limited_for - moment.time.elapsed, 0.0);
        if strained && expected && load > SATURATED {
            self.proven = at_least(self.proven, self.claimed);
            self.limit(moment);
        }
        let calm = expected && self.limited_for <= 0.0;
        let growth = if calm { moment.time.elapsed / TRUST_TIME } else { 0.0 };
        self.full = self.bounded(moment, self.full * (1.0 + growth));
    }

    fn measure(&mut self, moment: &Moment, now: &Usage, strained: bool) {
        let time = &moment.time;
        let enough = |usage: &Usage| ENOUGH_REQUESTS / at_least(at_least(usage.rate, now.rate), TINY);
        let short = at_least(time.horizon, enough(&self.recent));
        let long = at_least(at_most(COST_MEMORY * time.horizon, LONGEST_COST_MEMORY), 2.0 * enough(&self.usual));
        self.watched = at_least(self.watched, 0.0) + time.elapsed;
        self.recent.follow(now, time.elapsed, at_most(short, self.watched));
        let change = self.recent.cost(self.idle()) / at_least(self.usual.cost(self.idle()), TINY);
        let queueing = !moment.has_utilization && change > QUEUEING && self.watched > short;
        self.queueing_for = if queueing { self.queueing_for + time.elapsed } else { 0.0 };
        if queueing && self.queueing_for < QUEUE_TIME * time.horizon {
            return;
        }
        self.usual.follow(now, time.elapsed, at_most(long, self.watched));
        if !(1.0 / COST_JUMP..COST_JUMP).contains(&change) {
            (self.usual, self.watched) = (self.recent, short);
        } else if moment.has_utilization && !strained {
            // Comparing the two means, and not whole days, keeps a deploy out of the regression.
            let ((load, gauge), (usual_load, usual_gauge)) = (self.recent.per_replica(), self.usual.per_replica());
            let rise = within(load / at_least(usual_load, TINY) - 1.0, -1.0, 1.0);
            time.average(&mut self.idle_moment, rise * (usual_gauge * rise - (gauge - usual_gauge)), IDLE_MEMORY);
            time.average(&mut self.idle_variance, rise * rise, IDLE_MEMORY);
        }
    }
}
