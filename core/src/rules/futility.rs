//! Notices when more replicas have not raised throughput, as when they all wait on one database.

use bytemuck::{Pod, Zeroable};

use super::flow::Flow;
use crate::model::Context;
use crate::model::cell::{Count, Time};
use crate::number::finite;
use crate::signal::fleet;

/// The fleet must have grown by this factor, and by two replicas, before it is judged.
const GROWTH: f64 = 1.5;
/// Growth has helped if throughput rose by this share of what the new replicas should serve.
const HELPED: f64 = 0.1;
/// Judgements in a row that make growth futile.
const CONFIRMATIONS: u32 = 3;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Throughput {
    /// The previous readings and their time.
    at: Time,
    backlog: f64,
    rate: f64,
    /// The last fleet that did raise throughput while the backlog grew, and what it served.
    useful_fleet: Count,
    useful_served: f64,
    strikes: Count,
}

impl Throughput {
    pub fn is_futile(&self) -> bool {
        self.strikes.get() >= CONFIRMATIONS
    }

    /// The work let in a second at the previous reading.
    pub fn earlier_rate(&self) -> Option<f64> {
        (!self.at.is_never()).then_some(self.rate)
    }

    pub fn observe(&mut self, context: &Context, capacity: f64, flow: &Flow) {
        let Some(backlog) = flow.backlog else { return };
        let (before, at) = (*self, backlog.at);
        let before_at = before.at.get();
        if at <= before_at && before_at <= context.moment.now {
            return;
        }
        let rate = flow.arrivals.map(|rate| rate.value * context.observation.admitted);
        (self.at, self.backlog, self.rate) = (Time::new(at), backlog.value, rate.unwrap_or(0.0));
        let growth = finite((self.backlog - before.backlog) * 1000.0 / (at - before_at) as f64);
        // Arrivals between two readings are not known, so what was served lies in a range.
        let served = match (flow.served, rate) {
            (Some(served), _) => Some((served.value, served.value)),
            (None, Some(rate)) => Some((rate.min(before.rate) - growth, rate.max(before.rate) - growth)),
            (None, None) => None,
        };
        let watched = !before.at.is_never() && !context.moment.unwatched;
        // Only a fleet that cannot keep up shows what it can serve.
        let Some((least, most)) = served.filter(|_| watched && growth > 0.0) else {
            (self.useful_fleet, self.useful_served, self.strikes) = (Count::new(0), 0.0, Count::new(0));
            return;
        };
        let ready = fleet::ready_throughout(context.ready_counts, before_at, backlog.at);
        let ready = ready.unwrap_or(context.observation.ready);
        let (size, useful) = (f64::from(ready), f64::from(self.useful_fleet.get()));
        let added = size - useful;
        if useful <= 0.0 || added <= 0.0 || most - self.useful_served > HELPED * added * capacity {
            (self.useful_fleet, self.strikes) = (Count::new(ready), Count::new(0));
            self.useful_served = finite(least.min(size * capacity)).max(0.0);
        } else if added >= 2.0 && size >= GROWTH * useful {
            self.strikes = Count::new(self.strikes.get().saturating_add(1).min(CONFIRMATIONS));
        }
    }
}
