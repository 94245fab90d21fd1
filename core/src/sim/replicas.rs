//! The life of replicas: prepared, starting, warming, ready and stopping.

use super::Fleet;
use super::cohorts::Cohorts;
use crate::Decision;

/// `N` is how many cohorts may be in each kind of wait.
#[derive(Default)]
pub(super) struct Replicas<const N: usize> {
    pub requested: u32,
    /// Warming ones included.
    pub ready: u32,
    /// Ready replicas that the next tick loses.
    pub failing: u32,
    /// Replicas' worth of capacity, before rebalancing.
    pub strength: f64,
    /// The share of that capacity which rebalancing leaves.
    pub balanced: f64,
    /// The load that warming replicas add, in replicas.
    pub overhead: f64,
    /// Replicas being paid for.
    pub paid: f64,
    /// Whether every wait is over, so that nothing changes until the next request.
    settled: bool,
    rebalancing_until_ms: i64,
    prepared: u32,
    pool_size: u32,
    preparing: Cohorts<N>,
    pub starting: Cohorts<N>,
    resuming: Cohorts<N>,
    warming: Cohorts<N>,
    stopping: Cohorts<N>,
}

fn after(now_ms: i64, wait_ms: u32) -> i64 {
    now_ms.saturating_add(wait_ms.into())
}

impl<const N: usize> Replicas<N> {
    pub fn begin(&mut self, fleet: &Fleet, count: u32) {
        (self.requested, self.ready) = (count, count);
        (self.prepared, self.pool_size) = (fleet.warm_pool, fleet.warm_pool);
    }

    /// Brings the fleet to the tick that begins at `now_ms`.
    pub fn advance(&mut self, fleet: &Fleet, now_ms: i64) {
        if !self.settled || self.failing > 0 {
            self.change(fleet, now_ms);
        }
    }

    fn change(&mut self, fleet: &Fleet, now_ms: i64) {
        let failed = core::mem::take(&mut self.failing).min(self.ready);
        if failed > 0 {
            self.remove_ready(fleet, failed, now_ms);
            self.launch(fleet, failed, now_ms);
        }
        let joined = self.starting.release(now_ms) + self.resuming.release(now_ms);
        if joined > 0 {
            self.ready += joined;
            self.warming.add(joined, after(now_ms, fleet.warmup_ms));
            self.rebalancing_until_ms = after(now_ms, fleet.rebalance_ms);
        }
        self.prepared += self.preparing.release(now_ms);
        self.warming.release(now_ms);
        self.stopping.release(now_ms);

        let (warming, rebalancing) = (f64::from(self.warming.count), now_ms < self.rebalancing_until_ms);
        self.strength = f64::from(self.ready) - warming * (1.0 - fleet.warmup_capacity);
        self.balanced = if rebalancing { 1.0 - fleet.rebalance_cost } else { 1.0 };
        self.overhead = warming * fleet.warmup_load;
        let pool = f64::from(self.prepared + self.preparing.count);
        self.paid = f64::from(self.requested) + f64::from(self.stopping.count) + pool * fleet.warm_cost;
        let waiting = self.preparing.count | self.warming.count | self.stopping.count;
        self.settled = self.ready == self.requested && waiting == 0 && !rebalancing;
    }

    pub fn request(&mut self, fleet: &Fleet, decision: &Decision, now_ms: i64) {
        let pool_size = decision.warm_pool.unwrap_or(fleet.warm_pool);
        if (decision.desired, pool_size) != (self.requested, self.pool_size) {
            self.pool_size = pool_size;
            self.resize(fleet, decision.desired, now_ms);
        }
    }

    /// Removal is immediate, and takes the replicas that are furthest from serving first.
    pub fn resize(&mut self, fleet: &Fleet, desired: u32, now_ms: i64) {
        let removed = self.resuming.cancel(self.starting.cancel(self.requested.saturating_sub(desired)));
        if removed > 0 {
            self.remove_ready(fleet, removed, now_ms);
            self.stopping.add(removed, after(now_ms, fleet.shutdown_ms));
        }
        self.launch(fleet, desired.saturating_sub(self.requested), now_ms);
        (self.requested, self.settled) = (desired, false);
    }

    fn remove_ready(&mut self, fleet: &Fleet, count: u32, now_ms: i64) {
        self.ready -= count;
        self.warming.cancel(count);
        self.rebalancing_until_ms = after(now_ms, fleet.rebalance_ms);
    }

    /// Starts `count` replicas, from the pool while it lasts, and brings the pool back to its size.
    fn launch(&mut self, fleet: &Fleet, count: u32, now_ms: i64) {
        let from_pool = count.min(self.prepared);
        self.prepared -= from_pool;
        self.resuming.add(from_pool, after(now_ms, fleet.warm_start_ms));
        self.starting.add(count - from_pool, after(now_ms, fleet.startup_ms));
        let pool = self.prepared + self.preparing.count;
        self.prepared -= self.preparing.cancel(pool.saturating_sub(self.pool_size));
        self.preparing.add(self.pool_size.saturating_sub(pool), after(now_ms, fleet.startup_ms));
    }
}
