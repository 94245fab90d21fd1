//! Finds out whether replicas cure slow requests, by trying some.

use bytemuck::{Pod, Zeroable};

use super::Reading;
use super::capacity::Fleet;
use super::constants::{EVIDENCE, MAX_TRIAL, NEARLY_FULL, OVERLOAD, STEP};
use super::goodput::Goodput;
use super::limit::Overload;
use crate::estimate::arithmetic::{at_least, at_most, follow, round_up};
use crate::estimate::constants::SHORTEST_HORIZON;
use crate::model::cell::{Count, Flag};

/// Each phase but the first ends by the clock.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Calm,
    /// More replicas have been asked for, and the readings do not show them yet.
    Waiting,
    /// The readings show whether they help.
    Judging,
    /// Requests are faster again, and the readings are settling.
    Recovering,
}

/// What a reading concludes.
pub(super) enum Verdict {
    Eased,
    Recovered,
    /// This share is slow in any fleet.
    Futile(f64),
}

/// One whole reading. `share` of the requests were slow, and `own` is the share that is slow in any fleet.
pub(super) struct Seen<'a> {
    pub fleet: &'a Fleet,
    pub goodput: &'a Goodput,
    pub gauge: f64,
    pub demand: f64,
    pub share: f64,
    pub own: f64,
    pub is_unproven: bool,
    /// A [search](super::search) is growing the fleet.
    pub is_searching: bool,
    /// No fleet has served well, and the wait has grown.
    pub is_queueing: bool,
    /// Seconds for which most requests have been slow.
    pub slow_for: f64,
}

