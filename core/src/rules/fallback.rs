//! What a rule does once its signal has been dead for long enough.

use crate::keys::{Key, key};
use crate::model::Plan;
use crate::settings::{Refused, Section};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Static,
    Current,
    AtLeast,
    AtMost,
    GiveUp,
}

/// A rule's present run of failed reads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outage {
    pub failures: u32,
    pub lasted_ms: i64,
}

impl Outage {
    pub const NONE: Self = Self { failures: 0, lasted_ms: 0 };
}

/// Failed reads in a row after which a fallback applies, as in KEDA's manual.
const USUAL_FAILURES: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Fallback {
    mode: Mode,
    pub replicas: u32,
    /// `u32::MAX` where only time counts.
    failures: u32,
    after_ms: Option<u32>,
}

impl Fallback {
    /// The rule's own fallback, or else the policy's.
    pub fn compile(rule: &Section, plan: &Plan) -> Result<Option<Self>, Refused> {
        const KEYS: [Key; 4] =
            [key::fallback_failures, key::fallback_after, key::fallback_replicas, key::fallback_mode];
        let given = |section: &Section| KEYS.into_iter().any(|key| section.has(key));
        let section = if given(rule) { *rule } else { rule.top_of_policy() };
        if !given(&section) {
            return Ok(None);
        }
        let modes = [Mode::Static, Mode::Current, Mode::AtLeast, Mode::AtMost, Mode::GiveUp];
        let mode = section.choice(key::fallback_mode, &modes).unwrap_or(Mode::Static);
        let replicas = section.whole(key::fallback_replicas);
        let counted = !matches!(mode, Mode::Current | Mode::GiveUp);
        section.ensure(
            replicas.is_some() || !counted,
            key::fallback_replicas,
            "is required unless mode is current or give_up",
        )?;
        section.ensure(
            replicas.is_none() || mode != Mode::GiveUp,
            key::fallback_replicas,
            "contradicts mode give_up",
        )?;
        let within = plan.quirks.fallback_may_exceed_max || replicas.is_none_or(|replicas| replicas <= plan.max);
        section.ensure(within, key::fallback_replicas, "must not be above max")?;
        let after_ms = section.whole(key::fallback_after);
        let failures =
            section.whole(key::fallback_failures).unwrap_or(if after_ms.is_some() { u32::MAX } else { USUAL_FAILURES });
        Ok(Some(Self { mode, replicas: replicas.unwrap_or(0), failures, after_ms }))
    }

    pub fn is_due(&self, outage: &Outage) -> bool {
        outage.failures > self.failures || self.after_ms.is_some_and(|after_ms| outage.lasted_ms >= after_ms.into())
    }

    /// The count to propose, or `None` to give up on the signal.
    pub fn count(&self, current: u32) -> Option<u32> {
        match self.mode {
            Mode::Static => Some(self.replicas),
            Mode::Current => Some(current),
            Mode::AtLeast => Some(current.max(self.replicas)),
            Mode::AtMost => Some(current.min(self.replicas)),
            Mode::GiveUp => None,
        }
    }
}
