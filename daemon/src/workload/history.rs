//! The latest counts and readings, and their peaks through a day, for the page.

mod day;

use day::Day;

/// An hour at the default interval.
const POINTS: usize = 240;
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
}
