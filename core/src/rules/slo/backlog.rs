//! A queue that grows or drains, where `slow` counts a request only as it ends.
//!
//! Each reading corrects the next, so that from the same state a higher one never gives fewer replicas.

use bytemuck::{Pod, Zeroable};

use super::Reading;
use super::constants::{EVIDENCE, MAX_TRIAL, NEARLY_FULL};
use crate::estimate::arithmetic::{at_least, within};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Backlog {
    /// At the last reading: the requests in flight, and by how many a second they grew if they were waiting.
    in_flight: f64,
    growth: f64,
    /// The share of the requests that ended which was beyond those that arrived.
    drained: f64,
}

impl Backlog {
    /// Adds the requests that wait to the slow ones, and says how much of the work is new.
    pub fn correct(&mut self, reading: &mut Reading) {
        let last = core::mem::replace(self, Self { in_flight: reading.in_flight.unwrap_or(0.0), ..Self::zeroed() });
        let (Some(rate), Some(slow)) = (reading.rate, reading.slow) else { return };
        reading.slow = Some(slow + within(last.growth, 0.0, 1e18));
        reading.fresh = at_least(1.0 - last.drained.abs(), 1.0 / MAX_TRIAL);
        if slow * reading.span < EVIDENCE || reading.partial {
            return;
        }
        // Streams pile up too, so nearly all that end must be slow.
        let growth = (self.in_flight - last.in_flight) / reading.time.elapsed;
        if slow + growth > NEARLY_FULL * reading.accepted && growth * NEARLY_FULL < reading.accepted {
            self.growth = at_least(growth, 0.0);
        }
        if rate > 0.0 && rate < NEARLY_FULL * slow {
            self.drained = 1.0 - rate / slow;
        }
    }
}
