//! What a controller remembers, apart from its rings and its rules' own state.
//!
//! All zeros is a fresh controller. Snapshots store each struct's fields in order, so fields are only ever added
//! at the end, with 0 meaning the old behaviour.

use bytemuck::{Pod, Zeroable};

use super::alert::{Alert, TIMED_ALERTS};
use super::plan::Plan;

/// The controller's clock starts here, so that a time of 0 is both "never" and longer ago than any setting.
pub(crate) const EPOCH: i64 = 1 << 40;

/// The clock stops here, after 140,000 years, so that times are exact as doubles and their sums cannot overflow.
pub(crate) const END_OF_TIME: i64 = 1 << 52;

/// Four changes of direction within this many dead times are flapping.
pub(crate) const FLAPPING_DEAD_TIMES: i64 = 10;

/// One step's place in time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    /// The controller's clock.
    pub now: i64,
    /// The time since the previous step, or 0 for the first.
    pub elapsed_ms: i64,
    /// The part of that which a late step leaves unwatched, and so uses up neither the down window nor the idle time.
    pub skipped_ms: i64,
    /// A longer time between steps, or outage of a signal, is time spent blind.
    pub gap_ms: i64,
    /// Whether this is the controller's first step.
    pub first: bool,
    /// Whether the controller has not been watching: a first step, a long gap or an unknown downtime.
    pub unwatched: bool,
}

impl Moment {
    /// The time of the previous step.
    pub const fn previous(&self) -> i64 {
        self.now - self.elapsed_ms
    }

    /// The time that this step's readings stand for.
    pub const fn watched_ms(&self) -> i64 {
        self.elapsed_ms - self.skipped_ms
    }
}

/// Moments on the controller's own clock, which never runs backwards.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Times {
    pub now: i64,
    pub grew: i64,
    pub shrank: i64,
    /// When there last was work, or may have been.
    pub active: i64,
    /// When no signal was last blocking.
    pub sighted: i64,
    /// When the replicas whose start-up is being timed were requested.
    pub starting: i64,
    /// Since when replicas have been asked for with none ready.
    pub waking: i64,
    /// Since when the backlog has been growing with no new replicas.
    pub backlog_growing: i64,
    /// The latest changes of direction, oldest first.
    pub reversals: [i64; 4],
    /// When KEDA last polled an active trigger.
    pub triggered: i64,
}

/// How the controller's clock relates to the host's, and other wide values.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Marks {
    /// The host's time at `Times::now`.
    pub host_ms: i64,
    /// Calendar time minus the controller's, if [`flag::CALENDAR`] is set.
    pub calendar_offset: i64,
    /// The bits of the previous backlog, which as integers are in the order of the numbers.
    pub backlog: i64,
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Counts {
    pub flags: u32,
    /// The previous observation's requested and ready counts, and the answer to it.
    pub replicas: u32,
    pub ready: u32,
    pub desired: u32,
    /// The ready count that ends the start-up being timed.
    pub starting_to: u32,
    pub startup_ms: u32,
    pub alerts: u32,
    pub conditions: u32,
    /// The count that schedules are multiplying, or 0.
    pub multiplied: u32,
}

/// What is known of the host's habits. Snapshots leave it out while it is all zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Host {
    /// How many requests for zero have not been seen carried out, and when zero was last asked for.
    pub zeros_pending: i64,
    pub zero_asked: i64,
    /// The latest gap of over ten intervals between steps, while such gaps keep coming, and when it ended.
    pub gap_ms: i64,
    pub gap_ended: i64,
    /// While steps keep coming late, the time between them that is taken to be usual.
    pub pace_ms: i64,
}

pub(crate) mod flag {
    /// The next step begins by watching a whole window again.
    pub const REWATCH: u32 = 1;
    /// A person set the count to zero.
    pub const PAUSED: u32 = 2;
    /// The host has given calendar time.
    pub const CALENDAR: u32 = 4;
    /// A hold took the count to zero, where it still is.
    pub const HELD_AT_ZERO: u32 = 8;
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct State {
    pub at: Times,
    pub marks: Marks,
    pub last: Counts,
    pub host: Host,
    /// When each alert began, by its number.
    pub alert_since: [i64; TIMED_ALERTS],
}

impl State {
    pub const fn is(&self, flag: u32) -> bool {
        self.last.flags & flag != 0
    }

    pub const fn set(&mut self, flag: u32, on: bool) {
        self.last.flags = if on { self.last.flags | flag } else { self.last.flags & !flag };
    }

    /// The policy's start-up time, or the measured one if it adopts that.
    pub const fn startup_ms(&self, plan: &Plan) -> u32 {
        if plan.adopt_startup && self.last.startup_ms > 0 { self.last.startup_ms } else { plan.startup_ms }
    }

    /// Calendar time, carried on from when the host last gave it.
    pub fn unix_ms(&self) -> Option<i64> {
        self.is(flag::CALENDAR).then(|| self.marks.calendar_offset.saturating_add(self.at.now))
    }

    /// Has the next decision, and those for a while after it, say that learning was discarded.
    pub fn note_discarded_learning(&mut self) {
        self.last.alerts |= 1 << Alert::LearningDiscarded as u32;
        if let Some(since) = self.alert_since.get_mut(Alert::LearningDiscarded as usize) {
            *since = 0;
        }
    }

    /// When `alert` began, on the host's clock, if the latest decision carries it.
    pub fn alert_since(&self, alert: Alert) -> Option<i64> {
        let since = *self.alert_since.get(alert as usize)?;
        (since != 0).then(|| self.marks.host_ms.saturating_sub(self.at.now - since))
    }
}
