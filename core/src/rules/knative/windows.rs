//! The Knative Pod Autoscaler's two averages, over one ring of one-second buckets.
//!
//! They follow `pkg/autoscaler/aggregation/bucketing.go`, whose weighted average also visits every bucket.

use bytemuck::{Pod, Zeroable};

use crate::model::cell::Time;
use crate::number::finite;
use crate::signal::slots::{Extent, RunningSum, Slots};

/// The lengths of the stable and the panic window, and how they are averaged.
#[derive(Clone, Copy, Debug)]
pub(super) struct Windows {
    pub stable_s: u16,
    pub panic_s: u16,
    pub weighted: bool,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Marks {
    pub extent: Extent,
    /// The first write after a gap as long as the panic window.
    panic_first: Time,
    /// The latest second whose read failed or went unheard.
    failed: Time,
}

/// The sums over the stable and the panic window.
pub(super) type Sums = [RunningSum; 2];

/// A reading, the second in which it was taken, and the most seconds that it stands for.
pub(super) struct Write {
    pub value: f64,
    pub second: i64,
    pub seconds: i64,
    /// It stands only for the first of them.
    pub once: bool,
}

impl Windows {
    /// Records a read at the second `now`, and gives both averages unless there is no data.
    ///
    /// Knative samples each second, and hosts do not, so a reading stands for every second since the previous read.
    pub fn observe(
        &self,
        marks: &mut Marks,
        values: &mut [f64],
        sums: &mut [f64],
        now: i64,
        write: Option<Write>,
    ) -> Option<[f64; 2]> {
        let mut slots = Slots { extent: &mut marks.extent, values, sums: bytemuck::try_cast_slice_mut(sums).ok()? };
        match write {
            Some(Write { value, second, seconds, once }) => {
                let previous = slots.last().max(marks.failed.get());
                let from = if previous == 0 { second } else { (previous + 1).max(second + 1 - seconds).min(second) };
                if from - slots.last() >= self.panic_s.into() {
                    marks.panic_first = Time::new(from);
                }
                slots.write(from..=if once { from } else { second }, value);
            }
            None => marks.failed = Time::new(now),
        }
        let windows = [(0, self.stable_s, 0), (1, self.panic_s, marks.panic_first.get())];
        let has_data = now - slots.last() <= self.stable_s.into();
        has_data.then(|| windows.map(|(sum, length, first)| self.average(&mut slots, sum, now, length, first)))
    }

    fn average(&self, slots: &mut Slots, sum: usize, now: i64, length: u16, first: i64) -> f64 {
        let from = first.max(now + 1 - i64::from(length));
        if !self.weighted {
            let mean = slots.running_mean_since(sum, from);
            return finite(libm::floor(mean * 1e6 + 0.5) / 1e6);
        }
        let decay = decay(length);
        let empty_seconds = (slots.last()..now).map(|_| 0.0).take(length.into());
        let weigh = |(sum, weight), value: f64| (sum + value * weight, weight * decay);
        finite(empty_seconds.chain(slots.since(from)).fold((0.0, 1.0 - decay), weigh).0)
    }
}

/// What a bucket weighs against the next newer one: at most 0.8, and such that all beyond the window weigh 0.0001.
///
/// Newton's method finds the root, since `pow` costs kilobytes of flash.
pub(super) fn decay(length: u16) -> f64 {
    let mut decay = 0.8;
    for _ in 0..if length < 42 { 20 } else { 0 } {
        let power = (1..length).fold(1.0, |power, _| power * decay);
        decay -= (power * decay - 0.0001) / (f64::from(length) * power);
    }
    decay
}
