//! Slowness that load does not explain. More replicas are tried once, and it is learned from only if they cure it.

use bytemuck::{Pod, Zeroable};

use super::Moment;
use super::constants::{LEAST_TRIAL, MOST_TRIAL, OVERLOADED, PATIENCE, TRIAL_TIME, UNEXPLAINED};
use crate::estimate::arithmetic::{TINY, at_least, at_most, follow, within};
use crate::model::cell::Flag;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Episode {
    /// Over the last horizon: requests a second, the slow ones, and those that load should have made slow.
    rate: f64,
    slow: f64,
    expected: f64,
    open: Open,
}

/// An episode in progress, or all zeros.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Open {
    /// For how long readings have been slow, not counting the time that their mean takes to fade.
    seconds: f64,
    /// For how long the replicas on trial have served, with requests still slow.
    tried: f64,
    futile: Flag,
    /// The highest slow share of late.
    worst: f64,
    /// Whether most requests were slow at some reading.
    overloaded: Flag,
    /// The cost of a request when it began, the least capacity to spare, and the highest load.
    pub cost: f64,
    pub spare: f64,
    pub load: f64,
    /// The slow requests that have been set aside, in seconds of mean demand.
    pub slow: f64,
}

/// One reading during an episode.
pub(super) struct Seen {
    pub cost: f64,
    pub spare: f64,
    pub load: f64,
    /// The slow requests, in seconds of mean demand and as a share.
    pub slow: f64,
    pub share: f64,
    /// Whether the fleet has all that was asked for.
    pub supplied: bool,
    /// Whether demand has exceeded the fleet, so lately that its queue may remain.
    pub surging: bool,
}

impl Open {
    pub fn was_overload(&self) -> bool {
        self.overloaded.get()
    }

    /// Whether it went on until replicas were added.
    pub fn lasted(&self, moment: &Moment) -> bool {
        self.seconds > PATIENCE * moment.time.horizon
    }
}

impl Episode {
    pub fn share(&self) -> f64 {
        within(self.slow / at_least(self.rate, TINY), 0.0, 1.0)
    }

    /// Whether so few requests a second are `slow` that the worst is over.
    pub fn has_eased(&self, slow: f64) -> bool {
        slow < self.slow / 2.0
    }

    pub fn is_open(&self) -> bool {
        self.open.seconds > 0.0
    }

    pub fn is_futile(&self) -> bool {
        self.open.futile.get()
    }

    /// The slow share that replicas have failed to cure, unless it is so high that an overload could hide in it.
    pub fn background(&self) -> f64 {
        if self.is_futile() && self.open.worst < OVERLOADED { self.share() } else { 0.0 }
    }

    fn is_trying(&self, moment: &Moment) -> bool {
        let patience = if self.open.worst > OVERLOADED { 1.0 } else { PATIENCE };
        self.open.seconds > patience * moment.time.horizon && self.background() <= 0.0
    }

    /// The cost of a request to size for, given the `measured` one, which a sick dependency can inflate without end.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn cost(&self, moment: &Moment, measured: f64) -> f64 {
        if !self.is_open() || self.open.cost <= 0.0 {
            return measured;
        }
        let share = within(self.open.worst, 0.0, 1.0);
        let least = if self.is_trying(moment) { 1.0 + at_least(share * share, LEAST_TRIAL) } else { 0.0 };
        // This many would be needed if no slow request had been served at all.
        let most = at_least(1.0 / at_least(1.0 - share, 1.0 / MOST_TRIAL), least);
        within(measured, self.open.cost * least, self.open.cost * most)
    }

    /// While nothing is known of a fleet but that it is slow, each measurement is the new starting point.
    pub fn rebase(&mut self, cost: f64) {
        self.open.cost = cost;
    }

    /// Takes in the `share` that was slow and the one that was `expected`. Returns whether load fails to explain it.
    pub fn observe(&mut self, moment: &Moment, share: f64, expected: f64) -> bool {
        let time = &moment.time;
        for (mean, share) in [(&mut self.rate, 1.0), (&mut self.slow, share), (&mut self.expected, expected)] {
            time.average(mean, share * moment.rate, time.horizon);
        }
        // A surge during an episode does not end it.
        let explained = if self.is_open() { at_most(self.expected, self.rate * moment.budget) } else { self.expected };
        self.slow > UNEXPLAINED * (explained + moment.budget * self.rate) && self.rate * time.horizon >= 1.0
    }

    /// Adds a reading to the episode, which it may begin.
    pub fn extend(&mut self, moment: &Moment, seen: &Seen) {
        let time = &moment.time;
        if !self.is_open() {
            self.open = Open { cost: seen.cost, spare: seen.spare, ..Open::zeroed() };
        }
        let (share, trying) = (self.share(), self.is_trying(moment));
        let open = &mut self.open;
        let still_slow = seen.share > share / 2.0;
        open.seconds += if still_slow { time.elapsed } else { TINY };
        open.slow += seen.slow;
        (open.spare, open.load) = (at_most(open.spare, seen.spare), at_least(open.load, seen.load));
        open.overloaded = Flag::new(open.overloaded.get() || seen.share > OVERLOADED);
        // Once replicas have failed to help, what a surge adds is load's doing, and no reason to try more of them.
        if !open.futile.get() || !seen.surging {
            if open.futile.get() {
                follow(&mut open.worst, share, time.elapsed, TRIAL_TIME * time.horizon);
            }
            open.worst = at_least(open.worst, share);
        }
        if trying && seen.supplied && still_slow {
            open.tried += time.elapsed;
        }
        open.futile = Flag::new(open.tried > TRIAL_TIME * time.horizon);
    }

    /// Ends the episode, and returns it if there is something to learn from it.
    pub fn close(&mut self) -> Option<Open> {
        let ended = core::mem::replace(&mut self.open, Open::zeroed());
        (ended.seconds > 0.0 && !ended.futile.get()).then_some(ended)
    }
}
