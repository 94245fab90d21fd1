//! A sliding window of readings, one for each slot of time, in a rule's state.

use core::ops::RangeInclusive;

use crate::model::EPOCH;
use crate::model::cell::{Count, Time};
use crate::number::finite;

/// The slot that holds a time. The controller's first step begins one, and slot 0 is long before it.
pub(crate) fn slot_at(at: i64, width_ms: u32) -> i64 {
    EPOCH + (at - EPOCH).checked_div_euclid(width_ms.into()).unwrap_or(0)
}

/// Where a window's readings lie. Both are slots, or 0 before the first reading.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Extent {
    first: Time,
    last: Time,
    /// How many readings the last slot is the mean of.
    shared: Count,
}

impl Extent {
    pub fn last(&self) -> i64 {
        self.last.get()
    }

    /// What the last slot holds.
    pub fn newest(&self, values: &[f64]) -> f64 {
        get(values, self.last())
    }
}

/// The sum of a window's newest `count` slots.
///
/// It is in fixed point, and so exact: it never drifts, and starting again from 0 gives the same sum.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct RunningSum {
    count: i64,
    whole: i64,
    fraction: i64,
}

impl RunningSum {
    /// The largest reading and the parts in a unit. The sum over 4,096 slots, which is over an hour's, then fits.
    const SCALE: f64 = (1u64 << 50) as f64;

    /// Takes in `times` slots that hold `value`, or takes them out if that is negative.
    fn add(&mut self, value: f64, times: i64) {
        let value = value.clamp(0.0, Self::SCALE);
        let whole = value as i64;
        self.count += times;
        self.whole += times * whole;
        self.fraction += times * ((value - whole as f64) * Self::SCALE) as i64;
    }

    /// Moves the old end, so that the sum covers `count` slots up to `last`.
    fn resize(&mut self, values: &[f64], last: i64, count: i64) {
        while self.count > count {
            self.add(get(values, last + 1 - self.count), -1);
        }
        while self.count < count {
            self.add(get(values, last - self.count), 1);
        }
    }

    fn mean(&self) -> f64 {
        (self.whole as f64 + self.fraction as f64 / Self::SCALE) / self.count.max(1) as f64
    }
}

/// As many slots as there are `values`.
pub(crate) struct Slots<'a> {
    pub extent: &'a mut Extent,
    pub values: &'a mut [f64],
    /// Kept up to date with the values.
    pub sums: &'a mut [RunningSum],
}

impl Slots<'_> {
    pub fn len(&self) -> i64 {
        self.values.len() as i64
    }

    pub fn first(&self) -> i64 {
        self.extent.first.get()
    }

    pub fn last(&self) -> i64 {
        self.extent.last.get()
    }

    /// Records a reading that stands for `slots`. Slots skipped since the last reading hold 0, unless a whole
    /// window was skipped, which starts it afresh. A reading for an older slot replaces what that holds.
    pub fn write(&mut self, slots: RangeInclusive<i64>, value: f64) {
        let (last, to) = (self.last(), *slots.end());
        let from = (*slots.start()).min(to);
        if to > last {
            if from - last >= self.len() {
                self.extent.first = Time::new(from);
            }
            let begin = (last + 1).max(to + 1 - self.len());
            let (added, filled) = (to + 1 - begin, to + 1 - begin.max(from));
            let kept = self.len() - added;
            for sum in &mut *self.sums {
                sum.resize(self.values, last, sum.count.min(kept));
                sum.add(0.0, added - filled);
                sum.add(value, filled);
            }
            for slot in begin..to + 1 {
                self.set(slot, if slot >= from { value } else { 0.0 });
            }
            (self.extent.last, self.extent.shared) = (Time::new(to), Count::new(1));
        } else if to == last {
            self.extent.shared = Count::new(self.extent.shared.get().max(1).saturating_add(1));
            let mean = get(self.values, to);
            self.replace(to, finite(mean + (value - mean) / f64::from(self.extent.shared.get())));
        } else if to >= self.first().max(last + 1 - self.len()) {
            self.replace(to, value);
        }
    }

    /// How many readings there are from slot `from` on.
    fn count_since(&self, from: i64) -> i64 {
        (self.last() + 1 - from.max(self.first())).min(self.len()).max(0)
    }

    /// The readings from slot `from` on, newest first.
    pub fn since(&self, from: i64) -> impl Iterator<Item = f64> {
        let (newer, older) = self.values.split_at_checked(index(self.values, self.last()) + 1).unwrap_or_default();
        // Trimming the slices is cheaper than counting the readings off.
        let left_out = (self.len() - self.count_since(from)) as usize;
        let newer = newer.get(left_out.saturating_sub(older.len())..).unwrap_or_default();
        older.get(left_out..).unwrap_or_default().iter().chain(newer).rev().copied()
    }

    /// The mean of the readings from slot `from` on, or 0 if there are none.
    pub fn mean_since(&self, from: i64) -> f64 {
        finite(self.since(from).fold(0.0, |sum, value| sum + value) / self.count_since(from) as f64).max(0.0)
    }

    /// The same from one of the running sums, at a cost that depends only on how far `from` has moved.
    pub fn running_mean_since(&mut self, sum: usize, from: i64) -> f64 {
        let (last, count) = (self.last(), self.count_since(from));
        self.sums.get_mut(sum).map_or(0.0, |sum| {
            sum.resize(self.values, last, count);
            sum.mean()
        })
    }

    /// Changes a slot that already holds a reading.
    fn replace(&mut self, slot: i64, value: f64) {
        let (age, old) = (self.last() - slot, get(self.values, slot));
        for sum in self.sums.iter_mut().filter(|sum| age < sum.count) {
            sum.add(old, -1);
            sum.add(value, 1);
        }
        self.set(slot, value);
    }

    fn set(&mut self, slot: i64, value: f64) {
        if let Some(cell) = self.values.get_mut(index(self.values, slot)) {
            *cell = value;
        }
    }
}

/// Where `slot` is among the values, which are a circular buffer.
fn index(values: &[f64], slot: i64) -> usize {
    slot.checked_rem_euclid(values.len() as i64).unwrap_or(0) as usize
}

fn get(values: &[f64], slot: i64) -> f64 {
    values.get(index(values, slot)).copied().unwrap_or(0.0)
}
