//! Compiles the settings of the whole pipeline.

use crate::history::{MAX_HISTORY, entries_for, ring_size};
use crate::keys::{Key, key};
use crate::model::{Demands, Direction, Idle, Limit, Plan, RingSizes, Select};
use crate::peers::{self, kubernetes};
use crate::settings::{Refused, Section};

/// The HPA's sync period, down window and tolerance, which most users already know.
const INTERVAL_MS: u32 = 15_000;
const DOWN_WINDOW_MS: u32 = 300_000;
const DOWN_TOLERANCE: f64 = kubernetes::TOLERANCE;
/// Half of that, since a shortage costs more than a surplus.
const UP_TOLERANCE: f64 = 0.05;
/// A guess at a container's start, for policies that do not say.
const STARTUP_MS: u32 = 60_000;

const UP: [Key; 5] = [key::up_tolerance, key::up_window, key::up_cooldown, key::up_limit, key::up_select];
const DOWN: [Key; 5] = [key::down_tolerance, key::down_window, key::down_cooldown, key::down_limit, key::down_select];

/// The plan is filled in place, since it is large for a microcontroller's stack.
impl Plan {
    /// Sets everything that does not depend on the rules, in a default plan.
    pub(super) fn begin(&mut self, top: &Section) -> Result<(), Refused> {
        self.max = top.required(key::max, Section::whole)?;
        self.min = top.whole(key::min).unwrap_or(1);
        self.interval_ms = top.whole(key::interval).unwrap_or(INTERVAL_MS);
        // A scheduled action may raise a maximum of 0.
        top.ensure(self.max > 0 || top.has(key::aws_service), key::max, "must be at least 1")?;
        top.ensure(self.min <= self.max, key::min, "must not be above max")?;
        top.ensure(self.interval_ms > 0, key::interval, "must be above 0")?;
        let peer = peers::quirks(top)?;
        self.quirks = peer.unwrap_or_default();
        self.rewatch = top.choice(key::history, &[true, false]).unwrap_or(peer.is_none());
        self.pausable = top.flag(key::pausable).unwrap_or(peer.is_none());
        self.startup_ms = top.whole(key::startup).unwrap_or(STARTUP_MS);
        self.adopt_startup = top.flag(key::adopt_startup).unwrap_or(false);
        self.up.tolerance = if top.has(key::kubernetes_version) { kubernetes::TOLERANCE } else { UP_TOLERANCE };
        (self.down.tolerance, self.down.window_ms) = (DOWN_TOLERANCE, DOWN_WINDOW_MS);
        self.up.read(top, &UP, self.interval_ms)?;
        self.down.read(top, &DOWN, self.interval_ms)?;
        self.wake_budget_ms = top.whole(key::idle_wake_budget);
        self.admit_concurrency = top.number(key::admit_concurrency).unwrap_or(0.0);
        let (least, prepared) = (top.whole(key::warm_pool_min), top.whole(key::warm_pool_prepared));
        let usual = if self.quirks.warm_pool_fills_to_max { Self::UP_TO_MAX } else { 0 };
        self.warm_pool = least.or(prepared).map(|_| (least.unwrap_or(0), prepared.unwrap_or(usual)));
        Ok(())
    }

    /// Settles what depends on the rules.
    pub(super) fn finish(&mut self, top: &Section, demands: Demands) -> Result<(), Refused> {
        if !demands.damped && !self.down.explicit_window {
            self.down.window_ms = 0;
        }
        self.windows_start_empty = demands.holds_its_start && !demands.damped && !self.rewatch;
        self.idle = self.idle_level(top, demands)?;
        (self.fleet_span_ms, self.multiplies) = (demands.fleet_span_ms, demands.multiplies);
        let is_fixed = !self.quirks.windows_exceed_max && !demands.moves_max;
        self.window_ceiling = if is_fixed { self.max.saturating_add(1) } else { u32::MAX };
        let (up_ms, down_ms) = (i64::from(self.up.longest_limit_ms), i64::from(self.down.longest_limit_ms));
        // Where changes are overwritten, each direction's may fill a period of their own.
        let events_ms = if self.quirks.changes_overwritten && up_ms + down_ms > 0 {
            up_ms + down_ms + 2 * i64::from(self.interval_ms.min(2_000))
        } else {
            up_ms.max(down_ms)
        };
        let size_for = |span_ms| ring_size(span_ms, entries_for(span_ms, self.interval_ms));
        self.rings = RingSizes {
            highs: self.window_size(top, key::down_window, self.down.window_ms)?,
            lows: self.window_size(top, key::up_window, self.up.window_ms)?,
            events: size_for(events_ms),
            fleet: size_for(self.fleet_span_ms.into()),
        };
        self.full_rings = self.rings;
        Ok(())
    }

