//! The modelled fleet and its queue: the simulator's, advanced by whatever time the host's steps are apart.

use super::demand::Demand;
use crate::model::{Moment, Plan};
use crate::sim::queue::Queue;
use crate::sim::replicas::Replicas;
use crate::sim::{Fleet, Summary};

/// A start-up ends at the nearest tick, so it is within a tenth of an interval.
const TICKS_AN_INTERVAL: u32 = 5;
/// The age of waiting work is known to within this part of `max_wait`.
const AGES: u32 = 30;
/// Growths that can be starting at once. Any more become ready with the latest.
const COHORTS: usize = 32;

pub(super) struct Model {
    /// Its tick is the time between two looks for late work, which is `ticks_an_age` of the model's own.
    pub fleet: Fleet,
    pub replicas: Replicas<COHORTS>,
    pub queue: Queue,
    pub summary: Summary,
    /// Work served a second, between the last two steps.
    pub served_rate: f64,
    tick_ms: u32,
    ticks_an_age: u32,
    /// The ticks since the last look for late work, and what has arrived in them.
    ticks: u32,
    arrived: f64,
    ages: [f64; AGES as usize + 2],
}

impl Model {
    pub fn new(plan: &Plan, max_wait_ms: Option<u32>) -> Self {
        let tick_ms = (plan.interval_ms / TICKS_AN_INTERVAL).max(1);
        let ticks_an_age = max_wait_ms.unwrap_or(0).div_ceil(AGES).div_ceil(tick_ms).max(1);
        let fleet =
            Fleet { max_wait_ms, startup_ms: plan.startup_ms, ..Fleet::new(0.0, tick_ms.saturating_mul(ticks_an_age)) };
        Self {
            replicas: Replicas::default(),
            queue: Queue::new(&fleet),
            summary: Summary::default(),
            served_rate: 0.0,
            ticks: 0,
            arrived: 0.0,
            ages: [0.0; AGES as usize + 2],
            fleet,
            tick_ms,
            ticks_an_age,
        }
    }

    /// Starts from replicas that are all ready, and a backlog that has only just arrived.
    pub fn begin(&mut self, ready: u32, backlog: f64) {
        (self.replicas, self.queue) = (Replicas::default(), Queue::new(&self.fleet));
        self.replicas.begin(&self.fleet, ready);
        (self.queue.backlog, self.arrived, self.ticks) = (backlog, backlog, 0);
    }

    /// Runs from the previous step to this one.
    pub fn advance(&mut self, moment: &Moment, demand: &Demand, max: u32) {
        let whole_ms = i64::from(self.tick_ms);
        let ticks = (moment.elapsed_ms + whole_ms / 2).checked_div(whole_ms).unwrap_or(0).max(1);
        let tick_s = moment.elapsed_ms as f64 / 1000.0 / ticks as f64;
        self.queue.each = demand.capacity * tick_s;
        self.served_rate = 0.0;
        for index in 0..ticks {
            let halfway_ms = ((2 * index + 1) * moment.elapsed_ms).checked_div(2 * ticks).unwrap_or(0);
            self.replicas.advance(&self.fleet, moment.previous() + halfway_ms);
            let mut tick = self.queue.serve(&self.fleet, &self.replicas, demand.rate * tick_s, 1.0, &mut []);
            tick.lost = self.expire(tick.offered);
            tick.backlog = self.queue.backlog;
            self.summary.add(&tick, tick_s, max);
            self.served_rate += tick.served / tick_s / ticks as f64;
        }
    }

    fn expire(&mut self, offered: f64) -> f64 {
        (self.ticks, self.arrived) = (self.ticks + 1, self.arrived + offered);
        if self.ticks < self.ticks_an_age {
            return 0.0;
        }
        let (ring, arrived) = (self.ages.get_mut(..self.queue.len).unwrap_or_default(), self.arrived);
        (self.ticks, self.arrived) = (0, 0.0);
        if ring.is_empty() || self.queue.backlog <= 0.0 { 0.0 } else { self.queue.expire(&self.fleet, arrived, ring) }
    }
}
