//! Replicas that are waiting for something, in the order in which their waits end.

use heapless::Deque;

#[derive(Default)]
pub(super) struct Cohorts<const N: usize> {
    /// When a wait ends, and for how many.
    pub waiting: Deque<(i64, u32), N>,
    pub count: u32,
}

impl<const N: usize> Cohorts<N> {
    /// If there is no room, the newest cohort waits for these.
    pub fn add(&mut self, count: u32, until_ms: i64) {
        let count = count.min(u32::MAX - self.count);
        self.count += count;
        if count > 0
            && self.waiting.push_back((until_ms, count)).is_err()
            && let Some(newest) = self.waiting.back_mut()
        {
            *newest = (until_ms, newest.1 + count);
        }
    }

    /// Takes out those whose wait is over, and counts them.
    pub fn release(&mut self, now_ms: i64) -> u32 {
        let before = self.count;
        while let Some(&(_, count)) = self.waiting.front().filter(|(until_ms, _)| *until_ms <= now_ms) {
            self.waiting.pop_front();
            self.count -= count;
        }
        before - self.count
    }

    /// Takes out `count` of the newest. Returns how many it was short of.
    pub fn cancel(&mut self, mut count: u32) -> u32 {
        while let Some((_, newest)) = self.waiting.back_mut().filter(|_| count > 0) {
            let taken = count.min(*newest);
            (*newest, count, self.count) = (*newest - taken, count - taken, self.count - taken);
            if *newest == 0 {
                self.waiting.pop_back();
            }
        }
        count
    }
}
