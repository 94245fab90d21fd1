//! Merges the slots at each tick.

use core::sync::atomic::Ordering::Relaxed;

use bytemuck::Zeroable;

use super::Slot;
use super::histogram::{self, BUCKETS};
use super::slot::STEP_US;

const US_PER_SECOND: f64 = 1e6;

/// The requests between two ticks, over all slots.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Traffic {
    /// The time since the tick before, in seconds. Never zero.
    pub seconds: f64,
    /// Requests that started or were rejected: shed work is still demand.
    pub arrived: u32,
    /// Requests that were answered.
    pub served: u32,
    /// Requests that ended without an answer. No request is in two of `served`, `failed` and `rejected`.
    pub failed: u32,
    /// Requests that were turned away.
    pub rejected: u32,
    /// Requests in flight at this tick.
    pub in_flight: u32,
    /// Requests in flight, averaged over time. One that has not ended counts for as long as it has run.
    pub concurrency: f64,
    /// The mean duration of the served requests in seconds, if there were any.
    pub mean_duration: Option<f64>,
}

impl Traffic {
    /// Arrivals per second, rejected ones included.
    pub fn arrival_rate(&self) -> f64 {
        f64::from(self.arrived) / self.seconds
    }

    /// The share of the arrivals that was let in.
    pub fn admitted(&self) -> f64 {
        1.0 - f64::from(self.rejected) / f64::from(self.arrived.max(1))
    }

    /// Requests served per second.
    pub fn served_rate(&self) -> f64 {
        f64::from(self.served) / self.seconds
    }

    /// Requests failed per second.
    pub fn failed_rate(&self) -> f64 {
        f64::from(self.failed) / self.seconds
    }

    /// Requests rejected per second.
    pub fn rejected_rate(&self) -> f64 {
        f64::from(self.rejected) / self.seconds
    }
}

/// Remembers the slots' totals from one tick to the next. It only reads the slots, and never waits for their owners.
#[derive(Clone, Debug, Zeroable)]
#[repr(C)]
pub struct Collector {
    ticked_us: u64,
    busy: Busy,
    has_ticked: bool,
    failed: u32,
    started: u32,
    rejected: u32,
    duration_us: u32,
    durations: [u32; BUCKETS],
    latest_durations: [u32; BUCKETS],
}

/// The last time that every slot's time in flight could be read.
#[derive(Clone, Copy, Debug, Zeroable)]
#[repr(C)]
struct Busy {
    read_us: u64,
    steps: u32,
    in_flight: u32,
}

impl Collector {
    /// A collector that has not ticked: all zeros.
    pub const fn new() -> Self {
        bytemuck::zeroed()
    }

    /// The traffic since the tick before. Pass the same slots each time; new ones may be added.
    ///
    /// The first call only starts the clock and gives `None`. So does a call when no time has passed, whose requests
    /// are left for the next.
    pub fn collect(&mut self, slots: &[Slot], now_us: u64) -> Option<Traffic> {
        let in_flight = slots.iter().fold(0, |sum: u32, slot| sum.saturating_add(slot.in_flight()));
        let concurrency = self.concurrency(slots, now_us, in_flight);
        let first = !core::mem::replace(&mut self.has_ticked, true);
        let elapsed_us = now_us.saturating_sub(core::mem::replace(&mut self.ticked_us, now_us));
        if elapsed_us == 0 && !first {
            return None;
        }

        let started = advance(&mut self.started, slots.iter().map(Slot::started));
        let rejected = advance(&mut self.rejected, slots.iter().map(|slot| slot.rejected.load(Relaxed)));
        let failed = advance(&mut self.failed, slots.iter().map(|slot| slot.failed.load(Relaxed)));
        let duration_us = advance(&mut self.duration_us, slots.iter().map(|slot| slot.duration_us.load(Relaxed)));
        let mut served = 0u32;
        for (bucket, (total, latest)) in self.durations.iter_mut().zip(&mut self.latest_durations).enumerate() {
            let counts = slots.iter().filter_map(|slot| slot.durations.get(bucket));
            let count = advance(total, counts.map(|count| count.load(Relaxed)));
            *latest = if first { 0 } else { count };
            served = served.saturating_add(count);
        }
        (!first).then(|| Traffic {
            seconds: elapsed_us as f64 / US_PER_SECOND,
            arrived: started.saturating_add(rejected),
            served,
            failed,
            rejected,
            in_flight,
            concurrency: concurrency.unwrap_or(f64::from(in_flight)),
            mean_duration: (served > 0)
                .then(|| self.whole_duration_us(duration_us) / f64::from(served) / US_PER_SECOND),
        })
    }

    /// The duration in seconds that `share` of the latest tick's served requests kept within: 0.99 gives the 99th
    /// percentile. `None` if none was served, or if `share` is not from 0 to 1.
    pub fn latency(&self, share: f64) -> Option<f64> {
        let duration_us =
            histogram::quantile(&self.latest_durations, share).filter(|_| (0.0..=1.0).contains(&share))?;
        Some(duration_us / US_PER_SECOND)
    }

    /// The share of the latest tick's served requests that took longer than `seconds`, or 0 if none was served. `None`
    /// if `seconds` is negative or NaN.
    ///
    /// The `slo` rule's `slow` is this share of [`Traffic::served_rate`], plus the failed and the rejected rates.
    pub fn slower_than(&self, seconds: f64) -> Option<f64> {
        let served: u64 = self.latest_durations.iter().map(|&count| u64::from(count)).sum();
        (seconds >= 0.0)
            .then(|| histogram::above(&self.latest_durations, seconds * US_PER_SECOND) / served.max(1) as f64)
    }

    /// The requests that had come by the latest tick, those before the first included. It wraps.
    pub(crate) const fn arrived(&self) -> u32 {
        self.started.wrapping_add(self.rejected)
    }

    /// The same of those that had been served.
    pub(crate) fn served(&self) -> u32 {
        self.durations.iter().copied().fold(0, u32::wrapping_add)
    }

    fn concurrency(&mut self, slots: &[Slot], now_us: u64, in_flight: u32) -> Option<f64> {
        let steps = slots.iter().try_fold(0u32, |sum, slot| Some(sum.wrapping_add(slot.busy_steps(now_us)?)))?;
        let before = core::mem::replace(&mut self.busy, Busy { read_us: now_us, steps, in_flight });
        let elapsed = (now_us / STEP_US).checked_sub(before.read_us / STEP_US).filter(|&elapsed| elapsed > 0)?;
        let estimate = u64::from(in_flight.midpoint(before.in_flight)).saturating_mul(elapsed);
        Some(nearest_with_low_bits(steps.wrapping_sub(before.steps), estimate) as f64 / elapsed as f64)
    }

    /// The histogram says how often the sum of durations wrapped, and bounds a sum that was read in mid-update.
    fn whole_duration_us(&self, wrapped_us: u32) -> f64 {
        let (least, most) = histogram::sum_bounds(&self.latest_durations);
        nearest_with_low_bits(wrapped_us, least.midpoint(most)).max(least).min(most) as f64
    }
}

impl Default for Collector {
    fn default() -> Self {
        Self::new()
    }
}

/// Moves `total` on to the sum of `counters`, and returns by how much.
fn advance(total: &mut u32, counters: impl Iterator<Item = u32>) -> u32 {
    let sum = counters.fold(0, u32::wrapping_add);
    sum.wrapping_sub(core::mem::replace(total, sum))
}

fn nearest_with_low_bits(low_bits: u32, estimate: u64) -> u64 {
    estimate.saturating_add_signed(low_bits.wrapping_sub(estimate as u32).cast_signed().into())
}
