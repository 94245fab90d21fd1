//! KEDA's polling loop, which owns the moves into and out of the idle level and leaves the rest to an HPA.
//!
//! Its triggers are `rules::hpa` and `rules::cron`. The loop follows KEDA's `pkg/scaling/executor/scale_scaledobjects.go`.

use super::kubernetes;
use crate::keys::{Key, key};
use crate::model::{
    Ballot, Basis, Context, Decision, Demands, EPOCH, Faults, Idle, Moment, Plan, Quirks, Reason, State,
};
use crate::rules::{Ask, Kind, Rule};
use crate::settings::{Refused, Section};
use crate::signal::slots::slot_at;

/// Adds KEDA's quirks to those of its HPA, if the policy follows KEDA.
pub(super) fn quirks(top: &Section, hpa: Option<Quirks>) -> Result<Option<Quirks>, Refused> {
    let is_kedas = |key: &Key| (key::keda_polling.0..=key::keda_force_activation.0).contains(&key.0);
    let Some(given) = top.settings().map(|setting| setting.key).find(is_kedas) else { return Ok(hpa) };
    let hpa = hpa.ok_or_else(|| top.error(given, "needs kubernetes.version"))?;
    top.ensure(top.whole(key::keda_polling) > Some(0), key::keda_polling, "is required, and must be above 0")?;
    Ok(Some(Quirks {
        // scale_scaledobjects.go writes these counts itself, so the HPA's rate limits know nothing of them.
        idle_moves_uncounted: true,
        pod_metrics_rest_at_zero: true,
        // pkg/fallback/fallback.go
        fallback_is_a_metric: true,
        ..hpa
    }))
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Keda {
    polling_ms: u32,
    /// 0 if every step is one of the HPA's.
    sync_ms: u32,
    initial_cooldown_ms: u32,
    idle: Option<Idle>,
    paused_replicas: Option<u32>,
    paused: bool,
    paused_scale_in: bool,
    paused_scale_out: bool,
    always_active: bool,
}

impl Keda {
    /// Takes over the policy's idle level, of which the HPA knows nothing.
    pub(super) fn compile(top: &Section, plan: &mut Plan, demands: Demands) -> Option<Self> {
        let polling_ms = top.whole(key::keda_polling)?;
        let zero = (plan.min == 0).then_some(Idle {
            replicas: 0,
            after_ms: plan.down.window_ms,
            stated: false,
            watched: true,
        });
        let flag = |key| top.flag(key).unwrap_or(false);
        Some(Self {
            polling_ms,
            sync_ms: top.whole(key::keda_sync).unwrap_or(0),
            initial_cooldown_ms: top.whole(key::keda_initial_cooldown).unwrap_or(0),
            idle: plan.idle.take().or(zero),
            paused_replicas: top.whole(key::keda_paused_replicas),
            paused: flag(key::keda_paused),
            paused_scale_in: flag(key::keda_paused_scale_in),
            paused_scale_out: flag(key::keda_paused_scale_out),
            always_active: flag(key::keda_force_activation) || !demands.wakes,
        })
    }

    /// Whether a pause settles the count.
    pub(super) fn pauses(&self, decision: &mut Decision) -> bool {
        let paused = self.paused || self.paused_replicas.is_some();
        if paused {
            (decision.desired, decision.reason) = (self.paused_replicas.unwrap_or(decision.replicas), Reason::Paused);
        }
        paused
    }

    /// Settles the count, unless this step is left to the HPA's windows and limits.
    #[inline(never)]
    pub(super) fn settles(
        &self,
        state: &mut State,
        moment: &Moment,
        faults: Faults,
        ballot: &mut Ballot,
        decision: &mut Decision,
    ) -> bool {
        let is_due = |period_ms| {
            moment.first || period_ms == 0 || slot_at(moment.now, period_ms) > slot_at(moment.previous(), period_ms)
        };
        let (current, min) = (decision.replicas, ballot.min());
        let active = ballot.active || self.always_active;
        let polled = if is_due(self.polling_ms) { self.poll(state, active, faults, min, current) } else { None };
        ballot.move_bounds(Some(min.max(1)), None);
        let (desired, reason, period_ms) = match polled {
            Some((desired, reason)) => (desired, reason, 0),
            None if current == 0 && active && self.paused_scale_out => (0, Reason::UpLimit, 0),
            None if current == 0 && (active || (min > 0 && self.idle.is_none())) => {
                (0, Reason::NotDue, self.polling_ms)
            }
            None if current == 0 => (0, if faults.trigger_failed { Reason::SignalMissing } else { Reason::Idle }, 0),
            None if !is_due(self.sync_ms) => (current, Reason::NotDue, self.sync_ms),
            None if current > ballot.max => (ballot.max, Reason::Maximum, 0),
            None if current < ballot.min() => (ballot.min(), Reason::Minimum, 0),
            None => return false,
        };
        (decision.desired, decision.reason) = (desired, reason);
        let elapsed_ms = (moment.now - EPOCH).checked_rem(period_ms.into());
        decision.until_ms =
            elapsed_ms.map(|elapsed_ms| decision.t_ms.saturating_add(i64::from(period_ms) - elapsed_ms));
        if reason != Reason::NotDue {
            kubernetes::note_settled(state, decision);
        }
        true
    }

    /// The count that KEDA itself writes, if any.
    fn poll(&self, state: &mut State, active: bool, faults: Faults, min: u32, current: u32) -> Option<(u32, Reason)> {
        let now = state.at.now;
        if active {
            let wakes = current == 0 || (self.idle.is_some() && current < min);
            if wakes && self.paused_scale_out {
                return None;
            }
            if wakes || !faults.trigger_failed {
                state.at.triggered = now;
            }
            return wakes.then_some((min.max(1), Reason::Wake));
        }
        if faults.trigger_failed && !faults.falls_back_to_zero {
            return None;
        }
        let Some(idle) = self.idle else { return (current < min).then_some((min, Reason::Wake)) };
        let cooled_at = match state.at.triggered {
            0 => EPOCH + i64::from(self.initial_cooldown_ms),
            triggered => triggered + i64::from(idle.after_ms),
        };
        (current > idle.replicas && now > cooled_at && !self.paused_scale_in).then_some((idle.replicas, Reason::Idle))
    }
}

/// KEDA's fallback keeps the workload active, and reaches the HPA as a metric. CPU and memory have none.
pub(crate) fn without_trigger(context: &Context, rule: &mut Rule, ballot: &mut Ballot, faults: &mut Faults) -> Ask {
    let hpa = if let Kind::Hpa(hpa) = &rule.kind { Some(hpa) } else { None };
    let is_resource = hpa.is_some_and(|hpa| !hpa.is_trigger());
    let trigger = hpa.filter(|_| !is_resource).zip(rule.fallback);
    let due = trigger.filter(|(_, fallback)| fallback.is_due(&rule.outage));
    let made_up = due.and_then(|(hpa, fallback)| hpa.made_up(context, fallback.count(context.current)?));
    ballot.keep_awake_if(due.is_some());
    if due.is_none() && !is_resource {
        faults.trigger_failed = true;
        faults.falls_back_to_zero |= trigger.is_some_and(|(_, fallback)| fallback.replicas == 0);
    }
    let Some((count, _)) = made_up else {
        faults.blind |= !rule.only_up;
        return Ask::Silent;
    };
    rule.finding.basis = Basis::Fallback;
    Ask::Count(count, Basis::Fallback)
}
