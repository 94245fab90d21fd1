//! One worker's counters. All of them wrap, and only their differences mean anything.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Outcome;
use super::histogram::{BUCKETS, bucket};

/// Concurrency is summed in steps this coarse so that a tick's worth fits in 32 bits.
pub(super) const STEP_US: u64 = 256;
const READ_ATTEMPTS: usize = 64;

/// The counters of one thread or worker process: 1 KiB, aligned to 64 bytes. Only its owner may write to it.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Slot {
    starts: Events,
    ends: Events,
    pub(super) rejected: AtomicU32,
    /// The fraction of a request that is due to be shed.
    pub(super) shed_due: AtomicU32,
    pub(super) duration_us: AtomicU32,
    pub(super) failed: AtomicU32,
    reserved: [AtomicU32; 6],
    pub(super) durations: [AtomicU32; BUCKETS],
}

impl Slot {
    /// A slot that has counted nothing: all zeros.
    pub const fn new() -> Self {
        Self {
            starts: Events::new(),
            ends: Events::new(),
            rejected: AtomicU32::new(0),
            shed_due: AtomicU32::new(0),
            duration_us: AtomicU32::new(0),
            failed: AtomicU32::new(0),
            reserved: [const { AtomicU32::new(0) }; 6],
            durations: [const { AtomicU32::new(0) }; BUCKETS],
        }
    }

    /// Counts the start of a request that must not be shed. The gate counts the ones it admits.
    #[inline]
    pub fn start(&self, now_us: u64) {
        self.starts.record(self.starts.count.load(Relaxed), 1, now_us);
    }

    /// Counts the end of a request that began on this slot. An end with nothing in flight is ignored.
    ///
    /// Only a served request's duration counts, since quick failures would make a broken fleet look fast.
    #[inline]
    pub fn finish(&self, started_us: u64, now_us: u64, outcome: Outcome) {
        let ended = self.ends.count.load(Relaxed);
        if ended == self.starts.count.load(Relaxed) {
            return;
        }
        self.ends.record(ended, 1, now_us);
        if outcome == Outcome::Failed {
            return add(&self.failed, 1);
        }
        let duration_us = u32::try_from(now_us.saturating_sub(started_us)).unwrap_or(u32::MAX);
        add(&self.duration_us, duration_us);
        if let Some(count) = self.durations.get(bucket(duration_us)) {
            add(count, 1);
        }
    }

    /// Counts a request that the host turned away for a reason of its own. The gate counts the ones it refuses.
    #[inline]
    pub fn reject(&self) {
        add(&self.rejected, 1);
    }

    /// Takes over from an owner that has died, wherever it stopped, and returns how many requests it left in flight.
    /// Those end now without counting as served. All that the slot has counted is kept.
    pub fn reclaim(&self, now_us: u64) -> u32 {
        let abandoned = self.own_in_flight();
        if abandoned > 0 {
            // Events are recorded in odd numbers.
            let odd = (abandoned - 1) | 1;
            self.ends.record(self.ends.count.load(Relaxed), odd, now_us);
            if odd < abandoned {
                self.ends.record(self.ends.count.load(Relaxed), 1, now_us);
            }
        }
        abandoned
    }

    /// The requests that have started and not ended. Anyone may ask.
    #[inline]
    pub fn in_flight(&self) -> u32 {
        // Starts are read first, so a reader that is held up between the two errs low and sheds nothing needlessly.
        let started = self.starts.count.load(Acquire);
        started.wrapping_sub(self.ends.count.load(Relaxed)).cast_signed().max(0).cast_unsigned()
    }

    /// [`Self::in_flight`] for the owner, under whom the counts cannot move.
    #[inline]
    pub(super) fn own_in_flight(&self) -> u32 {
        self.starts.count.load(Relaxed).wrapping_sub(self.ends.count.load(Relaxed))
    }

    pub(super) fn started(&self) -> u32 {
        self.starts.count.load(Relaxed)
    }

    /// The steps that all requests so far have spent in flight, or `None` if the owner wrote during every attempt.
    pub(super) fn busy_steps(&self, now_us: u64) -> Option<u32> {
        (0..READ_ATTEMPTS).find_map(|_| {
            let (started, start_times) = self.starts.read();
            let (ended, end_times) = self.ends.read();
            let settled = started == self.starts.count.load(Relaxed) && ended == self.ends.count.load(Relaxed);
            let as_if_ending_now = started.wrapping_sub(ended).wrapping_mul(steps(now_us));
            settled.then_some(end_times.wrapping_add(as_if_ending_now).wrapping_sub(start_times))
        })
    }
}

