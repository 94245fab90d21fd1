//! What the real fleet has shown of a replica's limit, which no policy need state. It bounds the model's cost.

use crate::policy::MAX_RULES;

/// A reading within this share of its highest is level with it. One that stays so for this long may be at a limit.
const LEVEL: f64 = 0.98;
const PLATEAU_MS: i64 = 600_000;

#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    /// The highest utilization that real replicas served within the budget, and the highest that modelled ones had.
    pub proven: f64,
    pub assumed: f64,
    /// One reading can be false, so a new high takes two.
    previous: f64,
    /// For each per-replica metric.
    pub plateaus: [Plateau; MAX_RULES],
}

#[derive(Clone, Copy, Default)]
pub(super) struct Plateau {
    highest: f64,
    since_ms: i64,
}

impl Plateau {
    /// Whether `measured` has stayed at the highest that it has been.
    pub fn watch(&mut self, measured: f64, now_ms: i64) -> bool {
        let is_level = (LEVEL * self.highest..=self.highest / LEVEL).contains(&measured);
        if !is_level {
            (self.highest, self.since_ms) = (self.highest.max(measured), now_ms);
        }
        is_level && now_ms - self.since_ms >= PLATEAU_MS
    }

    pub fn is_near(&self, measured: f64, share: f64) -> bool {
        measured >= share * self.highest
    }
}

impl Evidence {
    pub fn note(&mut self, measured: f64, is_well: bool, modelled: f64) {
        let served = if is_well { measured } else { 0.0 };
        self.proven = self.proven.max(served.min(core::mem::replace(&mut self.previous, served)));
        self.assumed = self.assumed.max(modelled);
    }

    /// The fleet that would do for `replicas` modelled ones, with no replica busier than has been served well.
    pub fn enough(&self, replicas: f64) -> f64 {
        let proven = if self.proven > 0.0 { self.proven } else { self.previous };
        if self.assumed > proven && replicas > 0.0 { replicas * self.assumed / proven } else { replicas }
    }
}
