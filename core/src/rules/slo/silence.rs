//! Requests that stop all at once. A histogram counts only those that end, so a service that hangs reads as idle.

use bytemuck::{Pod, Zeroable};

use super::Reading;
use super::constants::{EVIDENCE, HANG_TIME};
use crate::estimate::arithmetic::{DAY, at_least, follow};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Silence {
    /// The requests a second before it, and the seconds that it has lasted.
    usual: f64,
    lasted: f64,
    /// The fleet before it, for requests that come back slow, and the seconds since they did. 0 once that has passed.
    pub fleet: f64,
    ended_for: f64,
}

impl Silence {
    pub fn watch(&mut self, reading: &Reading) {
        let (Some(rate), time) = (reading.rate, &reading.time) else { return };
        if rate <= 0.0 && self.usual * reading.span >= EVIDENCE {
            if self.lasted <= 0.0 {
                self.fleet = at_least(self.fleet, reading.requested);
            }
            (self.lasted, self.ended_for) = (self.lasted + time.elapsed, 0.0);
        } else {
            (self.lasted, self.ended_for) = (0.0, self.ended_for + time.elapsed);
            follow(&mut self.usual, rate, time.elapsed, time.horizon);
        }
        // The requests that wake a fleet from zero are slow in any case.
        if self.lasted > DAY || self.ended_for > time.horizon || reading.requested <= 0.0 {
            self.fleet = 0.0;
        }
    }

    pub fn may_be_hang(&self) -> bool {
        self.lasted > 0.0 && self.lasted < HANG_TIME
    }
}
