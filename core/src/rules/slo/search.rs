//! How far a trial may go when requests in flight are the only gauge, and nearly all requests are slow.
//!
//! A queue that ends in timeouts reads the same in any fleet that is too small, and so does a dependency that hangs.
//! Only a fleet with a replica for each request is sure to have no queue.

use bytemuck::{Pod, Zeroable};

use super::Reading;
use super::constants::{INCIDENT_TIME, LEEWAY, RETRY_TIME};
use crate::estimate::arithmetic::{DAY, at_most, follow, round_up, within};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Search {
    /// Seconds for which most requests have been slow, and what that was when a search last failed.
    slow_for: f64,
    failed_at: f64,
    /// The [wait](Reading::wait) when that began, and the replicas that the load called for until then.
    first_wait: f64,
    needed: f64,
    /// The replicas with which such a spell last ended. It fades in hours.
    cured_by: f64,
}

impl Search {
    pub fn watch(&mut self, reading: &Reading, share: f64, demand: f64) {
        if reading.has_utilization || reading.accepted <= 0.0 {
            return;
        }
        follow(&mut self.cured_by, 0.0, reading.time.elapsed, INCIDENT_TIME);
        if share <= 0.5 && self.slow_for > 0.0 {
            self.cured_by = reading.serving;
        }
        if share <= 0.5 || self.slow_for <= 0.0 || self.failed_at > self.slow_for {
            (self.slow_for, self.failed_at, self.first_wait) = (0.0, 0.0, reading.wait());
        }
        if share <= 0.5 || self.needed <= 0.0 {
            // Not all of those that serve, since too many may be the cause.
            self.needed = round_up(at_most(reading.serving, LEEWAY * demand));
        }
        self.slow_for += if share > 0.5 { reading.time.elapsed } else { 0.0 };
    }

    /// Where a fleet has served well, a dependency is the likelier cause, so an ordinary trial comes first.
    fn is_due(&self, reading: &Reading, is_unproven: bool) -> bool {
        let least = if is_unproven { 0.0 } else { RETRY_TIME * reading.time.horizon };
        self.slow_for > self.failed_at + within(self.failed_at, least, DAY)
    }

    /// The most replicas to try. No trial stops short of the fleet that has just been the cure.
    pub fn reach(&self, reading: &Reading, is_unproven: bool) -> f64 {
        let most = if self.is_due(reading, is_unproven) { f64::MAX } else { self.cured_by };
        at_most(reading.in_flight.unwrap_or(0.0), most)
    }

    /// The count to keep. Where requests are counted as they end, fewer replicas would read as less demand, without end.
    pub fn floor(&self, reading: &Reading) -> f64 {
        if self.slow_for > 0.0 && !reading.is_idle() { at_most(self.needed, reading.requested) } else { 0.0 }
    }

    /// A trial has failed.
    pub fn fail(&mut self, reading: &Reading, is_unproven: bool) {
        self.failed_at = if self.is_due(reading, is_unproven) { self.slow_for } else { self.failed_at };
        self.cured_by = 0.0;
    }

    /// Whether requests wait for longer than they did at first, as in a queue that has no end.
    pub fn has_lengthened(&self, reading: &Reading) -> bool {
        self.slow_for > 0.0 && reading.wait() > LEEWAY * self.first_wait
    }
}
