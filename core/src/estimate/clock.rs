//! How much time a reading stands for, and how far ahead a decision must look.

use bytemuck::{Pod, Zeroable};

use super::arithmetic::{at_least, at_most, follow};
use super::constants::{SETTLING, SHORTEST_HORIZON};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Clock {
    /// When demand was last read.
    read_at: f64,
    /// Seconds of readings so far.
    age: f64,
    /// When the present unbroken run of readings began.
    resumed_at: f64,
}

/// The times of one step.
pub(crate) struct Timing {
    pub now: f64,
    /// The time that this reading stands for: 0 when the clock has not moved.
    pub elapsed: f64,
    /// Seconds of readings, this one included.
    pub age: f64,
    /// Whether this is the first reading, or the first after a gap.
    pub resumed: bool,
    pub interval: f64,
    pub startup: f64,
    /// How far ahead a decision looks: the dead time, unless that is very short.
    pub horizon: f64,
}

impl Clock {
    /// `now_ms` is on the controller's own clock, which starts at 0 and may repeat or jump. After more than
    /// `gap_ms` without a reading, nothing is assumed about the time in between.
    pub fn timing(&self, now_ms: i64, gap_ms: i64, interval_ms: u32, startup_ms: u32) -> Timing {
        let now = now_ms as f64 / 1e3;
        let interval = at_least(f64::from(interval_ms), 1.0) / 1e3;
        let startup = f64::from(startup_ms) / 1e3;
        let horizon = at_least(startup + interval, SHORTEST_HORIZON);
        let gap = now - self.read_at;
        let resumed = self.age <= 0.0 || gap < 0.0 || gap > at_least(gap_ms as f64 / 1e3, horizon);
        let elapsed = if resumed { interval } else { gap };
        Timing { now, elapsed, age: at_least(self.age, 0.0) + elapsed, resumed, interval, startup, horizon }
    }

    /// Notes that demand was read at this step.
    pub fn advance(&mut self, time: &Timing) {
        (self.read_at, self.age) = (time.now, time.age);
        if time.resumed {
            self.resumed_at = time.now;
        }
    }

    /// Makes the next reading the first after a gap.
    pub fn interrupt(&mut self) {
        self.read_at = f64::from(i32::MIN);
    }

    /// Whether readings began, or came back, too lately for the fleet to shrink on them.
    pub fn is_settling(&self, time: &Timing) -> bool {
        time.now - self.resumed_at < SETTLING
    }
}

impl Timing {
    /// The time until the next decision can take effect.
    pub fn dead_time(&self) -> f64 {
        self.startup + self.interval
    }

    /// Updates a long-run average. While it is young, it is the plain mean of all readings.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn average(&self, average: &mut f64, value: f64, memory: f64) {
        follow(average, value, self.elapsed, at_most(memory, self.age));
    }
}
