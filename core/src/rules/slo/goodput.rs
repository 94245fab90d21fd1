//! Whether replicas decide how many requests succeed at all, when requests in flight are the only gauge.
//!
//! Requests are slow in a fleet that is too small by any amount, and also behind a sick dependency. Only in the first
//! does the number that succeed move with the fleet.

use bytemuck::{Pod, Zeroable};

use super::Reading;
use super::constants::{LEEWAY, MAX_TRIAL, NEARLY_FULL, RETRY_TIME, SAME, SAMPLES, STEP};
use crate::estimate::arithmetic::{TINY, at_least, at_most, follow, round_up};
use crate::estimate::constants::SHORTEST_HORIZON;
use crate::model::cell::Flag;

/// A time in which the fleet stayed the same, with means over its latest part.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Period {
    replicas: f64,
    seconds: f64,
    served: f64,
    rate: f64,
    wait: f64,
}

impl Period {
    fn add(&mut self, reading: &Reading, served: f64) {
        self.seconds += reading.time.elapsed;
        let (means, memory) = ([served, reading.accepted, reading.wait()], self.memory());
        for (mean, value) in [&mut self.served, &mut self.rate, &mut self.wait].into_iter().zip(means) {
            follow(mean, value, reading.time.elapsed, memory);
        }
    }

    /// The seconds behind the means. They hold enough requests to be known to a few percent.
    fn memory(&self) -> f64 {
        at_most(self.seconds, MAX_TRIAL * SAMPLES / at_least(self.served, TINY))
    }

    /// How many times larger the larger fleet is.
    fn ratio(&self, replicas: f64) -> f64 {
        at_least(self.replicas, replicas) / at_least(at_most(self.replicas, replicas), TINY)
    }

    fn step_back(&self) -> f64 {
        libm::floor(self.replicas / STEP)
    }

    /// The replicas that would serve `rate` at this pace. Without losses, `rate` may itself be held back by the fleet.
    fn need(&self, rate: f64) -> Option<f64> {
        (self.served < NEARLY_FULL * self.rate).then(|| self.replicas * rate / at_least(self.served, TINY))
    }

    /// Whether it serves more for having more replicas than `smaller`, if that is plain yet.
    fn outdoes(&self, smaller: &Self, span: f64) -> Option<bool> {
        let variance = |period: &Self| at_least(period.served, 1.0 / span) / at_least(period.memory(), span);
        let noise = 2.0 * libm::sqrt(variance(self) + variance(smaller));
        let need = smaller.need(self.rate);
        let ratio = at_most(self.replicas, need.unwrap_or(f64::MAX)) / smaller.replicas;
        // New replicas may be cold, so a gain need not be in full proportion.
        let (much, gain) = (libm::sqrt(ratio), self.served / at_least(smaller.served, TINY));
        // Without losses, more load would read the same. But then the wait may have grown, as a fleet's own queue's cannot.
        let is_not_load =
            if need.is_some() { gain * smaller.rate > much * self.rate } else { self.wait < STEP * smaller.wait };
        if gain > much && self.served > smaller.served + noise && is_not_load {
            return Some(true);
        }
        (gain < libm::sqrt(much) && self.served < ratio * smaller.served - noise).then_some(false)
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Goodput {
    /// Seconds for which requests may have been queueing.
    lasted: f64,
    now: Period,
    before: Period,
    /// Whether the larger of their fleets serves more, whether it did at the change before, and at any step back.
    follows: Flag,
    has_followed: Flag,
    has_fallen: Flag,
    /// Whether more replicas have come, and requests succeed no more often and no sooner.
    is_flat: Flag,
    /// The count to keep, or 0.
    floor: f64,
}

impl Goodput {
    pub fn floor(&self) -> f64 {
        libm::round(self.floor)
    }

    pub fn is_flat(&self) -> bool {
        self.is_flat.get()
    }

    /// `share` of the requests are slow, and `is_long` if they last as in a queue.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn watch(&mut self, reading: &Reading, share: f64, is_long: bool) {
        let may_queue = |&served: &f64| share > 0.5 || is_long || served < NEARLY_FULL * reading.accepted;
        let Some(served) = reading.served.filter(|served| reading.is_overload(share) && may_queue(served)) else {
            return *self = Self::zeroed();
        };
        self.lasted += reading.time.elapsed;
        // Until then a reading includes the time before.
        if self.lasted < reading.span {
            return;
        }
        if self.now.ratio(reading.tried) > SAME {
            // A fleet that keeps changing is compared at each doubling, and from its peak.
            let is_peak = self.now.replicas > at_least(self.before.replicas, reading.tried);
            if self.now.seconds >= reading.span || self.now.ratio(self.before.replicas) > 2.0 || is_peak {
                (self.before, self.has_followed, self.follows) = (self.now, self.follows, Flag::new(false));
            }
            self.now = Period { replicas: reading.tried, ..Period::zeroed() };
        }
        self.now.add(reading, served);
        self.is_flat = Flag::new(false);
        if self.before.replicas > 0.0 && self.now.ratio(self.before.replicas) * NEARLY_FULL * NEARLY_FULL > 1.0 {
            self.compare(reading);
        }
        let patience = if self.has_fallen.get() { MAX_TRIAL * RETRY_TIME } else { 2.0 } * reading.time.horizon;
        if self.now.seconds > reading.span + patience && STEP * self.now.replicas > self.before.replicas {
            self.floor = at_most(self.floor, self.now.step_back());
        }
    }

    fn compare(&mut self, reading: &Reading) {
        let (now, before, is_steady) = (&self.now, &self.before, self.now.seconds >= reading.span);
        let has_grown = now.replicas > before.replicas;
        let (larger, smaller) = if has_grown { (now, before) } else { (before, now) };
        // New replicas add nothing until they have ended requests. If a step back says that they will, they may be cold.
        let needs = at_least(
            now.wait,
            if self.has_fallen.get() { MAX_TRIAL * reading.time.horizon } else { SHORTEST_HORIZON / 4.0 },
        );
        let is_early = has_grown && now.seconds + reading.span / 2.0 < needs;
        let follows = larger.outdoes(smaller, reading.span).filter(|&follows| follows || !is_early);
        self.follows = Flag::new(follows.unwrap_or(self.follows.get()));
        self.has_fallen = if has_grown { self.has_fallen } else { self.follows };
        // Where few succeed, every request may be timing out in a queue.
        let is_telling = MAX_TRIAL * now.served > now.rate && now.replicas > LEEWAY * before.replicas;
        let is_no_better = now.served < SAME * before.served && now.wait > NEARLY_FULL * before.wait;
        self.is_flat = Flag::new(is_telling && is_no_better && follows == Some(false));

        // A dependency may have recovered just as replicas came. Another step tells, which at the maximum is one back.
        let floor = match follows {
            Some(false) => 0.0,
            Some(true) if !has_grown => before.replicas,
            Some(true) if is_steady && self.has_followed.get() => 2.0 * now.replicas,
            Some(true) => at_least(self.floor, if is_steady { round_up(STEP * now.replicas) } else { now.step_back() }),
            None => self.floor,
        };
        self.floor = at_most(floor, smaller.need(now.rate).map_or(f64::MAX, |need| STEP * need));
    }
}
