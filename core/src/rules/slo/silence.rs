//! Requests that stop all at once. A histogram counts only those that end, so a service that hangs reads as idle.

use bytemuck::{Pod, Zeroable};

use super::Reading;
use super::constants::{EVIDENCE, HANG_TIME};
use crate::estimate::arithmetic::follow;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Silence {
    /// The requests a second before it, and the seconds that it has lasted.
    usual: f64,
    lasted: f64,
}

impl Silence {
    pub fn watch(&mut self, reading: &Reading) {
        let (Some(rate), time) = (reading.rate, &reading.time) else { return };
        if rate <= 0.0 && self.usual * reading.span >= EVIDENCE {
            self.lasted += time.elapsed;
        } else {
            self.lasted = 0.0;
            follow(&mut self.usual, rate, time.elapsed, time.horizon);
        }
    }

    pub fn may_be_hang(&self) -> bool {
        self.lasted > 0.0 && self.lasted < HANG_TIME
    }
}
