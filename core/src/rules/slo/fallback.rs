//! The count to keep while most requests are slow in any fleet, when requests in flight are the only gauge.
//!
//! Where requests are counted as they end, fewer replicas would read as less demand, without end. But too many may be
//! the cause, so the count is one that served well, and it follows the load.

use bytemuck::{Pod, Zeroable};

use super::Reading;
use super::constants::STEP;
use crate::estimate::arithmetic::{TINY, at_least, at_most, round_up};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Fallback {
    /// The replicas that the load called for when it was last served well, and its rate.
    needed: f64,
    rate: f64,
    /// What that load read as once it was slow: the lowest rate, and the most requests in flight.
    slow_rate: f64,
    in_flight: f64,
}

impl Fallback {
    /// The load calls for `needed` replicas, and most requests have been slow for `slow_for` seconds.
    pub fn watch(&mut self, reading: &Reading, is_well: bool, needed: f64, slow_for: f64) {
        let (rate, in_flight) = (reading.accepted, reading.in_flight.unwrap_or(0.0));
        if is_well || self.needed <= 0.0 {
            *self = Self { needed, rate, slow_rate: rate, in_flight };
        } else if slow_for <= 2.0 * reading.time.horizon {
            (self.slow_rate, self.in_flight) = (at_most(self.slow_rate, rate), at_least(self.in_flight, in_flight));
        }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn floor(&self, reading: &Reading) -> f64 {
        let [risen, fallen] = [self.rate, self.slow_rate].map(|rate| reading.accepted / at_least(rate, TINY));
        // Fewer requests end if they hang for longer, too.
        let fallen = at_least(fallen, reading.in_flight.unwrap_or(0.0) / at_least(self.in_flight, TINY));
        round_up(self.needed * at_most(STEP * fallen, at_least(risen, 1.0)))
    }
}
