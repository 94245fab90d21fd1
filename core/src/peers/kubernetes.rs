//! The Horizontal Pod Autoscaler around its metrics, which are `rules::hpa`.
//!
//! The functions named here are in Kubernetes' `pkg/controller/podautoscaler/horizontal.go`.

use crate::keys::key;
use crate::model::{Ballot, Condition, ConditionReason, Conditions, Decision, Plan, Quirks, Reason, State};
use crate::settings::{Refused, Section};

/// The default of `--horizontal-pod-autoscaler-tolerance`.
pub(crate) const TOLERANCE: f64 = 0.1;

pub(super) fn quirks(top: &Section) -> Result<Option<Quirks>, Refused> {
    let Some(is_1_34) = top.choice(key::kubernetes_version, &[true, false]) else {
        top.ensure(!top.has(key::kubernetes_behavior), key::kubernetes_behavior, "needs kubernetes.version")?;
        return Ok(None);
    };
    for key in [key::pausable, key::aws_service] {
        top.ensure(!top.has(key), key, "contradicts kubernetes.version")?;
    }
    let without_behavior = top.flag(key::kubernetes_behavior) == Some(false);
    Ok(Some(Quirks {
        // reconcileAutoscaler
        bounds_before_metrics: true,
        wakes_any_zero: is_1_34,
        // getScaledToZeroConditionStatus
        starts_at_own_zero: top.flag(key::kubernetes_scaled_to_zero) == Some(true),
        zero_is_a_count: true,
        blind_zero_holds: true,
        fallback_may_exceed_max: true,
        reports_conditions: true,
        // recordInitialRecommendation and stabilizeRecommendationWithBehaviors
        start_holds_up_window: true,
        windows_exceed_max: true,
        // stabilizeRecommendation and calculateScaleUpLimit
        grows_to_window_high: without_behavior,
        doubles_at_most: without_behavior,
        // storeScaleEvent
        decision_is_change: true,
        changes_overwritten: true,
        // calculateScaleUpLimitWithScalingRules and calculateScaleDownLimitWithBehaviors
        limits_count_both_directions: true,
        percent_scales_count: true,
        ..Quirks::default()
    }))
}

/// Deals with a paused workload, or one out of bounds. Returns whether it was either.
pub(super) fn settles_out_of_bounds(plan: &Plan, state: &mut State, decision: &mut Decision) -> bool {
    let current = decision.replicas;
    if current == 0 {
        let noted = Conditions(state.last.conditions).code(Condition::ScaledToZero);
        let own_zero = noted == ConditionReason::ScaledToZero as u32 || (noted == 0 && plan.quirks.starts_at_own_zero);
        if if plan.quirks.wakes_any_zero { plan.min == 0 } else { own_zero } {
            return false;
        }
        decision.reason = Reason::Paused;
    } else if current > plan.max {
        decision.amend(plan.max, Reason::Maximum, None);
    } else if current < plan.min {
        decision.amend(plan.min, Reason::Minimum, None);
    } else {
        return false;
    }
    note_settled(state, decision);
    true
}

/// A condition that a step does not set keeps its reason.
fn set(state: &mut State, condition: Condition, reason: ConditionReason) {
    state.last.conditions = Conditions(state.last.conditions).with(condition, reason).0;
}

/// Sets the conditions of a step that read no metric.
pub(super) fn note_settled(state: &mut State, decision: &Decision) {
    set(state, Condition::AbleToScale, ConditionReason::SucceededGetScale);
    if decision.reason == Reason::Paused {
        set(state, Condition::ScalingActive, ConditionReason::ScalingDisabled);
    }
}

/// Sets the conditions of a step that read metrics. `stabilized` is the reason as the windows left it, if there was
/// a proposal.
pub(crate) fn note_metrics(
    plan: &Plan,
    state: &mut State,
    ballot: &Ballot,
    stabilized: Option<Reason>,
    decision: &Decision,
) {
    use ConditionReason::*;
    if !plan.quirks.reports_conditions {
        return;
    }
    let Some(stabilized) = stabilized else {
        set(state, Condition::AbleToScale, SucceededGetScale);
        return set(state, Condition::ScalingActive, ballot.failed_metric.unwrap_or(FailedGetExternalMetric));
    };
    let able = match stabilized {
        Reason::UpWindow => ScaleUpStabilized,
        Reason::DownWindow => ScaleDownStabilized,
        _ => ReadyForNewScale,
    };
    let limited = match decision.reason {
        Reason::UpLimit => ScaleUpLimit,
        Reason::DownLimit => ScaleDownLimit,
        Reason::Maximum => TooManyReplicas,
        Reason::Minimum => TooFewReplicas,
        _ => DesiredWithinRange,
    };
    set(state, Condition::AbleToScale, able);
    set(state, Condition::ScalingActive, ValidMetricFound);
    set(state, Condition::ScalingLimited, limited);
}

/// Notes a change of count, and gives the decision its conditions.
pub(crate) fn report_conditions(plan: &Plan, state: &mut State, decision: &mut Decision) {
    use ConditionReason::*;
    if !plan.quirks.reports_conditions {
        return;
    }
    if decision.desired != decision.replicas {
        set(state, Condition::AbleToScale, SucceededRescale);
        if !plan.quirks.wakes_any_zero {
            set(state, Condition::ScaledToZero, if decision.desired == 0 { ScaledToZero } else { NotScaledToZero });
        }
    }
    decision.conditions = Conditions(state.last.conditions);
}
