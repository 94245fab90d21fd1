//! Requests that pile up with no timeout. Where `slow` counts a request as it ends, it shows only the few that do.

use bytemuck::{Pod, Zeroable};

use super::Reading;
use super::constants::{EVIDENCE, NEARLY_FULL};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Backlog {
    /// The requests in flight at the last reading, and by how many a second they grew if they were waiting.
    in_flight: f64,
    growth: f64,
}

impl Backlog {
    /// Adds the requests that wait to the slow ones. Streams pile up too, so nearly all that end must be slow.
    pub fn count(&mut self, reading: &mut Reading) {
        let (Some(slow), Some(in_flight)) = (reading.slow, reading.in_flight) else { return self.growth = 0.0 };
        let growth = (in_flight - core::mem::replace(&mut self.in_flight, in_flight)) / reading.time.elapsed;
        let is_all = slow + growth > NEARLY_FULL * reading.accepted && growth * NEARLY_FULL < reading.accepted;
        let is_waiting = is_all && growth > 0.0 && slow * reading.span >= EVIDENCE;
        reading.slow = Some(slow + core::mem::replace(&mut self.growth, if is_waiting { growth } else { 0.0 }).abs());
    }
}
