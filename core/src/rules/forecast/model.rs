//! Learns demand by time of day and week, in fixed memory.
//!
//! The forecast for a quarter of an hour is its hour's *level* times its *shape*, the part it plays in that hour. Levels
//! are medians of past hours, so that one spike or outage is outvoted rather than averaged in.

use crate::model::cell::Count;
use bytemuck::{Pod, Zeroable};

/// Time is counted in slots of five minutes from midnight on a Monday, 0001-01-01.
pub(super) const SLOT_SECONDS: i64 = 300;
const FIRST_MONDAY: i64 = -719_162 * 86_400;
const SLOTS_IN_QUARTER: u32 = 3;
const SLOTS_IN_HOUR: u32 = 12;
const SLOTS_IN_WEEK: u32 = SLOTS_IN_HOUR * 24 * 7;
/// The fewest weeks in which one can be outvoted.
const WEEKS: usize = 3;
/// Readings at a steady interval up to this long stand for the hours between them.
const LONGEST_INTERVAL: u32 = 12 * SLOTS_IN_HOUR;

/// Demand is stored between these, so that zero can mean "never seen" and no sum overflows.
const LEAST: f64 = 1e-100;
const MOST: f64 = 1e100;

/// What has been learnt. All zeros knows nothing, and any finite values are safe.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Model {
    /// Mean demand by hour of the day and day of the week, the latest week first.
    levels: [[[f64; WEEKS]; 7]; 24],
    /// Each quarter's demand over its hour's, by hour of the day, on weekdays and at weekends.
    shapes: [[[f64; 4]; 2]; 24],
    /// The sum and the number of readings in each slot of the hour in progress.
    readings: [[f64; 2]; SLOTS_IN_HOUR as usize],
    last_slot: Count,
    /// Slots between the last two readings.
    interval: Count,
    confidence: f64,
}

/// An hour of the week.
#[derive(Clone, Copy)]
struct Hour {
    of_day: usize,
    /// 0 is Monday.
    day: usize,
}

impl Hour {
    fn of(slot: u32) -> Self {
        let hours = slot / SLOTS_IN_HOUR;
        Self { of_day: (hours % 24) as usize, day: (hours / 24 % 7) as usize }
    }

    fn is_weekend(self) -> bool {
        self.day >= 5
    }
}

impl Model {
    /// Takes in one reading at a local time in seconds. A negative or non-finite one is missing, and is ignored.
    pub(crate) fn learn(&mut self, local: i64, demand: f64) {
        if !(demand >= 0.0 && demand.is_finite()) {
            return;
        }
        let (slot, last) = (slot_of(local), self.last_slot.get());
        // A reading that comes a little late must not end the hour and then begin it again.
        if (1..=2).contains(&(last / SLOTS_IN_HOUR).saturating_sub(slot / SLOTS_IN_HOUR)) {
            return;
        }
        self.move_on(slot);
        if let Some([sum, count]) = self.readings.get_mut((slot % SLOTS_IN_HOUR) as usize) {
            *sum = bounded(*sum) + demand.min(MOST);
            *count += 1.0;
        }
        (self.last_slot, self.interval) = (Count::new(slot), Count::new(slot.saturating_sub(last)));
    }

    /// Learns from the last hour of a history without waiting for a later reading, if that hour is complete.
    pub(crate) fn end_history(&mut self) {
        self.move_on(self.last_slot.get().saturating_add(self.interval.get().max(1)));
    }

    /// Ends the hour in progress, unless `slot` is in it.
    fn move_on(&mut self, slot: u32) {
        let last = self.last_slot.get();
        if slot / SLOTS_IN_HOUR == last / SLOTS_IN_HOUR {
            return;
        }
        if let Some(quarters @ [.., latest]) = self.quarters_so_far() {
            self.remember(Hour::of(last), quarters);
            let interval = slot.saturating_sub(last);
            if interval <= LONGEST_INTERVAL && interval.abs_diff(self.interval.get()) <= 1 {
                for hour in last / SLOTS_IN_HOUR + 1..slot / SLOTS_IN_HOUR {
                    self.remember(Hour::of(hour * SLOTS_IN_HOUR), [latest; 4]);
                }
            }
        }
        self.readings = Zeroable::zeroed();
    }

    /// The highest demand expected between two local times, at most a week apart. `None` if none of those hours of
    /// the day has been seen.
    pub(crate) fn peak(&self, from: i64, until: i64) -> Option<f64> {
        let first = slot_of(from);
        let last = slot_of(until).min(first + SLOTS_IN_WEEK);
        let mut peak: Option<f64> = None;
        for quarter in first / SLOTS_IN_QUARTER..last / SLOTS_IN_QUARTER + 1 {
            let start = quarter * SLOTS_IN_QUARTER;
            let Some(mut demand) = self.expected(start) else { continue };
            // On a ramp, a quarter ends half-way to the next one's mean. Within the span, that one is higher still.
            let end = start + SLOTS_IN_QUARTER - 1;
            for (is_edge, neighbour) in [(start == first, start - 1), (end == last, end + 1)] {
                if let Some(neighbour) = is_edge.then(|| self.expected(neighbour)).flatten() {
                    demand = demand.max((demand + neighbour) / 2.0);
                }
            }
            peak = Some(peak.map_or(demand, |peak| peak.max(demand)));
        }
        peak
    }

    /// How well the hours of about the last day matched their forecasts, from 0 to 1. An hour scores the smaller of the
    /// two over the larger, and 0 if there was no forecast.
    pub(crate) fn confidence(&self) -> f64 {
        bounded(self.confidence).min(1.0)
    }

