//! Opens the state that 0.2.0 stored.
//!
//! The patterns of demand, the week's slow share and the limit of utilization still apply. The cost of a request, the
//! plans' records and every verdict on slowness are where that rule could be stuck, and are learned again.

use super::Learned;
use super::constants::STEP;
use crate::estimate::arithmetic::{DAY, scrub};
use crate::record::Fields;

/// Returns whether `stored` is such a state, which no later one is as long as.
pub(super) fn from_0_2_0(stored: Fields, state: &mut [u64], has_utilization: bool) -> bool {
    const CELLS: usize = 816;
    const { assert!(size_of::<Learned>() != 8 * CELLS) };
    if stored.0.len() != 8 * CELLS {
        return false;
    }
    state.fill(0);
    stored.fill(state.get_mut(..core::mem::offset_of!(Learned, damping) / 8).unwrap_or_default());
    let Ok([learned]) = bytemuck::try_cast_slice_mut::<u64, Learned>(state) else { return false };
    let cell = |index: usize| Fields(stored.0.get(8 * index..).unwrap_or_default()).f64();
    let [proven, full, was_reached, rate, slow, unit, mean_rate] = [430, 432, 434, 794, 795, 810, 811].map(cell);
    (learned.budget.rate, learned.budget.slow, learned.mean) = (rate, slow, unit * mean_rate);
    learned.slowness.margin = STEP - 1.0;
    if has_utilization {
        let limit = &mut learned.capacity.limit;
        (limit.highest, limit.full, limit.known_for) = (proven, full, if was_reached > 0.0 { DAY } else { 0.0 });
    }
    scrub(learned);
    true
}
