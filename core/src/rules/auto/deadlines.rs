//! For work that can wait out a start-up: no headroom, only enough replicas to serve what is queued in time.

use bytemuck::{Pod, Zeroable};

use super::Moment;
use super::budget::Budget;
use super::constants::{
    CATCH_UPS_PER_HORIZON, CONTINUING, LEAST_GROWTH, LEAST_MARGIN, MARGIN_PER_FACTOR, MOST_MARGIN, NEGLIGIBLE_NEED,
    SHRINK_PRICE,
};
use super::queue::Queue;
use crate::estimate::Timing;
use crate::estimate::arithmetic::{TINY, at_least, at_most, round_up, within};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Deadlines {
    requested: f64,
    /// Replica-seconds until every requested replica serves.
    starting: f64,
    /// Replica-seconds for which the fleet has been larger than it needs to be.
    surplus: f64,
}

/// The least time in which new replicas are asked to make up a shortfall.
fn shortest_catch_up(moment: &Moment) -> f64 {
    at_least(moment.time.interval, moment.time.horizon / CATCH_UPS_PER_HORIZON)
}

impl Deadlines {
    pub fn apply_to(moment: &Moment) -> bool {
        moment.backlog.is_some() && moment.max_wait >= moment.time.startup + shortest_catch_up(moment)
    }

    /// The start-up time that was still to come just after the last step. Shrinking cancels the newest replicas.
    fn remaining(&self, time: &Timing, requested: f64) -> f64 {
        let change = requested - self.requested;
        self.starting + change * if change > 0.0 { time.startup } else { at_least(time.startup - time.elapsed, 0.0) }
    }

    /// The mean count that has served since the last step, where some replicas may have been ready for only part of it.
    pub fn serving(&self, time: &Timing, requested: f64, ready: f64, earlier_ready: f64) -> f64 {
        let (pending, added) = (at_least(requested - ready, 0.0), at_least(requested - self.requested, 0.0));
        let older = at_least(pending - added, 0.0);
        // Whatever start-up time those still pending cannot account for was spent by those that are now ready.
        let theirs = (pending - older) * time.startup + older * at_least(time.startup - time.elapsed, 0.0);
        let spent = (self.remaining(time, requested) - theirs) / at_least(time.elapsed, TINY);
        ready - if time.resumed { 0.0 } else { within(spent, 0.0, at_least(ready - earlier_ready, 0.0)) }
    }

    /// Keeps track of the replicas that are starting, and says whether the requested count has changed.
    pub fn observe(&mut self, moment: &Moment) -> bool {
        let pending = at_least(moment.requested - moment.ready, 0.0);
        let starting = self.remaining(&moment.time, moment.requested) - pending * moment.time.elapsed;
        self.starting = within(starting, 0.0, pending * moment.time.startup);
        let changed = core::mem::replace(&mut self.requested, moment.requested) != moment.requested;
        if changed {
            self.surplus = 0.0;
        }
        changed
    }

    /// The work that a fleet of `count` can do in the next `seconds`, beyond what its ready replicas can.
    pub fn coming(&self, moment: &Moment, count: f64, seconds: f64) -> f64 {
        let pending = at_least(moment.requested - moment.ready, 0.0);
        let added = at_least(count - at_least(moment.requested, moment.ready), 0.0);
        at_least(pending * seconds - self.starting, 0.0) + added * at_least(seconds - moment.time.startup, 0.0)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn count(&mut self, moment: &Moment, queue: &Queue, backlog: f64, recent: f64, budget: &Budget) -> f64 {
        let needed = self.needed(moment, queue, backlog, budget.safety_factor());
        let needed = at_least(needed, recent * budget.prior_weight() - NEGLIGIBLE_NEED);
        if round_up(needed) > moment.requested {
            self.surplus = 0.0;
            return at_least(round_up(needed), libm::floor(moment.requested * LEAST_GROWTH));
        }
        let comfortable =
            (backlog / (moment.max_wait - moment.time.startup) + CONTINUING * recent) / queue.efficiency();
        let least = at_least(round_up(needed), if backlog > 0.0 || moment.demand > 0.0 { 1.0 } else { 0.0 });
        let enough = at_least(round_up(comfortable - NEGLIGIBLE_NEED), least);
        if enough >= moment.requested {
            self.surplus = 0.0;
            return at_least(moment.requested, least);
        }
        self.surplus += (moment.requested - at_least(comfortable, needed)) * moment.watched;
        if self.surplus <= SHRINK_PRICE * moment.time.horizon * libm::sqrt(moment.requested) {
            return moment.requested;
        }
        enough
    }

    /// The fewest replicas that serve every part of the backlog before it expires.
    fn needed(&self, moment: &Moment, queue: &Queue, backlog: f64, factor: f64) -> f64 {
        let to_spare = moment.max_wait - moment.time.startup - shortest_catch_up(moment);
        let mut left = moment.max_wait - to_spare * within(factor * MARGIN_PER_FACTOR, LEAST_MARGIN, MOST_MARGIN);
        let mut needed = self.count_for(moment, backlog / queue.efficiency(), left);
        let mut older = at_most(queue.carried(moment), backlog);
        for batch in &queue.batches {
            if older <= 0.0 {
                break;
            }
            // A batch falls due with its first reading.
            left -= batch.seconds;
            let due_in = left - moment.time.elapsed + at_most(moment.time.interval, batch.seconds);
            needed = at_least(needed, self.count_for(moment, older / queue.efficiency(), due_in));
            older -= batch.work;
        }
        needed
    }

    /// The count that serves `work` within `seconds` or, where new replicas come too late for that, soon after.
    fn count_for(&self, moment: &Moment, work: f64, seconds: f64) -> f64 {
        if work <= TINY {
            return 0.0;
        }
        let work = work + self.starting;
        let left = seconds - moment.time.startup;
        let catch_up = if left < 0.0 { moment.time.horizon } else { at_least(left, shortest_catch_up(moment)) };
        let short = work - moment.requested * (moment.time.startup + catch_up);
        if short > 0.0 {
            moment.requested + short / catch_up
        } else {
            at_most(work / at_least(seconds, moment.time.interval), moment.requested)
        }
    }
}
