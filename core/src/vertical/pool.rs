//! Turns the readings of many pods into two histograms.

use super::histogram::Histogram;
use super::{Amounts, Config, MAX_AMOUNT, Recommender, Resource, Setting, scale};
use crate::error::{Error, ErrorKind};

const CPU_WEIGHT: f64 = 0.1;
const PEAK_WEIGHT: f64 = 1.0;
const SLOT_KEPT_MS: i64 = 3_600_000;
/// Stands for a time that has not come up yet, and compares as earlier than any.
pub(super) const NEVER: i64 = i64::MIN;
/// Times are held within this, so that their sums and differences cannot overflow.
pub(super) const FURTHEST_MS: i64 = 1 << 60;

/// What a recommender remembers of one pod.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub(super) pod: u64,
    pub(super) cpu_ms: i64,
    pub(super) memory_ms: i64,
    pub(super) window_end_ms: i64,
    /// The window's latest reading that set a peak. One below a kill's peak does not.
    pub(super) real_peak: u64,
    /// What stands for the window in the histogram, which an out-of-memory kill may have raised.
    pub(super) peak: u64,
}

impl Default for Slot {
    fn default() -> Self {
        Self { pod: 0, cpu_ms: NEVER, memory_ms: NEVER, window_end_ms: NEVER, real_peak: 0, peak: 0 }
    }
}

