//! The fleet's physics, as opposed to what a policy believes about them.

use super::Queueing;
use crate::error::{Error, ErrorKind};

/// How a fleet behaves. Delays are rounded up to whole ticks, and `lag_ms` and `averaging_ms` to whole intervals.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fleet {
    /// The work that one replica serves in a second, at a utilization of 1.
    pub capacity: f64,
    /// The model's step in time. It must divide the policy's interval.
    pub tick_ms: u32,
    /// Calendar time at the start, for schedules and forecasts.
    pub start_unix_ms: Option<i64>,
    /// The replicas at the start. By default, what the first tick needs within the policy's bounds.
    pub initial: Option<u32>,
    /// The highest utilization: above 1 for replicas that burst beyond their request, and serve more by it.
    pub ceiling: f64,
    /// Work that has waited longer than this is lost.
    pub max_wait_ms: Option<u32>,
    /// The time from requesting a replica until it serves. It is paid for throughout.
    pub startup_ms: u32,
    /// For how long a removed replica is still paid for.
    pub shutdown_ms: u32,
    /// How old a reading is when the controller sees it.
    pub lag_ms: u32,
    /// How long a time a reading is an average over, if longer than an interval.
    pub averaging_ms: u32,
    /// For how long the fleet rebalances after each change in the ready count.
    pub rebalance_ms: u32,
    /// The share of capacity that is lost while it does.
    pub rebalance_cost: f64,
    /// For how long a new replica warms once it is ready.
    pub warmup_ms: u32,
    /// The share of its capacity that a warming replica has.
    pub warmup_capacity: f64,
    /// The load that each warming replica puts on the fleet, in replicas.
    pub warmup_load: f64,
    /// Prepared replicas to keep beside the fleet, unless the policy's decisions say how many.
    pub warm_pool: u32,
    /// The time from requesting a prepared replica until it serves.
    pub warm_start_ms: u32,
    /// What a prepared replica costs, as a share of a running one.
    pub warm_cost: f64,
    /// The share of work that only one replica can serve.
    pub hot_key: f64,
    /// Whether to admit only the decision's share of arrivals.
    pub shed: bool,
    /// The most work a second that a shared dependency lets through.
    pub max_throughput: f64,
    /// What the utilization of a replica reads when it has no work.
    pub idle_utilization: f64,
    /// What it reads when the replica serves `capacity`.
    pub full_utilization: f64,
    /// The queueing model, which gives slow requests and requests in flight.
    pub queueing: Option<Queueing>,
}

impl Fleet {
    /// A fleet with no delays, that loses no work.
    pub const fn new(capacity: f64, tick_ms: u32) -> Self {
        Self {
            capacity,
            tick_ms,
            start_unix_ms: None,
            initial: None,
            ceiling: 1.0,
            max_wait_ms: None,
            startup_ms: 0,
            shutdown_ms: 0,
            lag_ms: 0,
            averaging_ms: 0,
            rebalance_ms: 0,
            rebalance_cost: 1.0,
            warmup_ms: 0,
            warmup_capacity: 0.5,
            warmup_load: 0.0,
            warm_pool: 0,
            warm_start_ms: 0,
            warm_cost: 1.0,
            hot_key: 0.0,
            shed: false,
            max_throughput: f64::INFINITY,
            idle_utilization: 0.0,
            full_utilization: 1.0,
            queueing: None,
        }
    }

    /// What utilization reads at a [saturation](super::Tick::saturation).
    pub fn utilization(&self, saturation: f64) -> f64 {
        self.idle_utilization + (self.full_utilization - self.idle_utilization) * self.ceiling * saturation
    }

    pub(super) fn tick_s(&self) -> f64 {
        f64::from(self.tick_ms) / 1000.0
    }

    pub(super) fn check(&self, interval_ms: u32) -> Result<(), Error> {
        let share = |value| (0.0..=1.0).contains(&value);
        let queueing = self.queueing.unwrap_or(Queueing::new(1.0, 1));
        let checks = [
            ((1e-100..=1e100).contains(&self.capacity), "capacity: must be a finite number above 0"),
            (interval_ms.checked_rem(self.tick_ms) == Some(0), "tick: must divide the policy's interval"),
            ((1.0..=1000.0).contains(&self.ceiling), "ceiling: must be from 1 to 1000"),
            (share(self.rebalance_cost), "rebalance_cost: must be from 0 to 1"),
            (share(self.warmup_capacity), "warmup_capacity: must be from 0 to 1"),
            ((0.0..=1000.0).contains(&self.warmup_load), "warmup_load: must be from 0 to 1000"),
            (share(self.warm_cost), "warm_cost: must be from 0 to 1"),
            (share(self.hot_key), "hot_key: must be from 0 to 1"),
            (self.max_throughput > 0.0, "max_throughput: must be above 0"),
            ((1e-6..=1000.0).contains(&self.full_utilization), "full_utilization: must be above 0, and at most 1000"),
            ((0.0..self.full_utilization).contains(&self.idle_utilization), "idle_utilization: must be from 0 to full"),
            ((1.0..=1e9).contains(&queueing.slots), "slots: must be from 1 to 1e9"),
            (queueing.threshold_ms > 0, "threshold: must be above 0"),
            ((0.0..=3.0).contains(&queueing.spread), "spread: must be from 0 to 3"),
            ((0.0..=100.0).contains(&queueing.crowding), "crowding: must be from 0 to 100"),
            (self.queueing.is_none() || self.hot_key == 0.0, "hot_key: the queueing model needs an even load"),
        ];
        checks
            .iter()
            .find(|(holds, _)| !holds)
            .map_or(Ok(()), |(_, problem)| Err(Error::new(ErrorKind::Policy, problem)))
    }
}
