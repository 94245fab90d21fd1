//! How far a trial may go when requests in flight are the only gauge, and nearly all requests are slow.
//!
//! A queue that ends in timeouts reads the same in any fleet that is too small, and so does a dependency that hangs.
//! Only a fleet with a replica for each request is sure to have no queue.

use bytemuck::{Pod, Zeroable};

use super::Reading;
use super::constants::{INCIDENT_TIME, LEEWAY, RETRY_TIME};
use crate::estimate::arithmetic::{DAY, at_most, follow, within};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Search {
    /// Seconds for which most requests have been slow, and what that was when a search last failed.
    pub slow_for: f64,
    failed_at: f64,
    /// The [wait](Reading::wait) when that began.
    first_wait: f64,
    /// The replicas with which such a spell last ended. It fades in hours.
    cured_by: f64,
}

impl Search {
    pub fn watch(&mut self, reading: &Reading, share: f64) {
        follow(&mut self.cured_by, 0.0, reading.time.elapsed, INCIDENT_TIME);
        if share <= 0.5 && self.slow_for > 0.0 {
            self.cured_by = reading.serving;
        }
        if share <= 0.5 || self.slow_for <= 0.0 || self.failed_at > self.slow_for {
            (self.slow_for, self.failed_at, self.first_wait) = (0.0, 0.0, reading.wait());
        }
        self.slow_for += if share > 0.5 { reading.time.elapsed } else { 0.0 };
    }

    /// Where a fleet has served well, a dependency is the likelier cause, so an ordinary trial comes first.
    pub fn due_in(&self, reading: &Reading, is_unproven: bool) -> f64 {
        let least = if is_unproven { 0.0 } else { RETRY_TIME * reading.time.horizon };
        self.failed_at + within(self.failed_at, least, DAY) - self.slow_for
    }

    /// The most replicas to try. No trial stops short of the fleet that has just been the cure.
    pub fn reach(&self, reading: &Reading, is_unproven: bool) -> f64 {
        let most = if self.due_in(reading, is_unproven) < 0.0 { f64::MAX } else { self.cured_by };
        at_most(reading.in_flight.unwrap_or(0.0), most)
    }

    /// A trial has failed.
    pub fn fail(&mut self, reading: &Reading, is_unproven: bool) {
        self.failed_at = if self.due_in(reading, is_unproven) < 0.0 { self.slow_for } else { self.failed_at };
        self.cured_by = 0.0;
    }

    /// Whether requests wait for longer than they did at first, as in a queue that has no end.
    pub fn has_lengthened(&self, reading: &Reading) -> bool {
        self.slow_for > 0.0 && reading.wait() > LEEWAY * self.first_wait
    }
}