    fn idle_level(&self, top: &Section, demands: Demands) -> Result<Option<Idle>, Refused> {
        let (level, after_ms) = (top.whole(key::idle_replicas), top.whole(key::idle_after));
        let is_stated = level.or(after_ms).is_some();
        if self.quirks.never_idles {
            top.ensure(!is_stated, key::aws_service, "contradicts idle")?;
            return Ok(None);
        }
        if level.is_none() && self.min > 0 {
            top.ensure(after_ms.is_none(), key::idle_after, "needs min: 0 or idle.replicas")?;
            return Ok(None);
        }
        let key = if level.is_some() { key::idle_replicas } else { key::min };
        let replicas = level.unwrap_or(0);
        top.ensure(replicas < self.min.max(1), key, "must be below min")?;
        top.ensure(
            demands.wakes || demands.wakes_on_time,
            key,
            "needs a rule whose signal exists without replicas, or nothing could wake the workload",
        )?;
        let usual_ms = self.down.window_ms.max(demands.idle_after_ms);
        let least_ms = if replicas == 0 { demands.unseen_work_ms } else { 0 };
        let (stated, after_ms) = (after_ms.is_some(), after_ms.unwrap_or(usual_ms).max(least_ms));
        let idle = Idle { replicas, after_ms, stated, watched: demands.wakes };
        Ok((is_stated || !self.quirks.zero_is_a_count).then_some(idle))
    }

    fn window_size(&self, top: &Section, key: Key, window_ms: u32) -> Result<u16, Refused> {
        // A window holds each count once. Above a maximum that has been raised, entries may have to merge.
        let counts = if self.quirks.windows_exceed_max { usize::MAX } else { (self.max as usize).saturating_add(2) };
        let entries = entries_for(window_ms.into(), self.interval_ms).min(counts);
        top.ensure(entries <= MAX_HISTORY, key, "may span at most 4094 intervals")?;
        Ok(ring_size(window_ms.into(), entries))
    }
}

impl Direction {
    /// Replaces the defaults with what the policy says.
    fn read(&mut self, top: &Section, keys: &[Key; 5], interval_ms: u32) -> Result<(), Refused> {
        let &[tolerance, window, cooldown, limits, select] = keys;
        let (tolerance, window_ms) = (top.number(tolerance), top.whole(window));
        (self.explicit_tolerance, self.tolerance) = (tolerance.is_some(), tolerance.unwrap_or(self.tolerance));
        (self.explicit_window, self.window_ms) = (window_ms.is_some(), window_ms.unwrap_or(self.window_ms));
        self.cooldown_ms = top.whole(cooldown).unwrap_or(0);
        self.select = top.choice(select, &[Select::Strictest, Select::Loosest, Select::Disabled]).unwrap_or_default();
        for item in top.items(limits) {
            let Some(slot) = self.limits.get_mut(usize::from(self.limit_count)) else {
                return Err(top.too_many(limits, Self::MOST_LIMITS));
            };
            *slot = limit(&item, interval_ms)?;
            (self.limit_count, self.longest_limit_ms) = (self.limit_count + 1, self.longest_limit_ms.max(slot.per_ms));
        }
        Ok(())
    }
}

fn limit(item: &Section, interval_ms: u32) -> Result<Limit, Refused> {
    let allowance = match (item.number(key::limit_replicas), item.number(key::limit_percent)) {
        (Some(replicas), None) => replicas,
        (None, Some(percent)) => -percent,
        _ => return Err(item.invalid("needs either replicas or percent")),
    };
    let per_ms = item.required(key::limit_per, Section::whole)?;
    item.ensure(allowance != 0.0, key::limit_replicas, "must be at least 1")?;
    item.ensure(per_ms > 0, key::limit_per, "must be above 0")?;
    let fits = entries_for(per_ms.into(), interval_ms) <= MAX_HISTORY;
    item.ensure(fits, key::limit_per, "may span at most 4094 intervals")?;
    Ok(Limit { allowance, per_ms })
}
