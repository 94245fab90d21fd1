//! A model of the first-in first-out queue: how old its work is, how much expired, and what a replica really serves.

use bytemuck::{Pod, Zeroable};

use super::Moment;
use super::constants::{
    BATCHES_PER_WAIT, CENSORED_SHARE, EFFICIENCY_CLIP, EFFICIENCY_MEMORY, EFFICIENCY_RECOVERY, EFFICIENCY_RESOLUTION,
    FULL, LEAST_EFFICIENCY, SATURATED, STUCK_EFFICIENCY,
};
use crate::estimate::arithmetic::{TINY, at_least, at_most, follow, push_front, round_up, within};
use crate::model::cell::Flag;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Queue {
    /// Arrivals before the present reading, newest first. All but the newest span at least their share of `max_wait`.
    pub batches: [Batch; BATCHES_PER_WAIT + 2],
    /// The backlog at the last step, as read or as modelled.
    pub backlog: f64,
    /// The part of `backlog` that is older than `max_wait`.
    late: f64,
    /// Whether `backlog` was read, rather than modelled.
    measured: Flag,
    ready: f64,
    /// Whether the queue was full and the fleet flat out.
    overloaded: Flag,
    /// The share of the stated capacity that replicas fail to deliver.
    overstated: f64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Batch {
    pub seconds: f64,
    pub work: f64,
}

impl Queue {
    pub fn efficiency(&self) -> f64 {
        within(1.0 - self.overstated, LEAST_EFFICIENCY, 1.0)
    }

    /// Whether the queue stays full even after allowing for much slower replicas.
    pub fn is_stuck(&self) -> bool {
        self.overloaded.get() && self.efficiency() < STUCK_EFFICIENCY
    }

    /// The ready count at the last step.
    pub fn ready(&self) -> f64 {
        at_least(self.ready, 0.0)
    }

    /// What is left of the last step's backlog. Below zero, it is capacity that was free for new arrivals.
    pub fn carried(&self, moment: &Moment) -> f64 {
        let before = if moment.time.resumed { 0.0 } else { self.backlog };
        before - moment.serving * self.efficiency() * moment.time.elapsed
    }

    /// The backlog that the last one and the arrivals since should have left.
    pub fn modelled(&self, moment: &Moment) -> f64 {
        within(self.carried(moment) + moment.accepted() * moment.time.elapsed, 0.0, self.unexpired(moment))
    }

    /// Whether a queue that cannot be served in time has failed to shorten, so that it may be dropping work.
    pub fn may_be_dropping(&self, backlog: f64, servable: f64) -> bool {
        backlog > FULL * at_least(servable, self.backlog)
    }

    /// With no rate to go by, a backlog that the fleet cannot serve in time still asks for growth.
    pub fn count_for_backlog(&self, moment: &Moment) -> Option<f64> {
        let work = moment.backlog? / self.efficiency();
        let seconds = at_least(moment.max_wait - moment.time.startup, moment.time.horizon);
        let late = work - moment.ready * moment.max_wait;
        let count = round_up(at_least(work / seconds, moment.ready + late / seconds));
        (count > moment.requested).then_some(count)
    }

    /// Work that arrived within `max_wait`, the present reading included: the most that can be waiting in time.
    fn unexpired(&self, moment: &Moment) -> f64 {
        let mut work = moment.accepted() * at_most(moment.time.elapsed, moment.max_wait);
        let mut left = moment.max_wait - moment.time.elapsed;
        for batch in &self.batches {
            if left <= 0.0 || moment.time.resumed {
                break;
            }
            work += if batch.seconds > left { batch.work * (left / batch.seconds) } else { batch.work };
            left -= batch.seconds;
        }
        work
    }

    /// The work that expired, or that a full queue refused, since the last step.
    fn overflow(&self, moment: &Moment, backlog: f64, unexpired: f64) -> f64 {
        let serving = moment.serving * self.efficiency();
        let unserved = self.carried(moment) + moment.accepted() * moment.time.elapsed;
        // A queue drops work once it is too old, or else as it arrives, once it could not be served in time.
        let starting = at_least(moment.requested, 1.0) * at_least(moment.max_wait - moment.time.startup, 0.0);
        let limit = at_most(at_least(serving * moment.max_wait, starting), unexpired);
        if moment.time.resumed || backlog < SATURATED * limit {
            return 0.0;
        }
        // Work already counted as lost may still be waiting, in a queue that drops nothing.
        at_least(unserved - self.late - within(backlog, limit, unexpired), 0.0)
    }

    /// Records the step and returns the work that it lost, shed work included.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn learn(&mut self, moment: &Moment, backlog: f64) -> f64 {
        let unexpired = self.unexpired(moment);
        let arrived = Batch { seconds: moment.time.elapsed, work: moment.accepted() * moment.time.elapsed };
        let shed = if moment.is_plausible() { moment.demand - moment.accepted() } else { 0.0 } * moment.time.elapsed;
        let lost = self.overflow(moment, backlog, unexpired) + shed;
        self.calibrate(moment, unexpired);

        if moment.time.resumed {
            self.batches.fill(Batch::zeroed());
        }
        let [newest, ..] = &mut self.batches;
        if newest.seconds < moment.max_wait / BATCHES_PER_WAIT as f64 {
            newest.seconds += arrived.seconds;
            newest.work += arrived.work;
        } else {
            push_front(&mut self.batches, arrived);
        }
        self.backlog = backlog;
        self.late = at_least(backlog - unexpired, 0.0);
        self.measured = Flag::new(moment.backlog.is_some());
        self.ready = moment.ready;
        lost
    }

    /// While the fleet is flat out, arrivals less the backlog's growth are what it served.
    fn calibrate(&mut self, moment: &Moment, unexpired: f64) {
        follow(&mut self.overstated, 0.0, moment.time.elapsed, EFFICIENCY_RECOVERY);
        let (estimate, backlog) = (self.efficiency(), moment.backlog.unwrap_or(0.0));
        let long = SATURATED * moment.max_wait * moment.ready * estimate + TINY;
        let flat_out = backlog > long && self.backlog > long;
        // A full queue may be dropping work, which looks like serving it.
        let full = backlog > long && backlog > FULL * unexpired;
        self.overloaded = Flag::new(full && flat_out);
        let comparable = moment.backlog.is_some() && self.measured.get() && !moment.time.resumed;
        if !comparable || moment.ready != self.ready || moment.ready * moment.time.elapsed <= 0.0 {
            return;
        }
        let observed = (moment.accepted() - (backlog - self.backlog) / moment.time.elapsed) / moment.ready;
        let evidence = if full && observed < estimate - EFFICIENCY_RESOLUTION {
            observed * CENSORED_SHARE
        } else if backlog <= FULL * unexpired && (flat_out || observed > estimate) {
            observed
        } else {
            return;
        };
        let evidence = within(evidence, estimate / EFFICIENCY_CLIP, EFFICIENCY_CLIP);
        follow(&mut self.overstated, 1.0 - evidence, moment.time.elapsed, EFFICIENCY_MEMORY * moment.time.horizon);
        self.overstated = within(self.overstated, 0.0, 1.0 - LEAST_EFFICIENCY);
    }
}
