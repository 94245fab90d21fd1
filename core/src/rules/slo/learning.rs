//! What the slow requests teach, once a step has decided.

use super::capacity::Fleet;
use super::choke::Finding;
use super::constants::{LEEWAY, NEARLY_FULL, OVERLOAD, STEP};
use super::trial::{Seen, Verdict};
use super::{Learned, Reading};
use crate::estimate::arithmetic::{TINY, at_least, at_most, within};
use crate::model::cell::Flag;

impl Learned {
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn learn(&mut self, reading: &Reading, fleet: &Fleet, demand: f64) {
        let (Some(rate), Some(slow)) = (reading.rate, reading.slow) else { return };
        self.slowness.check(reading);
        let (share, own, budget) = (within(slow / at_least(rate, TINY), 0.0, 1.0), self.slowness.own(), reading.budget);

        let Some(gauge) = reading.gauge else { return };
        // Headroom would not have saved requests that are slow in any fleet, or while it could not grow.
        if own < OVERLOAD && !reading.at_max {
            let spent = (share - own) / self.slowness.allowance(budget);
            self.budget.steer(&reading.time, self.requests(reading, demand), spent);
        }

        let sure = reading.share_of(rate).unwrap_or(0.0);
        let excess = sure - self.excused(fleet);
        let is_slow = reading.is_overload(excess);
        let is_choked = self.watch_spell(reading, share, share <= 0.5 && !is_slow, demand);
        let is_unproven = self.capacity.is_unproven();
        let (is_searching, slow_for) = (self.search.is_on(), self.search.slow_for);
        let is_queueing = is_unproven && self.search.has_lengthened(reading);
        let goodput = &self.goodput;
        let seen =
            &Seen { fleet, gauge, demand, share, own, is_unproven, is_searching, is_queueing, goodput, slow_for };
        self.capacity.learn(reading, fleet, sure, is_slow);
        if is_choked {
            self.trial = bytemuck::Zeroable::zeroed();
            self.slowness.accept(reading, 1.0);
            self.slowness.retry_within(reading, 0.0);
            self.budget.forgive();
        } else if !self.trial.is_open(reading, excess) {
            match self.trial.advance(reading, seen) {
                Some(Verdict::Eased) => self.capacity.remeasure(),
                // Beside a large share of the service's own, noise can pass for a cure.
                Some(Verdict::Recovered) if self.search.slow_for > 0.0 => {}
                Some(Verdict::Recovered) => self.learn_from_cure(reading, fleet, share),
                Some(Verdict::Futile(share)) => self.learn_from_failure(reading, share, is_unproven),
                None => {}
            }
        } else if is_slow || (self.slowness.needs_trial(budget) && STEP * reading.serving <= self.choke.most(0.0)) {
            self.budget.mark();
            // Overload may already have made some of the replicas unready.
            let replicas = at_least(at_most(self.capacity.warm, reading.requested), reading.serving);
            self.trial.begin(reading, seen, replicas, if is_slow { share } else { self.slowness.background });
            self.trial.has_queued = Flag::new(is_slow && share > 0.25 && self.capacity.is_long(reading));
            self.trial.follows_shrinking = Flag::new(self.capacity.warm > LEEWAY * reading.requested);
        } else {
            self.slowness.wait(reading);
            if !fleet.warming && (!fleet.full || demand < reading.serving) {
                let expected = self.slowness.curve(budget, demand, self.mean).at(reading.serving - demand);
                self.slowness.learn(reading, share, expected);
            }
        }
    }

    /// Follows what only matters without utilization. Returns whether new replicas seem to have choked the service.
    fn watch_spell(&mut self, reading: &Reading, share: f64, is_well: bool, demand: f64) -> bool {
        if reading.has_utilization || reading.accepted <= 0.0 {
            return false;
        }
        // Replicas that go take their queues with them, which is no cure while most requests are not served.
        let served = reading.served.filter(|_| self.search.slow_for > 0.0).map_or(1.0, |it| it / reading.accepted);
        let (share, is_well) = (at_least(share, 1.0 - served), is_well && served >= 0.5);
        let is_long = self.capacity.is_long(reading);
        self.search.watch(reading, share, is_long, self.capacity.is_unproven());
        self.goodput.watch(reading, share, is_long);
        let finding = self.choke.watch(reading, share, is_well, self.search.slow_for, self.capacity.best);
        if self.choke.is_retreating.get() {
            self.search.pause();
        }
        if finding == Some(Finding::Confirmed) {
            self.capacity.revert(reading);
        }
        let needed = at_most(libm::round(self.choke.settled), LEEWAY * demand);
        self.fallback.watch(reading, is_well, needed, self.search.slow_for);
        finding == Some(Finding::Suspected)
    }

    /// More replicas have left `share` of the requests slow.
    fn learn_from_failure(&mut self, reading: &Reading, share: f64, is_unproven: bool) {
        self.slowness.accept(reading, share);
        self.budget.forgive();
        self.search.fail(reading, is_unproven);
        if share <= 0.5 {
            return self.learn_from_relapse(reading, share);
        }
        self.capacity.revert(reading);
        if !reading.has_utilization {
            self.choke.note_failure(reading);
            self.slowness.retry_within(reading, self.search.due_in(reading, is_unproven));
        }
    }

    /// One cure may be a dependency that recovered. If most requests then turn slow as the fleet shrinks, it was not.
    fn learn_from_relapse(&mut self, reading: &Reading, share: f64) {
        if self.trial.follows_shrinking.get() && self.trial.too_many > 0.0 && !reading.has_utilization {
            let duration = if reading.is_overload(share) { reading.wait() } else { self.capacity.cost };
            self.capacity.reprice(duration, NEARLY_FULL * self.trial.too_many);
            self.clock.interrupt();
        }
    }

    /// If some requests were slow, the margin was too thin. If most were, replicas were at their limit.
    fn learn_from_cure(&mut self, reading: &Reading, fleet: &Fleet, share: f64) {
        self.choke.acquit(reading);
        let (overload, limit) = (&self.trial.overload, &mut self.capacity.limit);
        if self.slowness.needs_trial(reading.budget) {
            self.slowness.widen(reading.budget);
        }
        // A brief queue may be noise, which is what the budget is for.
        let was_full = overload.share > 0.5 || (self.trial.has_queued.get() && self.budget.used(reading.budget) > 1.0);
        if was_full && (overload.pinned.get() || fleet.level < NEARLY_FULL * overload.level) {
            let (trusted, scale) = (limit.full, if reading.has_utilization { 1.0 } else { self.capacity.cost });
            limit.confirm(reading, overload, overload.level * scale, fleet.level * scale);
            if limit.full * STEP < trusted {
                // Demand now reads higher, which is no surge.
                self.clock.interrupt();
            }
        }
        self.learn_from_relapse(reading, share);
    }
}