impl Slot {
    pub(super) fn heard_ms(&self) -> i64 {
        self.cpu_ms.max(self.memory_ms)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Pool {
    pub cpu: Histogram,
    pub memory: Histogram,
    /// The span and number of CPU readings, which give the confidence for both resources.
    pub first_ms: i64,
    pub last_ms: i64,
    pub count: u64,
    /// The latest reading of any kind.
    pub latest_ms: i64,
}

impl<S: AsMut<[Slot]> + ?Sized> Recommender<S> {
    /// Takes one pod's usage, about once a minute. `pod` is any number that tells the pods apart.
    ///
    /// Returns whether all of it was used: a reading older than that pod's last is dropped, and so is a second CPU
    /// reading for the same time. Fails if no slot is free.
    pub fn observe(&mut self, t_ms: i64, pod: u64, usage: Amounts) -> Result<bool, Error> {
        if usage == Amounts::default() {
            return Ok(true);
        }
        let Self { config, pool, slots } = self;
        let slot = pool.slot_for(config, slots.as_mut(), t_ms, pod)?;
        let cpu = usage.cpu.filter(|_| t_ms > slot.cpu_ms);
        if let Some(millicores) = cpu {
            slot.cpu_ms = t_ms;
            pool.first_ms = if pool.count == 0 { t_ms } else { pool.first_ms.min(t_ms) };
            pool.last_ms = pool.last_ms.max(t_ms);
            pool.count = pool.count.saturating_add(1);
            pool.cpu.add(Resource::Cpu, millicores, CPU_WEIGHT, t_ms, config.get(Setting::CpuHalfLife));
        }
        let memory = usage.memory.filter(|_| t_ms >= slot.memory_ms);
        if let Some(bytes) = memory
            && pool.add_memory(config, slot, t_ms, bytes.min(MAX_AMOUNT))
        {
            slot.real_peak = slot.peak;
        }
        Ok(Amounts { cpu, memory } == usage)
    }

    /// Takes an out-of-memory kill of a container that requested `request` bytes.
    ///
    /// Returns whether it was used: a kill more than a day before that pod's last memory reading is dropped.
    pub fn out_of_memory(&mut self, t_ms: i64, pod: u64, request: u64) -> Result<bool, Error> {
        let Self { config, pool, slots } = self;
        let slot = pool.slot_for(config, slots.as_mut(), t_ms, pod)?;
        if t_ms.saturating_add_unsigned(config.whole(Setting::MemoryWindow)) < slot.memory_ms {
            return Ok(false);
        }
        let used = request.max(slot.real_peak).min(MAX_AMOUNT);
        let needed = scale(used, config.get(Setting::OomBumpRatio)).max(used + config.whole(Setting::OomMinBump));
        pool.add_memory(config, slot, t_ms, needed.min(MAX_AMOUNT));
        Ok(true)
    }
}

impl Pool {
    pub const EMPTY: Self = Self {
        cpu: Histogram::EMPTY,
        memory: Histogram::EMPTY,
        first_ms: NEVER,
        last_ms: NEVER,
        count: 0,
        latest_ms: NEVER,
    };

    /// Days of history by default: the span of the readings, or their number at one a minute if that is less.
    pub fn confidence(&self, interval_ms: f64) -> f64 {
        let span_ms = self.last_ms.saturating_sub(self.first_ms).max(0) as u64;
        span_ms.min(self.count.saturating_mul(60_000)) as f64 / interval_ms
    }

    /// Returns whether `bytes` became the window's peak.
    #[inline(never)]
    fn add_memory(&mut self, config: &Config, slot: &mut Slot, t_ms: i64, bytes: u64) -> bool {
        let half_life_ms = config.get(Setting::MemoryHalfLife);
        // A late kill moves this back, as in `addMemorySample`, in VPA's `model/container.go`.
        slot.memory_ms = t_ms;
        if t_ms >= slot.window_end_ms {
            let window_ms = config.whole(Setting::MemoryWindow);
            let past_ms = if slot.window_end_ms == NEVER { 0 } else { t_ms.abs_diff(slot.window_end_ms) };
            slot.window_end_ms = t_ms + (window_ms - past_ms.checked_rem(window_ms).unwrap_or(0)) as i64;
            slot.real_peak = 0;
        } else if bytes > slot.peak {
            self.memory.add(Resource::Memory, slot.peak, -PEAK_WEIGHT, slot.window_end_ms, half_life_ms);
        } else {
            return false;
        }
        slot.peak = bytes;
        self.memory.add(Resource::Memory, bytes, PEAK_WEIGHT, slot.window_end_ms, half_life_ms);
        true
    }

    /// Finds or frees the pod's slot, and forgets history that has outlived its keeping.
    #[inline(never)]
    fn slot_for<'a>(
        &mut self,
        config: &Config,
        slots: &'a mut [Slot],
        t_ms: i64,
        pod: u64,
    ) -> Result<&'a mut Slot, Error> {
        if !(-FURTHEST_MS..=FURTHEST_MS).contains(&t_ms) {
            return Err(Error::new(ErrorKind::Observation, "t_ms: is out of range"));
        }
        let kept_ms = config.whole(Setting::MemoryWindow).saturating_mul(config.whole(Setting::KeepWindows));
        if self.latest_ms != NEVER && t_ms > self.latest_ms && t_ms.abs_diff(self.latest_ms) > kept_ms {
            self.clear(slots);
        }
        let room = slots.len();
        let known = slots.iter().position(|slot| slot.pod == pod && slot.heard_ms() != NEVER);
        let slot = match known {
            Some(at) => slots.get_mut(at),
            // Taking a live pod's slot would turn its every reading into a peak, and understate memory.
            None => slots
                .iter_mut()
                .min_by_key(|slot| slot.heard_ms())
                .filter(|slot| slot.heard_ms() <= t_ms - SLOT_KEPT_MS),
        };
        let slot = slot.ok_or(Error::new(ErrorKind::TooSmall, "pods: within an hour, more than").with(room))?;
        if known.is_none() {
            *slot = Slot { pod, ..Slot::default() };
        }
        self.latest_ms = self.latest_ms.max(t_ms);
        Ok(slot)
    }

    /// In place, because a copy of the histograms would be large for a small stack.
    #[inline(never)]
    pub fn clear(&mut self, slots: &mut [Slot]) {
        for histogram in [&mut self.cpu, &mut self.memory] {
            histogram.weights.fill(0.0);
            (histogram.total, histogram.reference_ms) = (0.0, None);
        }
        (self.first_ms, self.last_ms, self.count, self.latest_ms) = (NEVER, NEVER, 0, NEVER);
        slots.fill(Slot::default());
    }
}
