//! Turns a wanted capacity into a count that moves only when being wrong has cost more than a change does.

use bytemuck::{Pod, Zeroable};

use super::Timing;
use super::arithmetic::{at_least, at_most, follow, round_up};
use super::constants::{
    CHANGE_PRICE, FLAPPING_BAND, IDLE_TIMEOUT, LEAST_TOLERANCE, REGRET_MEMORY, SHORTAGE_WEIGHT, TOLERANCE_ERRORS,
    TOLERANCE_HEADROOM,
};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Damping {
    /// What holding the count has cost, in replica-seconds: above zero for too few replicas, below for too many.
    regret: f64,
    /// How many replicas off the fleet can be before it matters much.
    tolerance: f64,
    /// Seconds until the last replica may go.
    idle_in: f64,
}

/// What one step calls for, in replicas.
pub(crate) struct Need {
    /// The count moves to the whole number nearest to this.
    pub wanted: f64,
    /// It stays at or above this while there has been work.
    pub sustained: f64,
    /// If it grows, it grows to at least this.
    pub present: f64,
    /// Whether there is work, or the fleet may not sleep.
    pub busy: bool,
    /// Whether the count has already shrunk and grown again lately.
    pub could_flap: bool,
}

impl Damping {
    /// The count to ask for, where `requested` is the present one.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn count(&mut self, time: &Timing, requested: f64, need: &Need) -> f64 {
        self.idle_in = if need.busy { IDLE_TIMEOUT * time.horizon } else { at_least(self.idle_in - time.elapsed, 0.0) };
        let least = if self.idle_in > 0.0 { at_least(round_up(need.sustained), 1.0) } else { 0.0 };
        let wanted = at_least(need.wanted, least);
        let gap = wanted - requested;
        if gap.abs() <= 0.5 {
            follow(&mut self.regret, 0.0, time.elapsed, REGRET_MEMORY * time.horizon);
            return requested;
        }
        // Both costs are quadratic near zero. Far from it a surplus costs only itself, and a shortage ever more.
        let relative = gap.abs() / (at_least(self.tolerance, 0.0) + LEAST_TOLERANCE);
        let (so_far, per_second) = if gap > 0.0 {
            (at_least(self.regret, 0.0), SHORTAGE_WEIGHT * gap * relative * (1.0 + relative))
        } else {
            (at_most(self.regret, 0.0), gap / (1.0 + 1.0 / relative))
        };
        self.regret = so_far + per_second * time.elapsed;
        let by_next_step = so_far + per_second * at_least(time.elapsed, time.interval);
        let size = libm::sqrt(requested);
        let price = CHANGE_PRICE * size;
        let would_flap = need.could_flap && gap < 0.0 && -gap < FLAPPING_BAND * size;
        if would_flap || (requested > 0.0 && by_next_step.abs() <= price) {
            return requested;
        }
        // Until the count has moved, as behind a window or a slow actuator, the next step asks again.
        self.regret = if gap > 0.0 { price } else { -price };
        // Rounding down would leave a shortage too small to be worth another change for a long time.
        at_least(libm::floor(wanted + 0.5), if gap > 0.0 { round_up(need.present) } else { 0.0 })
    }

    /// Call it before [`count`](Self::count) when the requested count is not that of the last step.
    pub fn note_change(&mut self) {
        self.regret = 0.0;
    }

    /// Sets the next step's tolerance.
    pub fn tolerate(&mut self, typical_error: f64, headroom: f64) {
        self.tolerance = TOLERANCE_ERRORS * typical_error + TOLERANCE_HEADROOM * headroom;
    }
}
