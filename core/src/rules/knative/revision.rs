//! Whether a revision is activating, active or inactive, and so when its last pod may go.
//!
//! It follows `handleScaleToZero` in `pkg/reconciler/autoscaling/kpa/scaler.go` and `computeActiveCondition` in `kpa.go`.

use bytemuck::{Pod, Zeroable};

use crate::model::cell::Time;

/// Knative waits this long beyond the progress deadline, so that the Deployment can report why it failed.
const DEADLINE_MARGIN_MS: i64 = 30_000;

/// How long each state lasts once nothing asks for pods.
#[derive(Clone, Copy, Debug)]
pub(super) struct Periods {
    pub deadline_ms: u32,
    pub window_ms: u32,
    pub retention_ms: u32,
    pub grace_ms: u32,
}

/// It is activating if only `starting_since` is set, active if both are, and otherwise inactive.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Revision {
    starting_since: Time,
    /// When it became active or inactive.
    settled_since: Time,
}

/// The decider's answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wish {
    Unknown,
    Zero,
    Pods,
}

/// The pods that must stay although nothing asks for them, and for how long.
#[derive(Clone, Copy, Default)]
pub(super) struct Hold {
    pub replicas: u32,
    pub left_ms: i64,
}

impl Revision {
    pub fn is_inactive(&self) -> bool {
        self.starting_since.is_never()
    }

    pub fn activate(&mut self, now: i64) {
        if self.is_inactive() || !self.settled_since.is_never() {
            *self = Self { starting_since: Time::new(now), settled_since: Time::NEVER };
        }
    }

    fn follow_pods(&mut self, now: i64, is_ready: bool) {
        if !is_ready {
            self.activate(now);
        } else if self.is_inactive() || self.settled_since.is_never() {
            *self = Self { starting_since: Time::new(now), settled_since: Time::new(now) };
        }
    }

    /// `has_room` says whether a burst fits without the activator, if there is data. `proxied_since` is when the
    /// activator came into the path, or never while it is out of it.
    pub fn reconcile(
        &mut self,
        periods: Periods,
        proxied_since: &mut Time,
        (wish, has_room): (Wish, Option<bool>),
        now: i64,
        current: u32,
        is_ready: bool,
    ) -> Hold {
        let after = |since: Time, ms: u32| since.get() + i64::from(ms) - now;
        let (mut hold, mut bypassed) = (Hold::default(), false);
        if wish == Wish::Pods {
            self.follow_pods(now, is_ready);
            bypassed = true;
        } else if !self.is_inactive() {
            if self.settled_since.is_never() {
                let left_ms = after(self.starting_since, periods.deadline_ms) + DEADLINE_MARGIN_MS + 1;
                if left_ms <= 0 {
                    *self = Self::zeroed();
                    return hold;
                }
                hold = Hold { replicas: current, left_ms };
                self.follow_pods(now, is_ready);
            }
            if wish == Wish::Unknown {
                self.follow_pods(now, is_ready);
            } else if !self.settled_since.is_never() {
                hold = Hold { replicas: 1, left_ms: after(self.settled_since, periods.window_ms) };
                bypassed = hold.left_ms > 0;
                if bypassed {
                    self.follow_pods(now, is_ready);
                } else {
                    *self = Self { starting_since: Time::NEVER, settled_since: Time::new(now) };
                }
            }
        }
        if bypassed && has_room.unwrap_or(proxied_since.is_never()) {
            *proxied_since = Time::NEVER;
        } else if proxied_since.is_never() {
            *proxied_since = Time::new(now);
        }
        if self.is_inactive() && !self.settled_since.is_never() {
            let left_ms = after(self.settled_since, periods.retention_ms).max(after(*proxied_since, periods.grace_ms));
            hold = Hold { replicas: if left_ms > 0 { current } else { 0 }, left_ms };
        }
        hold
    }
}
