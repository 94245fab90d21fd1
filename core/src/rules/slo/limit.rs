//! What the gauge reads on a full replica.

use bytemuck::{Pod, Zeroable};

use super::Reading;
use super::constants::{INCIDENT_TIME, LEEWAY, LIMIT_MEMORY, MAX_TRUST, NEARLY_FULL, STEP, TRUST_TIME};
use crate::estimate::arithmetic::{TINY, at_least, at_most, within};
use crate::estimate::constants::SETTLING;
use crate::model::cell::Flag;

/// What the slowness was like before replicas cured it.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Overload {
    /// The load on a replica, and the highest slow share.
    pub level: f64,
    pub share: f64,
    /// Whether it lasted until replicas came, and whether the gauge was at its limit.
    pub outlasted: Flag,
    pub pinned: Flag,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Limit {
    /// The gauge that a replica is trusted with, or 0 before the first reading, and the highest seen.
    pub full: f64,
    pub highest: f64,
    /// The highest that was served well since replicas last cured an overload.
    proven: f64,
    /// One reading can be false, so a new high takes two.
    previous: f64,
    /// Seconds for which `highest` is known to be the limit.
    pub known_for: f64,
}

impl Limit {
    /// Whether there has been no reading, or only first ones so unlike this that they cannot all be true.
    pub fn is_blank(&self, reading: &Reading) -> bool {
        let was_absurd = reading.gauge.is_some_and(|gauge| self.highest > 1e3 * at_least(gauge, 1.0));
        self.full <= 0.0 || (was_absurd && reading.time.age < SETTLING)
    }

    /// How many times too high `full` may be, for all that a slow fleet shows.
    pub fn doubt(&self, reading: &Reading) -> f64 {
        if reading.has_utilization { 1.0 } else { within(self.full / self.highest, 1.0, LEEWAY) }
    }

    /// Whether utilization is at a limit that has shown, or stays at 1, which needs no showing.
    pub fn is_reached(&self, reading: &Reading) -> bool {
        let is_share = self.highest * NEARLY_FULL <= 1.0 || (NEARLY_FULL..1.0 / NEARLY_FULL).contains(&self.previous);
        let known = if self.known_for > 0.0 { self.highest } else { f64::MAX };
        let limit = if is_share { at_most(known, 1.0) } else { known };
        reading.has_utilization && reading.gauge >= Some(NEARLY_FULL * limit)
    }

    /// Utilization is not trusted beyond 1 until it has read more.
    pub fn trust(&mut self, reading: &Reading, full: f64) {
        let is_share = reading.has_utilization && self.highest * NEARLY_FULL <= 1.0 && self.proven <= 1.0;
        self.full = at_least(if is_share { at_most(full, 1.0) } else { full }, self.highest);
    }

    /// Takes in a gauge that a replica reached, and whether it served that `well`.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn learn(&mut self, reading: &Reading, gauge: f64, well: bool) {
        let (gauge, elapsed) = (at_most(gauge, core::mem::replace(&mut self.previous, gauge)), reading.time.elapsed);
        let is_disproved = gauge * NEARLY_FULL > self.highest;
        self.known_for = if is_disproved { 0.0 } else { within(self.known_for - elapsed, 0.0, LIMIT_MEMORY) };
        if self.known_for <= 0.0 || reading.has_utilization {
            self.highest = at_least(self.highest, gauge);
        }
        self.proven = at_least(self.proven, if well { gauge } else { 0.0 });
        let most = self.highest * if reading.has_utilization { LEEWAY * LEEWAY } else { MAX_TRUST };
        let grown = within(self.full * (1.0 + elapsed / TRUST_TIME), self.highest / NEARLY_FULL, most);
        self.trust(reading, at_least(self.full, if well && self.known_for <= 0.0 { grown } else { 0.0 }));
    }

    /// Most requests were slow at the gauge that `failed`, and are not at the one that `holds` now.
    ///
    /// It may be chance that they recovered. So a limit below what was served before takes two cures to believe, or a
    /// gauge that stayed put as replicas came, and lasts long only once it has been reached again from below.
    pub fn confirm(&mut self, reading: &Reading, overload: &Overload, failed: f64, holds: f64) {
        let (cured, pinned) = (overload.outlasted.get(), overload.pinned.get());
        let served = if cured { core::mem::take(&mut self.proven) } else { self.highest };
        let is_lower = failed < NEARLY_FULL * self.highest;
        if is_lower && !cured && !pinned {
            return;
        } else if failed >= STEP * self.highest && failed * NEARLY_FULL > self.full {
            // A surge far beyond what was served shows no limit, but the approach to it starts again.
            return self.full = self.highest;
        }
        let lowers = is_lower && (pinned || failed >= NEARLY_FULL * served);
        if lowers || self.known_for <= 0.0 {
            self.known_for = if is_lower { INCIDENT_TIME } else { LIMIT_MEMORY };
        }
        // Only utilization stops at the limit. With requests in flight, that is somewhere below what failed.
        let limit = match (reading.has_utilization, lowers) {
            (true, true) => failed,
            (false, true) => holds,
            (false, false) if !is_lower => NEARLY_FULL * failed,
            _ => self.highest,
        };
        self.highest = within(limit, TINY, self.highest);
        self.full = self.highest;
    }

    /// Takes a `gauge` that holds for the limit, for a while.
    pub fn lower(&mut self, gauge: f64) {
        self.highest = within(gauge, TINY, self.highest);
        (self.full, self.known_for) = (self.highest, INCIDENT_TIME);
    }

    /// Raises a limit that has shown only once to a gauge that has been `borne`.
    pub fn retract(&mut self, borne: f64) {
        if (TINY..=INCIDENT_TIME).contains(&self.known_for) && borne > self.highest {
            (self.highest, self.full) = (borne, borne);
        }
    }

    pub fn rescale(&mut self, ratio: f64) {
        for gauge in [&mut self.full, &mut self.highest, &mut self.proven, &mut self.previous] {
            *gauge *= ratio;
        }
    }
}
