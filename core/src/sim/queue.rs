//! Serves work first in, first out, and loses what has waited too long.

use super::replicas::Replicas;
use super::{Fleet, Tick};

#[derive(Default)]
pub(super) struct Queue {
    pub backlog: f64,
    /// The part of the backlog that only one replica can serve.
    hot_backlog: f64,
    /// What one replica, and the shared dependency, can serve in a tick.
    pub each: f64,
    most: f64,
    /// The scratch memory is a ring that holds, for recent ticks, the work admitted since the backlog began.
    pub len: usize,
    newest: usize,
    /// The share of a tick by which `max_wait` exceeds a whole number of them.
    fraction: f64,
    admitted: f64,
    /// For how many ticks there has been a backlog.
    queued_ticks: usize,
}

/// Unlike `f64::min`, this spends nothing on NaN, which cannot come up here.
pub(super) fn least(one: f64, other: f64) -> f64 {
    if one < other { one } else { other }
}

impl Queue {
    pub fn scratch_len(fleet: &Fleet) -> usize {
        let ticks = fleet.max_wait_ms.and_then(|wait_ms| wait_ms.checked_div(fleet.tick_ms));
        ticks.map_or(0, |ticks| (ticks as usize).saturating_add(2))
    }

    pub fn new(fleet: &Fleet) -> Self {
        let part_ms = fleet.max_wait_ms.and_then(|wait_ms| wait_ms.checked_rem(fleet.tick_ms)).unwrap_or(0);
        Self {
            each: fleet.capacity * fleet.tick_s() * fleet.ceiling,
            most: fleet.max_throughput * fleet.tick_s(),
            len: Self::scratch_len(fleet),
            fraction: f64::from(part_ms) / f64::from(fleet.tick_ms),
            ..Self::default()
        }
    }

    pub fn serve<const N: usize>(
        &mut self,
        fleet: &Fleet,
        replicas: &Replicas<N>,
        offered: f64,
        admit: f64,
        ring: &mut [f64],
    ) -> Tick {
        let admitted = offered * admit;
        let gross = replicas.strength * replicas.balanced;
        let overhead = least(replicas.overhead, gross) * self.each;
        let capacity = least(gross * self.each - overhead, self.most);
        let work = self.backlog + admitted;
        let (mut served, mut hot_served) = (least(work, capacity), 0.0);
        if fleet.hot_key > 0.0 {
            let hot_work = least(self.hot_backlog + admitted * fleet.hot_key, work);
            // Where the whole fleet is short, the hot key gets no more than its share.
            let fair = if work > 0.0 { (capacity * hot_work / work).max(capacity - (work - hot_work)) } else { 0.0 };
            hot_served = least(least(hot_work, fair), self.each * least(replicas.strength, 1.0) * replicas.balanced);
            served = least(served, hot_served + (work - hot_work));
            self.hot_backlog = hot_work - hot_served;
        }
        self.backlog = work - served;
        self.hot_backlog = least(self.hot_backlog, self.backlog);
        let expired = if self.backlog > 0.0 {
            if ring.is_empty() { 0.0 } else { self.expire(fleet, admitted, ring) }
        } else {
            (self.admitted, self.queued_ticks) = (0.0, 0);
            0.0
        };
        Tick {
            offered,
            served,
            lost: expired + (offered - admitted),
            shed: offered - admitted,
            backlog: self.backlog,
            capacity,
            requested: replicas.requested,
            ready: replicas.ready,
            paid: replicas.paid,
            slow: 0.0,
            in_flight: 0.0,
            busy: served + overhead,
            full: replicas.strength * self.each,
            hot_served,
        }
    }

    /// A first-in, first-out queue holds at most what arrived within `max_wait`.
    pub fn expire(&mut self, fleet: &Fleet, admitted: f64, ring: &mut [f64]) -> f64 {
        self.admitted += admitted;
        self.queued_ticks = self.queued_ticks.saturating_add(1);
        self.newest = if self.newest + 1 < ring.len() { self.newest + 1 } else { 0 };
        if let Some(slot) = ring.get_mut(self.newest) {
            *slot = self.admitted;
        }
        let ticks_ago = |ticks: usize| {
            let index = self.newest.checked_sub(ticks).unwrap_or_else(|| self.newest + ring.len() - ticks);
            ring.get(index).copied().filter(|_| ticks < self.queued_ticks).unwrap_or(0.0)
        };
        let (later, earlier) = (ticks_ago(ring.len().saturating_sub(2)), ticks_ago(ring.len().saturating_sub(1)));
        let fresh = self.admitted - later + self.fraction * (later - earlier);
        let before = self.backlog;
        let others = least(before - self.hot_backlog, fresh * (1.0 - fleet.hot_key));
        self.hot_backlog = least(self.hot_backlog, fresh * fleet.hot_key);
        self.backlog = least(before, others + self.hot_backlog);
        before - self.backlog
    }
}
