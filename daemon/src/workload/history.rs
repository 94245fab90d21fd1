//! The latest counts and readings, for the page.

/// An hour at the default interval.
const POINTS: usize = 240;

/// A ring of rows. It is filled from the start, so that the daemon's memory does not grow as it runs.
#[derive(Default)]
pub struct History {
    times: Vec<i64>,
    cells: Vec<f32>,
    pushed: usize,
}

impl History {
    pub fn new(columns: usize) -> Self {
        Self { times: vec![-1; POINTS], cells: vec![f32::NAN; POINTS * columns], pushed: 0 }
    }

    pub fn push(&mut self, unix_ms: i64, row: impl Iterator<Item = Option<f64>>) {
        let place = self.pushed % POINTS;
        self.times[place] = unix_ms;
        for (column, value) in self.cells.chunks_mut(POINTS).zip(row) {
            column[place] = value.unwrap_or(f64::NAN) as f32;
        }
        self.pushed += 1;
    }

    pub fn times(&self) -> Vec<i64> {
        self.in_order(&self.times)
    }

    pub fn columns(&self) -> impl Iterator<Item = Vec<f32>> {
        self.cells.chunks(POINTS).map(|column| self.in_order(column))
    }

    fn in_order<T: Copy>(&self, ring: &[T]) -> Vec<T> {
        (self.pushed.saturating_sub(POINTS)..self.pushed).map(|index| ring[index % POINTS]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_rows_are_kept_oldest_first() {
        let mut history = History::new(2);
        (0..250).for_each(|time| history.push(time, [Some(time as f64), Some(1.0)].into_iter()));
        assert_eq!(history.times(), Vec::from_iter(10..250));
        assert_eq!(history.columns().map(|column| column[0]).collect::<Vec<_>>(), [10.0, 1.0]);
    }
}