    fn expected(&self, slot: u32) -> Option<f64> {
        let hour = Hour::of(slot);
        let quarter = (slot / SLOTS_IN_QUARTER % 4) as usize;
        let demand = self.level(hour)? * self.shape(hour).get(quarter)?;
        Some(if demand > 8.0 * LEAST { demand } else { 0.0 })
    }

    /// What is typical of the hour on such days, plus whatever has set this day apart in most weeks.
    fn level(&self, hour: Hour) -> Option<f64> {
        let days = self.levels.get(hour.of_day)?;
        let mut apart = [0.0; WEEKS];
        for (week, (apart, &level)) in apart.iter_mut().zip(days.get(hour.day)?).enumerate() {
            if let Some(typical) = (level > 0.0).then(|| typical(days, hour.is_weekend(), week)).flatten() {
                *apart = bounded(level) - typical;
            }
        }
        Some((typical(days, hour.is_weekend(), 0)? + median_of_three(apart)).max(LEAST))
    }

    fn shape(&self, hour: Hour) -> [f64; 4] {
        let [weekday, weekend] = self.shapes.get(hour.of_day).unwrap_or(&[[0.0; 4]; 2]);
        let (own, other) = if hour.is_weekend() { (weekend, weekday) } else { (weekday, weekend) };
        let [seen, ..] = *own;
        if seen > 0.0 { own } else { other }.map(|share| bounded(share).min(4.0))
    }

    /// The hour in progress. A quarter is the median of its slots, which drops a spike of a few minutes.
    fn quarters_so_far(&self) -> Option<[f64; 4]> {
        let mean = |&[sum, count]: &[f64; 2]| (count >= 1.0).then(|| bounded(sum / count).max(LEAST));
        let mut held = self.readings.iter().find_map(mean)?;
        let mut quarters = [0.0; 4];
        for (quarter, readings) in quarters.iter_mut().zip(self.readings.as_chunks::<3>().0) {
            let mut slots = [0.0; 3];
            for (slot, reading) in slots.iter_mut().zip(readings) {
                held = mean(reading).unwrap_or(held);
                *slot = held;
            }
            *quarter = median_of_three(slots);
        }
        Some(quarters)
    }

    fn remember(&mut self, hour: Hour, quarters: [f64; 4]) -> Option<()> {
        let level = quarters.iter().sum::<f64>() / 4.0;
        let forecast = self.level(hour).unwrap_or(0.0);
        // Idle hours that were expected to be idle say nothing about the busy ones.
        if level.max(forecast) > LEAST {
            self.confidence = self.confidence() + (agreement(level, forecast) - self.confidence()) / 24.0;
        }
        let weeks = self.levels.get_mut(hour.of_day)?.get_mut(hour.day)?;
        let [latest, earlier, _] = *weeks;
        *weeks = [level, latest, earlier];

        // The shape moves a third of the way to an ordinary hour's, not at all to an outvoted one's, and all the way
        // if it is the old level that was outvoted.
        let settled = self.level(hour)?;
        let trust = |level| {
            let squared = agreement(level, settled) * agreement(level, settled);
            (squared * squared).max(LEAST)
        };
        let pace = trust(level) / (trust(level) + 2.0 * trust(forecast));
        let mut shape = self.shape(hour);
        for (share, quarter) in shape.iter_mut().zip(quarters) {
            *share = (*share + pace * (quarter / level - *share)).max(LEAST);
        }
        *self.shapes.get_mut(hour.of_day)?.get_mut(usize::from(hour.is_weekend()))? = shape;
        Some(())
    }
}

/// The median of one hour over the weekend or the weekdays of a past week. A tie is broken by the same days of a
/// neighbouring week, or else by the other days, which also stand in for days never seen.
fn typical(days: &[[f64; WEEKS]; 7], weekend: bool, week: usize) -> Option<f64> {
    let (weekdays, weekend_days) = days.split_at(5);
    let (own, other) = if weekend { (weekend_days, weekdays) } else { (weekdays, weekend_days) };
    let (low, high) = middle_two(own, week).or_else(|| middle_two(other, week))?;
    if low == high {
        return Some(low);
    }
    let tie_break = middle_two(own, week.abs_diff(1)).or_else(|| middle_two(other, week));
    Some(tie_break.map_or(low, |(vote, _)| vote.max(low).min(high)))
}

/// The two middle ones of the levels seen on some days of a past week, which are the same if their number is odd.
fn middle_two(days: &[[f64; WEEKS]], week: usize) -> Option<(f64, f64)> {
    // Positive floats sort as their bits do, and comparing those is far cheaper without a floating-point unit.
    let mut descending = [0; 5];
    let mut seen = 0usize;
    for weeks in days {
        let mut bits = weeks.get(week)?.to_bits().cast_signed();
        seen += usize::from(bits > 0);
        for place in &mut descending {
            if bits > *place {
                core::mem::swap(place, &mut bits);
            }
        }
    }
    let at = |index: usize| descending.get(index).map(|&bits| f64::from_bits(bits.min(MOST.to_bits() as i64) as u64));
    Some((at(seen / 2)?, at(seen.checked_sub(1)? / 2)?))
}

fn median_of_three([a, b, c]: [f64; 3]) -> f64 {
    a.min(b).max(a.max(b).min(c))
}

fn agreement(a: f64, b: f64) -> f64 {
    a.min(b) / a.max(b)
}

fn bounded(value: f64) -> f64 {
    if value > 0.0 { value.min(MOST) } else { 0.0 }
}

/// Never near either end of `u32`, so that a neighbouring slot or one a week on needs no check.
fn slot_of(local: i64) -> u32 {
    (local.saturating_sub(FIRST_MONDAY).max(0) as u64 / SLOT_SECONDS as u64).clamp(SLOTS_IN_HOUR.into(), 1 << 31) as u32
}

#[cfg(test)]
#[path = "model_tests.rs"]
mod tests;
