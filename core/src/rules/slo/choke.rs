//! New replicas that make most requests slow, by choking something that they share, such as a database.
//!
//! With only requests in flight that reads as an overload, and more replicas would prolong it. So they are given back
//! first, which takes no start-up to try.

use bytemuck::{Pod, Zeroable};

use super::Reading;
use super::constants::{MAX_TRIAL, NEARLY_FULL, STEP};
use crate::estimate::arithmetic::{DAY, TINY, at_least, at_most, follow, round_up};
use crate::model::cell::Flag;

/// What a reading concludes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Finding {
    /// Most requests turned slow as new replicas came.
    Suspected,
    /// Most are fast again without them.
    Confirmed,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Choke {
    /// The replicas that serve and are not new.
    pub settled: f64,
    /// When requests were last served well: those, a replica's requests a second, the wait, and the seconds since.
    served_by: f64,
    throughput: f64,
    wait: f64,
    unwell_for: f64,
    /// Since then: whether new replicas may be to blame, and whether most requests have been slow without relief.
    has_suspects: Flag,
    was_slow: Flag,
    /// Whether they have been taken away, to see if that helps.
    pub is_retreating: Flag,
    /// The fleet before the last choke, or 0. It rises with time, since the cause may have gone.
    ceiling: f64,
    /// The seconds within which a recovery would be owed to giving back a failed trial's replicas.
    trial_failed_for: f64,
}

impl Choke {
    /// `share` of the requests are slow, and most have been for `slow_for` seconds. A replica has served `best` a second well.
    pub fn watch(&mut self, reading: &Reading, share: f64, is_well: bool, slow_for: f64, best: f64) -> Option<Finding> {
        let (time, is_slow) = (&reading.time, slow_for > 0.0);
        let throughput = reading.throughput();
        // An averaged reading shows a choke sooner than it shows all the replicas behind it.
        let replicas = at_least(reading.serving, reading.ready);
        // Near a fleet that has choked, even one more is suspect.
        let replicas = if self.ceiling > 0.0 { replicas - 0.5 } else { NEARLY_FULL * replicas };
        // Within a span of its start, slowness also grows by averaging alone.
        if !self.was_slow.get() && (self.unwell_for <= 0.0 || self.unwell_for > reading.span) {
            let is_no_surge = throughput < at_most(self.throughput / NEARLY_FULL, NEARLY_FULL * NEARLY_FULL * best);
            self.has_suspects = Flag::new(replicas > self.settled && is_no_surge);
        }
        let memory = if self.settled > 0.0 { 2.0 * time.horizon } else { 0.0 };
        follow(&mut self.settled, reading.serving, time.elapsed, memory);
        self.settled = at_most(self.settled, reading.serving);
        self.ceiling *= 1.0 + time.elapsed / DAY;

        let is_suspected = is_slow && self.has_suspects.get() && reading.wait() > MAX_TRIAL * self.wait;
        let is_confirmed = self.is_retreating.get() && !is_slow;
        let goes_on = self.is_retreating.get() && is_slow && slow_for <= reading.time_to_shrink();
        self.is_retreating = Flag::new(is_suspected || goes_on);
        self.has_suspects = Flag::new(self.has_suspects.get() && !is_suspected);
        self.was_slow = Flag::new(is_slow || (self.was_slow.get() && share > 0.25 && !is_well && !is_confirmed));
        self.unwell_for = if is_well { 0.0 } else { self.unwell_for + time.elapsed };
        if is_confirmed {
            self.ceiling = self.served_by;
        } else if !is_slow && self.trial_failed_for > 0.0 {
            self.ceiling = reading.requested;
        }
        self.trial_failed_for = if is_slow { at_least(self.trial_failed_for - time.elapsed, 0.0) } else { 0.0 };
        if is_well {
            (self.served_by, self.throughput, self.wait) = (self.settled, throughput, reading.wait());
        }
        is_suspected.then_some(Finding::Suspected).or(is_confirmed.then_some(Finding::Confirmed))
    }

    /// The most replicas to keep while the suspects are away, whatever a replica is believed to serve.
    pub fn retreat(&self, reading: &Reading, best: f64) -> f64 {
        let needed = STEP * reading.accepted / at_least(best, TINY);
        if self.is_retreating.get() { round_up(at_least(self.served_by, needed)) } else { f64::MAX }
    }

    /// The most replicas to plan for, where demand calls for `least`.
    pub fn most(&self, least: f64) -> f64 {
        match (self.is_retreating.get(), self.ceiling > 0.0) {
            (true, _) => self.served_by,
            (false, true) => at_least(libm::floor(self.ceiling), least),
            (false, false) => f64::MAX,
        }
    }

    /// The most replicas to try for an overload. The fleet before the last choke comes first.
    pub fn reach(&self, reading: &Reading) -> f64 {
        let ceiling = libm::round(self.ceiling);
        if round_up(reading.tried) < ceiling { ceiling } else { f64::MAX }
    }

    /// A trial has left most requests slow.
    pub fn note_failure(&mut self, reading: &Reading) {
        self.trial_failed_for = reading.time_to_shrink();
    }

    /// More replicas have cured slow requests.
    pub fn acquit(&mut self, reading: &Reading) {
        self.ceiling = if reading.serving > STEP * self.ceiling { 0.0 } else { self.ceiling };
    }
}
