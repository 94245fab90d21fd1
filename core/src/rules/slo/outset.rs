//! Whether the first reading can be built on, when requests in flight are the only gauge.
//!
//! All else is measured against it. But an overloaded fleet's rate is what arrives and not what its replicas serve, and
//! its requests in flight are a queue.

use bytemuck::{Pod, Zeroable};

use super::Reading;
use super::constants::INCIDENT_TIME;
use super::reading::highest_mean;
use crate::model::cell::Flag;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Outset {
    /// Whether most requests were slow at the first reading.
    was_overloaded: Flag,
    /// Its [wait](Reading::wait) if so, or if the queue of an earlier outset may still have been draining.
    wait: f64,
}

impl Outset {
    /// `share` of the first reading's requests were slow.
    pub fn note(&mut self, reading: &Reading, share: f64) {
        let may_queue = !reading.has_utilization && (share > 0.5 || (self.wait > 0.0 && share > reading.budget));
        *self = Self { was_overloaded: Flag::new(share > 0.5), wait: if may_queue { reading.wait() } else { 0.0 } };
    }

    /// Whether the rule begins again after an overload, so that a replica's limit is not far off.
    pub fn follows_queue(&self) -> bool {
        self.wait > 0.0
    }

    /// Whether the replicas that were overloaded at first may still be working off their own queues.
    pub fn may_be_draining(&self, reading: &Reading, share: f64) -> bool {
        self.wait > 0.0 && !self.was_overloaded.get() && reading.time.age < INCIDENT_TIME && share > reading.budget
    }

    /// Whether this reading shows that the first was of a queue, and is a better one to start from.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn was_queue(&self, reading: &Reading) -> bool {
        let Some((in_flight, rate)) = reading.in_flight.zip(reading.rate).filter(|_| self.wait > 0.0) else {
            return false;
        };
        let has_drained =
            reading.time.age < INCIDENT_TIME && 2.0 * highest_mean(in_flight) < self.wait * reading.accepted;
        let is_served = !reading.partial && rate > 0.0 && reading.share_of(rate).is_some_and(|share| share < 0.5);
        is_served && (self.was_overloaded.get() || has_drained)
    }
}