impl Default for Slot {
    fn default() -> Self {
        Self::new()
    }
}

/// A count of events and the sum of their times, which must be read as a pair.
///
/// The count's lowest bit says which sum belongs to it. The writer fills in the other sum and then moves the count, so
/// a writer that stalls or dies half-way leaves a whole pair behind, where a sequence lock would stay locked.
#[derive(Debug)]
#[repr(C)]
struct Events {
    count: AtomicU32,
    times: [AtomicU32; 2],
}

impl Events {
    const fn new() -> Self {
        Self { count: AtomicU32::new(0), times: [const { AtomicU32::new(0) }; 2] }
    }

    #[inline]
    fn times_at(&self, count: u32) -> &AtomicU32 {
        let [even, _] = &self.times;
        self.times.get((count & 1) as usize).unwrap_or(even)
    }

    /// Adds an odd number of events to the `count` there are.
    #[inline]
    fn record(&self, count: u32, events: u32, now_us: u64) {
        let times = self.times_at(count).load(Relaxed).wrapping_add(events.wrapping_mul(steps(now_us)));
        // A reader that sees this sum also sees that the count has left the one it replaces.
        self.times_at(count ^ 1).store(times, Release);
        self.count.store(count.wrapping_add(events), Release);
    }

    /// A pair, provided that the count is found unchanged afterwards.
    fn read(&self) -> (u32, u32) {
        let count = self.count.load(Acquire);
        (count, self.times_at(count).load(Acquire))
    }
}

#[inline]
fn steps(time_us: u64) -> u32 {
    (time_us / STEP_US) as u32
}

/// With one writer, a load and a store do for a read-modify-write, which costs more and which some targets lack.
#[inline]
fn add(counter: &AtomicU32, amount: u32) {
    counter.store(counter.load(Relaxed).wrapping_add(amount), Relaxed);
}

#[cfg(test)]
mod tests {
    use super::super::Collector;
    use super::*;

    const SECOND: u64 = 1_000_000;

    #[test]
    fn every_counter_may_wrap() {
        let slots = [Slot::new()];
        let [slot] = &slots;
        let counters = [&slot.starts.count, &slot.ends.count, &slot.rejected, &slot.failed, &slot.duration_us];
        for counter in counters.into_iter().chain(&slot.durations) {
            counter.store(u32::MAX - 3, Relaxed);
        }
        let origin = (STEP_US << 32) - SECOND / 2;
        let mut collector = Collector::new();
        collector.collect(&slots, origin);
        for now in (origin..origin + SECOND).step_by(100_000) {
            slot.reject();
            slot.start(now);
            slot.finish(now, now, Outcome::Failed);
            slot.start(now);
            slot.finish(now, now + 50_000, Outcome::Served);
        }
        let traffic = collector.collect(&slots, origin + SECOND).unwrap();
        assert_eq!((traffic.arrived, traffic.served, traffic.rejected, traffic.in_flight), (30, 10, 10, 0));
        assert_eq!((traffic.failed, traffic.mean_duration), (10, Some(0.05)));
        assert!((traffic.concurrency - 0.5).abs() < 0.003);
    }

    #[test]
    fn a_writer_that_died_half_way_leaves_a_readable_slot() {
        let slots = [Slot::new()];
        let [slot] = &slots;
        let origin = 987_654 * SECOND;
        let mut collector = Collector::new();
        slot.start(origin);
        collector.collect(&slots, origin);
        // The first store of a start, the first of an end, and a duration whose bucket was never counted.
        slot.starts.times_at(2).store(0xdead_beef, Relaxed);
        slot.ends.times_at(1).store(0xdead_beef, Relaxed);
        add(&slot.duration_us, 2_000_000_000);

        let traffic = collector.collect(&slots, origin + SECOND).unwrap();
        assert_eq!((traffic.arrived, traffic.in_flight, traffic.mean_duration), (0, 1, None));
        assert!((traffic.concurrency - 1.0).abs() < 0.001);

        assert_eq!(slot.reclaim(origin + SECOND), 1);
        slot.start(origin + SECOND);
        slot.finish(origin + SECOND, origin + SECOND + 250_000, Outcome::Served);
        let traffic = collector.collect(&slots, origin + 2 * SECOND).unwrap();
        assert_eq!(traffic.mean_duration, Some(0.25));
        assert!((traffic.concurrency - 0.25).abs() < 0.001);
    }
}