impl Seen<'_> {
    fn figures(&self, reading: &Reading) -> [f64; 3] {
        [self.gauge, self.share, reading.serving]
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Trial {
    phase: Count,
    /// Seconds in this phase, and the time of the last reading.
    elapsed: f64,
    read_at: f64,
    pub overload: Overload,
    /// The replicas that were not enough at first, and those now on trial.
    base: f64,
    replicas: f64,
    /// The gauge, the slow share and the replicas: before this round, and since its replicas came.
    before: [f64; 3],
    after: [f64; 3],
    /// Whether it began without an overload, and just after the fleet had shrunk by much.
    is_slight: Flag,
    pub follows_shrinking: Flag,
    /// Whether many requests were slow when it began, and lasted as in a queue.
    pub has_queued: Flag,
    /// A replica's requests a second when most were last slow, or 0.
    pub too_many: f64,
    /// The slow share and a replica's requests a second at the deepest lull, or zeros.
    lull: [f64; 2],
}

impl Trial {
    /// A trial that has gone without readings is over.
    pub fn phase(&self, Reading { time, .. }: &Reading) -> Phase {
        let phases = [Phase::Calm, Phase::Waiting, Phase::Judging, Phase::Recovering];
        let is_watched = time.now - self.read_at < time.elapsed + 2.0 * time.horizon;
        phases.get(self.phase.get() as usize).copied().filter(|_| is_watched).unwrap_or(Phase::Calm)
    }

    fn enter(&mut self, phase: Phase) {
        (self.phase, self.elapsed) = (Count::new(phase as u32), 0.0);
    }

    /// Whether an overload calls for a new trial. One that began with a small slow share is too slow and too small.
    pub fn is_open(&self, reading: &Reading, excess: f64) -> bool {
        self.phase(reading) == Phase::Calm || (self.is_slight.get() && excess > 0.5)
    }

    /// The count to keep while the trial lasts.
    pub fn floor(&self, reading: &Reading) -> f64 {
        let floor = at_least(self.replicas, at_most(reading.serving, reading.requested));
        if self.phase(reading) == Phase::Calm { 0.0 } else { floor }
    }

    /// `share` of the requests are slow with `base` replicas.
    pub fn begin(&mut self, reading: &Reading, seen: &Seen, base: f64, share: f64) {
        let (before, read_at) = ([seen.gauge, share, reading.serving], reading.time.now);
        *self = Self { base, replicas: round_up(STEP * base), before, read_at, ..Self::zeroed() };
        self.overload.level = seen.fleet.level;
        self.is_slight = Flag::new(!seen.is_searching && !reading.is_overload(share - seen.own));
        self.enter(Phase::Waiting);
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn advance(&mut self, reading: &Reading, seen: &Seen) -> Option<Verdict> {
        let (time, phase) = (&reading.time, self.phase(reading));
        (self.elapsed, self.read_at) = (at_least(self.elapsed, 0.0) + time.elapsed, time.now);
        let (excess, now) = (self.before[1] - seen.own, seen.share - seen.own);
        let is_telling = excess * reading.accepted * reading.span >= EVIDENCE;
        // A small difference is lost in readings that are averaged for longer than the policy says.
        let wait = time.horizon * if reading.is_overload(excess) { 1.0 } else { MAX_TRIAL };
        let average = |means: &mut [f64; 3], memory| {
            for (mean, value) in means.iter_mut().zip(seen.figures(reading)) {
                follow(mean, value, time.elapsed, memory);
            }
        };
        if seen.share > 0.5 && (!seen.is_searching || self.too_many <= 0.0) {
            self.too_many = reading.tried_throughput();
        }
        let has_worsened = !reading.has_utilization && self.has_worsened(reading, seen.share);
        let (overload, fleet, is_slow) = (&mut self.overload, seen.fleet, is_telling && now > excess / 2.0);
        let has_soared = !reading.has_utilization && seen.gauge > MAX_TRIAL * self.before[0];
        let is_long = seen.slow_for > 2.0 * time.horizon;
        match phase {
            Phase::Recovering if is_slow && reading.is_overload(now) => self.enter(Phase::Waiting),
            Phase::Recovering if self.elapsed >= 2.0 * time.horizon => return self.end(Verdict::Recovered),
            Phase::Calm | Phase::Recovering => {}
            _ if is_telling && now < excess / 4.0 => {
                if phase == Phase::Judging || self.elapsed >= time.startup || overload.outlasted.get() {
                    overload.outlasted = Flag::new(true);
                    // Those still to come are not needed, and may choke a dependency that has just recovered.
                    self.replicas = at_most(self.replicas, round_up(reading.serving));
                } else {
                    self.replicas = 0.0;
                }
                return self.end(Verdict::Eased);
            }
            // No queue grows this fast once it is long, so the new replicas choke something that they share.
            _ if is_slow && has_soared && is_long => return self.end(Verdict::Futile(seen.share)),
            _ if seen.goodput.is_flat() && (is_slow || seen.share > 0.5) => {
                return self.end(Verdict::Futile(seen.share));
            }
            _ if seen.is_searching => self.follow_search(reading, seen),
            _ if has_worsened && self.elapsed >= at_least(reading.span, SHORTEST_HORIZON / 4.0) => {
                return self.end(Verdict::Futile(seen.share));
            }
            Phase::Waiting if self.elapsed >= wait + reading.span / 2.0 => self.enter(Phase::Judging),
            Phase::Waiting => {
                // Replicas that were new when it began may be cold, or may have found a queue, so they show no limit.
                if reading.serving < STEP * self.base && !overload.outlasted.get() && (fleet.full || !fleet.warming) {
                    overload.level = at_least(overload.level, fleet.level);
                    overload.share = at_least(overload.share, if fleet.full { seen.share } else { now });
                    overload.pinned = Flag::new(overload.pinned.get() || fleet.full);
                }
                if self.elapsed <= time.startup {
                    let memory = if reading.is_overload(excess) { self.elapsed } else { reading.time_to_tell(excess) };
                    average(&mut self.before, memory);
                }
            }
            Phase::Judging => {
                average(&mut self.after, self.elapsed);
                if self.elapsed >= reading.time_to_tell(excess / 4.0) {
                    return self.judge(reading, seen);
                }
            }
        }
        None
    }

    fn end(&mut self, verdict: Verdict) -> Option<Verdict> {
        self.enter(if matches!(verdict, Verdict::Eased) { Phase::Recovering } else { Phase::Calm });
        Some(verdict)
    }

    /// Whether fewer replicas did better during a lull in this trial, so that the new ones make things worse.
    fn has_worsened(&mut self, reading: &Reading, share: f64) -> bool {
        let ([least, throughput], now) = (self.lull, reading.throughput());
        if share * STEP < self.overload.share && (share < least || throughput <= 0.0) {
            self.lull = [share, now];
        }
        share > at_least(STEP * least, 0.5) && now < NEARLY_FULL * throughput
    }

    /// While a search grows the fleet there is nothing to judge, and each larger fleet begins a round.
    fn follow_search(&mut self, reading: &Reading, seen: &Seen) {
        if reading.serving >= STEP * self.before[2] {
            self.before = seen.figures(reading);
        }
        if reading.requested > self.replicas {
            self.too_many = reading.tried_throughput();
            self.overload.level = self.too_many;
        }
        (self.replicas, self.before[1]) = (at_least(self.replicas, reading.requested), seen.share);
        self.overload.share = at_least(self.overload.share, seen.share);
        if self.overload.outlasted.get() || self.elapsed >= reading.time.startup {
            self.overload.outlasted = Flag::new(true);
            self.enter(Phase::Waiting);
        }
    }

    /// Ends a round: with a verdict, or with another round.
    fn judge(&mut self, reading: &Reading, seen: &Seen) -> Option<Verdict> {
        let ([gauge_before, before, served_before], [gauge, after, served]) = (self.before, self.after);
        let fleet = seen.fleet;
        let (excess, helped) = (at_most(after - seen.own, 1.0), after < before / STEP);
        // Most may still be slow, but only a fleet that was too small has far more fast requests once it has grown.
        let worst = if self.overload.outlasted.get() { before } else { at_least(before, self.overload.share) };
        let is_short = !reading.has_utilization && after > 0.5 && 1.0 - after > 2.0 * (1.0 - worst) + OVERLOAD / 2.0;
        self.overload.outlasted = Flag::new(true);
        if helped && !reading.is_overload(excess) {
            return self.end(Verdict::Eased);
        }
        // A gauge that is still falling is a queue that drains.
        let helped = helped || (reading.is_overload(excess) && seen.gauge < NEARLY_FULL * NEARLY_FULL * gauge);
        // A gauge that stays put as replicas come is at its limit.
        let pinned = reading.is_overload(excess) && !fleet.may_be_idle && gauge >= NEARLY_FULL * gauge_before;
        // A hang's requests in flight are shared among the replicas, so a few more of those leave it nearly level too.
        let few = if reading.has_utilization { NEARLY_FULL } else { NEARLY_FULL * NEARLY_FULL };
        let is_level = (is_short || (pinned && gauge * NEARLY_FULL <= gauge_before)) && served * few > served_before;
        self.base = if is_level { at_least(self.base, reading.serving) } else { self.base };
        let is_capped = seen.is_queueing && reading.at_max;
        let is_full = is_level || is_capped || (fleet.full && reading.is_overload(after));
        // Requests in flight can fall though it is, so as many are tried as are needed if no slow one was served.
        let may_queue = !reading.has_utilization && (fleet.may_be_full || seen.is_unproven);
        let unserved = if pinned { 1.0 } else { excess * f64::from(may_queue) };
        let base = at_least(self.base, seen.demand);
        let needed = if self.overload.pinned.get() { base } else { at_most(base, STEP * seen.demand) };
        let most = needed / at_least(1.0 - unserved, 1.0 / MAX_TRIAL);
        let most = if helped || is_full { MAX_TRIAL * at_least(reading.serving, base) } else { most };
        if !helped && !is_full && (unserved <= 0.0 || self.replicas * STEP >= most) {
            return self.end(Verdict::Futile(after));
        }
        let step = if helped && !is_short { 1.0 } else { at_least(1.0 + excess * excess, STEP) };
        self.replicas = round_up(at_most(at_least(self.replicas, reading.tried) * step, most));
        self.overload.pinned = Flag::new(self.overload.pinned.get() || is_level);
        (self.overload.level, self.before) = (at_most(self.overload.level, fleet.level), self.after);
        self.enter(Phase::Waiting);
        None
    }
}
