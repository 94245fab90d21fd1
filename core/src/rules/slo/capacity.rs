//! Turns readings into demand. The cost of a request smooths the work that is seen, but cannot move it far.

use bytemuck::{Pod, Zeroable};

use super::Reading;
use super::constants::{COST_MEMORY, EVIDENCE, LEEWAY, MAX_UNSEEN, MEMORY, NEARLY_FULL, NEARLY_IDLE, SAMPLES, STEP};
use super::limit::Limit;
use super::reading::highest_mean;
use crate::estimate::arithmetic::{DAY, TINY, at_least, at_most, follow, within};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Capacity {
    pub limit: Limit,
    /// The fleet's gauge for each request a second. For requests in flight, that is their duration.
    pub cost: f64,
    /// The readings behind `cost`, and the requests in flight that they counted.
    readings: f64,
    samples: f64,
    /// The last reading's requests a second, and the part of the fleet's gauge that was surely for them.
    pub rate: f64,
    work: f64,
    /// Of what was served well of late: the lowest gauge, and the most requests a second on a replica.
    lowest: f64,
    pub best: f64,
    /// Moving averages: a replica's requests a second, their share of its capacity, and the replicas that serve.
    throughput: f64,
    load: f64,
    pub warm: f64,
}

/// What a reading shows of the replicas.
pub(super) struct Fleet {
    /// Utilization is at its limit.
    pub full: bool,
    /// The gauge is as high as it has ever been, so it may have stopped rising with demand.
    pub may_be_full: bool,
    /// It is as low as it has been of late, so it may be what a replica reads with no work.
    pub may_be_idle: bool,
    /// Some replicas are new, so they may be cold or working off a queue.
    pub warming: bool,
    /// The load on a replica: its utilization, or else its requests a second, since those in flight have no ceiling.
    pub level: f64,
    /// The least and the most of the fleet's gauge that can be for requests.
    work: Option<(f64, f64)>,
}

impl Capacity {
    /// Whether no reading has been served well yet.
    pub fn is_unproven(&self) -> bool {
        self.readings <= 0.0
    }

    /// Whether requests are in flight for over twice as long as those that were served well.
    pub fn is_long(&self, reading: &Reading) -> bool {
        !reading.has_utilization && !self.is_unproven() && reading.wait() > 2.0 * self.cost
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn inspect(&self, reading: &Reading) -> Fleet {
        let (full, gauge) = (self.limit.is_reached(reading), reading.gauge);
        let is_low = gauge < Some(STEP * self.lowest) || (TINY..NEARLY_IDLE).contains(&self.throughput);
        let may_be_idle = reading.is_idle() || (reading.has_utilization && is_low && !full);
        let work = gauge.map(|gauge| {
            let (total, root) = (gauge * reading.serving, libm::sqrt(gauge * reading.serving));
            match reading.has_utilization {
                // Idle replicas that are added raise the total, which must not call for more of them.
                true => {
                    let fresh = gauge * reading.tried * reading.fresh;
                    (at_most(fresh, if may_be_idle { self.work } else { total }), total)
                }
                // A count is within about three standard deviations of its mean.
                false => (at_least(root - 3.0, 0.0) * root, highest_mean(total)),
            }
        });
        let may_be_full = full || (gauge >= Some(NEARLY_FULL * self.limit.highest) && !may_be_idle);
        let level = if reading.has_utilization { gauge.unwrap_or(0.0) } else { self.throughput };
        Fleet { full, may_be_full, may_be_idle, warming: reading.serving * NEARLY_FULL > self.warm, level, work }
    }

    /// The replicas that the load keeps flat out. A `slow` or full fleet's gauge may hide some of it.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn demand(&self, reading: &Reading, fleet: &Fleet, slow: bool) -> f64 {
        let full = at_least(self.limit.full, TINY);
        let believed = reading.rate.unwrap_or(0.0) * self.cost / full;
        let Some((least, most)) = fleet.work else { return believed };
        // Requests in flight may be a queue, unless the last ones were fast. So may all beyond a full fleet.
        let least = if reading.has_utilization && self.work > 0.0 { least } else { at_most(least, self.work) };
        let is_saturated = reading.has_utilization && fleet.may_be_full && (slow || !fleet.warming);
        let leeway = if is_saturated || reading.rate.is_none() || self.rate <= 0.0 { 1.0 } else { LEEWAY };
        let most = if slow || fleet.may_be_full { f64::MAX } else { MAX_UNSEEN * most / full };
        within(believed, at_most(least / full, reading.serving) / leeway, most)
    }

