//! Doubles a fleet whose requests may be queueing, when requests in flight are the only gauge.
//!
//! A queue that ends in timeouts reads the same in any fleet that is too small, and so does a dependency that hangs.
//! Only a fleet with a replica for each request is sure to have no queue.

use bytemuck::{Pod, Zeroable};

use super::Reading;
use super::constants::{INCIDENT_TIME, LEEWAY, NEARLY_FULL, RETRY_TIME, STEP};
use crate::estimate::arithmetic::{DAY, at_least, at_most, follow, within};
use crate::estimate::constants::SHORTEST_HORIZON;
use crate::model::cell::Flag;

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
    /// Whether this spell has looked like a long queue, in which every request is slow or still waiting.
    has_drowned: Flag,
    /// The most replicas to try, or 0, and the requests in flight, as of the last reading.
    reach: f64,
    in_flight: f64,
}

impl Search {
    /// `share` of the requests are slow. They may last as `long` as in a queue, and none may have been served well yet.
    pub fn watch(&mut self, reading: &Reading, share: f64, is_long: bool, is_unproven: bool) {
        let wait = reading.wait();
        follow(&mut self.cured_by, 0.0, reading.time.elapsed, INCIDENT_TIME);
        if share <= 0.5 && self.slow_for > 0.0 {
            self.cured_by = reading.serving;
        }
        if share <= 0.5 || self.slow_for <= 0.0 || self.failed_at > self.slow_for {
            *self = Self { first_wait: wait, cured_by: self.cured_by, ..Self::zeroed() };
        }
        if share <= 0.5 {
            return;
        }
        let waiting = (wait - self.first_wait) / at_least(self.slow_for, reading.time.elapsed);
        let is_drowning = share + at_least(waiting, 0.0) > NEARLY_FULL && is_long;
        self.has_drowned = Flag::new(self.has_drowned.get() || is_drowning);
        self.slow_for += reading.time.elapsed;

        // No trial stops short of the fleet that has just been the cure.
        let most = if self.due_in(reading, is_unproven) < 0.0 { f64::MAX } else { self.cured_by };
        self.in_flight = reading.in_flight.unwrap_or(0.0);
        let most = at_most(self.in_flight, most);
        let may_help = (self.has_drowned.get() || share * STEP > 1.0) && !reading.at_max;
        // Readings may come so often that a burst, or a queue that new replicas are about to clear, spans several.
        let has_lasted = self.slow_for >= SHORTEST_HORIZON / 2.0;
        self.reach = if may_help && has_lasted && most >= STEP * reading.serving { most } else { 0.0 };
    }

    pub fn pause(&mut self) {
        self.reach = 0.0;
    }

    pub fn is_on(&self) -> bool {
        self.reach > 0.0
    }

    /// The most replicas to try now. A queue that drains fast has enough.
    pub fn reach(&self, reading: &Reading) -> f64 {
        let drained = self.in_flight - reading.in_flight.unwrap_or(0.0);
        let is_draining = drained > reading.accepted * reading.time.elapsed / 2.0;
        if is_draining { 0.0 } else { self.reach }
    }

    /// Where a fleet has served well and some requests still are, a dependency is the likelier cause.
    pub fn due_in(&self, reading: &Reading, is_unproven: bool) -> f64 {
        let is_urgent = is_unproven || (self.has_drowned.get() && self.failed_at <= 0.0);
        let least = if is_urgent { 0.0 } else { RETRY_TIME * reading.time.horizon };
        self.failed_at + within(self.failed_at, least, DAY) - self.slow_for
    }

    /// A trial has failed.
    pub fn fail(&mut self, reading: &Reading, is_unproven: bool) {
        self.failed_at = if self.due_in(reading, is_unproven) < 0.0 { self.slow_for } else { self.failed_at };
        (self.cured_by, self.reach) = (0.0, 0.0);
    }

    /// Whether requests wait for longer than they did at first, as in a queue that has no end.
    pub fn has_lengthened(&self, reading: &Reading) -> bool {
        self.slow_for > 0.0 && reading.wait() > LEEWAY * self.first_wait
    }
}
