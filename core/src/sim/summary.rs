//! What happened in one tick, and in all of them.

/// One tick. Work is an amount, not a rate.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tick {
    /// Work that arrived.
    pub offered: f64,
    /// Work that was done.
    pub served: f64,
    /// Work that waited too long or was shed.
    pub lost: f64,
    /// The part of `lost` that was not admitted.
    pub shed: f64,
    /// Work still waiting at the end.
    pub backlog: f64,
    /// The most work that could have been done.
    pub capacity: f64,
    /// Replicas requested.
    pub requested: u32,
    /// Replicas serving.
    pub ready: u32,
    /// Replicas paid for: requested ones, stopping ones and the warm pool at its price.
    pub paid: f64,
    /// Work that was lost, or served later than the threshold. It is 0 without [`Queueing`](super::Queueing).
    pub slow: f64,
    /// The mean of the work that was waiting or being served. It is 0 without [`Queueing`](super::Queueing).
    pub in_flight: f64,
    /// The work that kept the replicas busy, and what would have kept them as busy as they can be.
    pub(super) busy: f64,
    pub(super) full: f64,
    pub(super) hot_served: f64,
}

impl Tick {
    /// How busy the ready replicas were, as a share of the most that they can be.
    pub fn saturation(&self) -> Option<f64> {
        (self.ready > 0).then(|| if self.full > 0.0 { (self.busy / self.full).min(1.0) } else { 1.0 })
    }
}

/// Totals. From the start of a simulation, `offered` is `served + lost + final_backlog`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// Work that arrived.
    pub offered: f64,
    /// Work that was done.
    pub served: f64,
    /// Work that waited too long or was shed.
    pub lost: f64,
    /// The part of `lost` that was not admitted.
    pub shed: f64,
    /// Work still waiting.
    pub final_backlog: f64,
    /// The most work that was waiting at the end of a tick.
    pub peak_backlog: f64,
    /// The most replicas that were requested during a tick.
    pub peak_replicas: u32,
    /// The cost.
    pub replica_seconds: f64,
    /// Decisions that changed the count.
    pub changes: u64,
    /// The time spent at the policy's maximum.
    pub seconds_at_max: f64,
    /// Work that was lost, or served later than the threshold. It is 0 without [`Queueing`](super::Queueing).
    pub slow: f64,
    /// Decisions that took the count up from zero.
    pub wakes: u64,
    /// The time for which no replica was requested.
    pub seconds_at_zero: f64,
}

impl Summary {
    pub(super) fn add_decision(&mut self, requested: u32, desired: u32) {
        if desired != requested {
            self.changes = self.changes.saturating_add(1);
            self.wakes = self.wakes.saturating_add(u64::from(requested == 0));
        }
    }

    pub(super) fn add(&mut self, tick: &Tick, tick_s: f64, max: u32) {
        self.offered += tick.offered;
        self.served += tick.served;
        self.lost += tick.lost;
        self.shed += tick.shed;
        self.final_backlog = tick.backlog;
        if tick.backlog > self.peak_backlog {
            self.peak_backlog = tick.backlog;
        }
        self.peak_replicas = self.peak_replicas.max(tick.requested);
        self.replica_seconds += tick.paid * tick_s;
        if tick.requested >= max {
            self.seconds_at_max += tick_s;
        }
        if tick.requested == 0 {
            self.seconds_at_zero += tick_s;
        }
    }
}