    /// Starts from the first reading, and trusts a replica with more than it has now, unless it is or was just `slow`.
    pub fn begin(&mut self, reading: &Reading, gauge: f64, slow: bool) {
        let highest = at_least(gauge, if reading.has_utilization { TINY } else { 0.5 / reading.serving });
        // Most of what a nearly idle replica's utilization reads is not for requests.
        let busy = if reading.has_utilization { at_most(gauge / (2.0 * NEARLY_IDLE), 1.0) } else { 1.0 };
        // Part of a request in flight is a mean, and not a count that happened to be 0. So it tells their duration,
        // and that replicas have room: even one that serves a request at a time is full only at 1.
        let is_light = !reading.has_utilization && gauge > 0.0 && gauge < highest;
        let (counted, highest) = if is_light { (gauge, 0.5) } else { (highest, highest) };
        let (rate, work) = (reading.accepted, counted * reading.serving * busy);
        *self = Self { work, rate, cost: if rate > 0.0 { work / rate } else { 0.0 }, ..Self::zeroed() };
        self.limit.highest = highest;
        let (has_no_load, is_queue) = if reading.has_utilization { (reading.is_idle(), false) } else { (false, slow) };
        self.limit.trust(reading, if has_no_load { 1.0 } else { highest * if is_queue { 1.0 } else { LEEWAY } });
    }

