//! Admission: the latest decision's share and concurrency limit, applied to single requests.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use super::Slot;

/// One whole request, in the fixed point of the shed share.
const WHOLE: u32 = 1 << 31;

/// What all workers read to admit or refuse a request: 64 bytes, aligned to 64. A new gate admits everything.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub struct Gate {
    shed_share: AtomicU32,
    /// The limit with its bits inverted, so that zero means none.
    inverted_limit: AtomicU32,
    /// While every slot is within this equal part of the limit, none needs to add up the others. The first to pass it
    /// sets it to zero until the next decision. Inverted like the limit.
    inverted_allowance: AtomicU32,
    reserved: [AtomicU32; 13],
}

impl Gate {
    /// An open gate: all zeros.
    pub const fn new() -> Self {
        Self {
            shed_share: AtomicU32::new(0),
            inverted_limit: AtomicU32::new(0),
            inverted_allowance: AtomicU32::new(0),
            reserved: [const { AtomicU32::new(0) }; 13],
        }
    }

    /// From now on admits `share` (0 to 1; NaN counts as 1) of the requests, and none while `concurrency_limit` are in
    /// flight over all `slots`.
    pub fn publish(&self, slots: &[Slot], share: f64, concurrency_limit: Option<u32>) {
        let shed_share = ((1.0 - share) * f64::from(WHOLE) + 0.5) as u32;
        self.shed_share.store(shed_share.min(WHOLE), Relaxed);
        self.inverted_limit.store(!concurrency_limit.unwrap_or(u32::MAX), Relaxed);
        let allowance = concurrency_limit.map_or(u32::MAX, |limit| limit.checked_div(slots.len() as u32).unwrap_or(0));
        let crowded = || slots.iter().any(|slot| slot.in_flight() > allowance);
        self.inverted_allowance.store(!if crowded() { 0 } else { allowance }, Relaxed);
        // That store may have undone the one of a slot that has only just passed its allowance.
        if crowded() {
            self.inverted_allowance.store(!0, Relaxed);
        }
    }

    /// Whether the owner of `slot`, one of `slots`, should serve a request. This counts its start or its rejection.
    ///
    /// Refusals are spread evenly, not drawn at random: at a share of 0.75 a slot refuses every fourth request.
    #[inline]
    #[must_use]
    pub fn try_start(&self, slot: &Slot, slots: &[Slot], now_us: u64) -> bool {
        let due = slot.shed_due.load(Relaxed).wrapping_add(self.shed_share.load(Relaxed));
        if due >= WHOLE {
            slot.shed_due.store(due - WHOLE, Relaxed);
            slot.reject();
            return false;
        }
        slot.shed_due.store(due, Relaxed);
        if slot.own_in_flight() >= !self.inverted_allowance.load(Relaxed) {
            return self.try_past_allowance(slot, slots, now_us);
        }
        slot.start(now_us);
        true
    }

    #[cold]
    fn try_past_allowance(&self, slot: &Slot, slots: &[Slot], now_us: u64) -> bool {
        // Storing every time would take the cache line from the other workers.
        if self.inverted_allowance.load(Relaxed) != !0 {
            self.inverted_allowance.store(!0, Relaxed);
        }
        let in_flight: u64 = slots.iter().map(|slot| u64::from(slot.in_flight())).sum();
        let admitted = in_flight < u64::from(!self.inverted_limit.load(Relaxed));
        if admitted {
            slot.start(now_us);
        } else {
            slot.reject();
        }
        admitted
    }
}
