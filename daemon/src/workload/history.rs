//! The latest counts and readings, and their peaks through a day, for the page.

mod day;

use day::Day;
use serde::Serialize;

/// An hour at the default interval.
const POINTS: usize = 240;
const TREND_POINTS: usize = 48;
/// In a cell of 16 bits.
const MISSING: u16 = u16::MAX;

/// A ring of rows. It is filled from the start, so that the daemon's memory does not grow as it runs. It is the largest
/// thing that a workload has, so its cells are narrow.
#[derive(Default)]
pub struct History {
    last_unix_ms: i64,
    /// Each row's time, less the one's before.
    steps_ms: Vec<i32>,
    /// A count that does not fit is kept as missing.
    counts: Vec<[u16; 3]>,
    readings: Vec<f32>,
    pushed: usize,
    pub day: Day,
}

/// Enough for a small chart: the peak of each part of the last `seconds`.
#[derive(Debug, PartialEq, Serialize)]
pub struct Trend {
    seconds: i64,
    desired: Vec<Option<u16>>,
}

impl History {
    pub fn new(readings: usize) -> Self {
        let (steps_ms, counts) = (vec![-1; POINTS], vec![[MISSING; 3]; POINTS]);
        let (readings, day) = (vec![f32::NAN; POINTS * readings], Day::new(readings));
        Self { last_unix_ms: 0, steps_ms, counts, readings, pushed: 0, day }
    }

    pub fn push(&mut self, unix_ms: i64, counts: [Option<u32>; 3], readings: impl Iterator<Item = Option<f64>>) {
        let step_ms = i32::try_from(unix_ms - std::mem::replace(&mut self.last_unix_ms, unix_ms));
        if step_ms.is_err() {
            // The earlier rows are weeks old.
            self.pushed = 0;
        }
        let place = self.pushed % POINTS;
        self.steps_ms[place] = step_ms.unwrap_or(0);
        self.counts[place] = counts.map(|count| count.and_then(|count| count.try_into().ok()).unwrap_or(MISSING));
        for (column, value) in self.readings.chunks_mut(POINTS).zip(readings) {
            column[place] = value.unwrap_or(f64::NAN) as f32;
        }
        self.pushed += 1;
        let [_, ready, desired] = self.counts[place];
        self.day.push(unix_ms, [ready, desired], self.readings.chunks(POINTS).map(|column| column[place]));
    }

    /// The day, with the readings' names.
    pub fn save<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<u8> {
        self.day.save(names)
    }

    /// Adds a saved day to this one, matching readings by name. Damaged bytes are ignored, as are any that follow it.
    pub fn restore<'a>(&mut self, bytes: &[u8], names: impl Iterator<Item = &'a str>) {
        self.day.restore(bytes, names);
    }

    /// The number of the day's slot that is being filled, or 0 while the day is empty.
    pub fn slot(&self) -> i64 {
        self.day.slot
    }

    pub fn times(&self) -> Vec<i64> {
        let steps_ms = || self.in_order(&self.steps_ms).map(i64::from);
        let mut unix_ms = self.last_unix_ms - steps_ms().sum::<i64>();
        steps_ms().map(|step_ms| (unix_ms += step_ms, unix_ms).1).collect()
    }

    /// The three counts, and then each reading.
    pub fn columns(&self) -> impl Iterator<Item = Vec<f32>> {
        let counts = (0..3).map(move |at| self.in_order(&self.counts).map(|row| widened(row[at])).collect());
        counts.chain(self.readings.chunks(POINTS).map(|column| self.in_order(column).collect()))
    }

    /// The desired count through the day, or through the latest turns if those are nearly all that there is.
    pub fn trend(&self) -> Trend {
        let turns_ms: i64 = self.in_order(&self.steps_ms).skip(1).map(i64::from).sum();
        let day: Vec<_> = self.day.desired().skip_while(|&count| count == MISSING).collect();
        let (span_ms, counts) = match day.len() as i64 * day::SLOT_MS {
            day_ms if day_ms > turns_ms + 2 * day::SLOT_MS => (day_ms, day),
            _ => (turns_ms, self.in_order(&self.counts).map(|[_, _, desired]| desired).collect()),
        };
        let parts = counts.chunks(counts.len().div_ceil(TREND_POINTS).max(1));
        let desired = parts.map(|part| part.iter().copied().filter(|&count| count != MISSING).max()).collect();
        Trend { seconds: span_ms / 1000, desired }
    }

    fn in_order<T: Copy>(&self, ring: &[T]) -> impl Iterator<Item = T> {
        (self.pushed.saturating_sub(POINTS)..self.pushed).map(|index| ring[index % POINTS])
    }
}

fn widened(count: u16) -> f32 {
    if count == MISSING { f32::NAN } else { f32::from(count) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_rows_are_kept_oldest_first() {
        let (mut history, time) = (History::new(1), |row: u32| 1_800_000_000_000 + i64::from(row * row));
        (0..250).for_each(|row| history.push(time(row), [Some(row), None, Some(1 << 20)], [Some(0.5)].into_iter()));
        assert_eq!(history.times(), Vec::from_iter((10..250).map(time)));
        let oldest: Vec<_> = history.columns().map(|column| column[0]).collect();
        assert_eq!(format!("{oldest:?}"), "[10.0, NaN, NaN, 0.5]");
    }

    #[test]
    fn a_trend_grows_from_the_latest_turns_to_the_day_and_keeps_peaks_and_gaps() {
        let after = |turns: i64| {
            let mut history = History::new(0);
            for turn in (0..turns).filter(|turn| !(240..360).contains(turn)) {
                let desired = Some(if turn == 2 { 9 } else { 1 });
                history.push(1_800_000_000_000 + 15_000 * turn, [None, None, desired], std::iter::empty());
            }
            history.trend()
        };
        assert_eq!(after(0), Trend { seconds: 0, desired: vec![] });
        assert_eq!(after(3), Trend { seconds: 30, desired: vec![Some(1), Some(1), Some(9)] });
        let mut desired = vec![Some(9), Some(1), None];
        desired.resize(TREND_POINTS, Some(1));
        assert_eq!(after(5760), Trend { seconds: 86_400, desired });
    }
}