    /// `share` of the requests were slow, which is an overload if `slow`.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn learn(&mut self, reading: &Reading, fleet: &Fleet, share: f64, slow: bool) {
        let (Some(gauge), Some((least, most))) = (reading.gauge, fleet.work) else { return };
        let (time, rate, well) = (&reading.time, reading.accepted, !slow && share < 0.5);
        time.average(&mut self.throughput, rate / reading.serving, time.horizon);
        let borne = self.cost * rate / reading.serving;
        if !reading.has_utilization {
            // Unlike utilization, requests in flight can pass the limit, so the rate must bear them out.
            let borne = at_most(borne, self.cost * self.throughput);
            self.limit.learn(reading, if well { at_most(gauge, borne) } else { 0.0 }, well);
        } else if slow || gauge <= LEEWAY * at_least(at_least(self.limit.full, borne), 1.0) {
            self.limit.learn(reading, gauge, well);
        } else {
            // Neither the rate nor the slow requests bear this reading out.
            return self.work = 0.0;
        }
        if well {
            follow(&mut self.lowest, gauge, time.elapsed, if self.readings > 0.0 { DAY } else { 0.0 });
            follow(&mut self.best, 0.0, time.elapsed, MEMORY);
            self.best = at_least(self.best, at_most(self.throughput, rate / reading.serving));
            (self.lowest, self.readings) = (at_most(self.lowest, gauge), self.readings + 1.0);
        }
        // Requests that hang on a dependency, or wait in a queue that new replicas found, say nothing of their cost.
        let is_sick = !reading.has_utilization && reading.is_overload(share);
        let may_be_queue = fleet.warming || self.work <= 0.0;
        let is_draining = may_be_queue && self.samples >= SAMPLES && least > LEEWAY * self.limit.full * reading.serving;
        self.work = if is_sick { 0.0 } else { at_least(least, TINY) };
        if rate > 0.0 && reading.has_utilization {
            let is_full = (fleet.may_be_full && slow) || (gauge >= NEARLY_FULL * self.limit.full && !fleet.warming);
            self.learn_cost(reading, least / rate, most / rate, is_full);
        } else if rate > 0.0
            && well
            && !is_draining
            && (!is_sick || self.samples < SAMPLES || self.readings <= COST_MEMORY)
        {
            self.learn_duration(reading, least / rate, most / rate);
        }
    }

    /// The reading puts the cost between `least` and `most`, but a `full` replica understates it.
    fn learn_cost(&mut self, reading: &Reading, least: f64, most: f64, full: bool) {
        if full || self.cost <= 0.0 {
            return self.cost = at_least(self.cost, least);
        }
        let (seen, weight) = (within(self.cost, least, most), at_most(reading.accepted * reading.span / EVIDENCE, 1.0));
        follow(&mut self.cost, seen, reading.time.elapsed * weight, COST_MEMORY * reading.time.horizon);
        self.cost = within(self.cost, least / LEEWAY * weight, most * LEEWAY / weight);
    }

    /// The reading puts the duration between `least` and `most`, but it may include a queue.
    fn learn_duration(&mut self, reading: &Reading, least: f64, most: f64) {
        let (time, before, is_settled) = (&reading.time, at_least(self.cost, TINY), self.samples >= SAMPLES);
        let (full, in_flight) = (self.limit.full * reading.serving, reading.in_flight.unwrap_or(0.0));
        let seen = at_most(in_flight, if is_settled { LEEWAY * full + 5.0 } else { f64::MAX }) / reading.accepted;
        // Requests last longer in a busier fleet, so only a change that the load does not explain is one of cost.
        let load = before * reading.accepted / full;
        let is_explained = if seen > before { load * NEARLY_FULL > self.load } else { load < NEARLY_FULL * self.load };
        time.average(&mut self.load, load, 2.0 * COST_MEMORY * time.horizon);
        if is_settled && is_explained {
            return;
        }
        // Each request counts once, so a reading with few of them counts for less.
        let share = at_most(reading.accepted / (self.throughput * reading.serving), LEEWAY);
        let weight = at_most(share * time.elapsed / (COST_MEMORY * time.horizon), before * reading.accepted / SAMPLES);
        self.cost = at_least(before + (seen - before) * within(weight, 1.0 / self.readings, 1.0), TINY);
        self.samples = at_most(self.samples + in_flight, SAMPLES);
        if is_settled {
            // With that much room there is no queue, so the duration has risen, and what was measured before is void.
            let has_risen = load * LEEWAY < self.load && least > before;
            self.cost = if has_risen { seen } else { at_most(self.cost, most * LEEWAY) };
            // However brief requests seem, a replica is not trusted with far more than it has served well.
            self.cost = at_least(self.cost, at_most(self.limit.full / (2.0 * LEEWAY * self.best), before));
        } else {
            // A better estimate of the same duration says nothing new of what a replica serves.
            self.limit.rescale(self.cost / before);
        }
    }

    /// Replicas do not help, so what seemed to be their limit may be that of something which they share.
    pub fn revert(&mut self, reading: &Reading) {
        let borne = self.best * self.cost;
        match reading.has_utilization {
            true => self.limit.retract(at_most(borne, 1.0)),
            false => self.limit.rescale(at_least(borne / at_least(self.limit.full, TINY), 1.0)),
        }
    }

    /// Requests now take `duration`, and a replica serves no more than `most` a second.
    pub fn reprice(&mut self, duration: f64, most: f64) {
        // The duration may include a queue, so it is believed only as far as that calls for.
        self.cost = at_least(self.cost, at_most(duration, self.limit.highest / most));
        self.best = at_most(self.best, most);
        self.limit.lower(self.cost * most);
    }

    /// Requests may have become dearer while their queue hid it.
    pub fn remeasure(&mut self) {
        self.readings = at_most(self.readings, 1.0 + EVIDENCE / at_least(self.cost * self.rate, 1.0));
    }
}
