//! What a decision carries beside the count.

use super::alerts;
use crate::model::{Alert, Ballot, Decision, Plan, Reason, State, Workload};
use crate::number::{NOISE, ceil_count};

pub(crate) fn decide(plan: &Plan, state: &mut State, ready: u32, ballot: &Ballot, decision: &mut Decision) {
    let desired = decision.desired;
    if decision.reason == Reason::Paused {
        decision.state = Workload::Paused;
    } else if desired == 0 {
        decision.state = Workload::ScaledToZero;
    }
    alerts::finish(plan, state, ready, ballot, decision);
    if desired.max(decision.proposed.unwrap_or(0)) > ready {
        admit(plan, ready, ballot, decision);
    }
    decision.warm_pool = plan.warm_pool.map(|(least, prepared)| {
        let prepared = if prepared == Plan::UP_TO_MAX { ballot.max } else { prepared };
        least.max(prepared.saturating_sub(desired))
    });
    decision.startup_ms = Some(state.last.startup_ms).filter(|&measured| measured > 0);
    (state.last.replicas, state.last.ready, state.last.desired) = (decision.replicas, ready, desired);
}

/// While capacity is short, lets in only what the ready replicas can serve.
fn admit(plan: &Plan, ready: u32, ballot: &Ballot, decision: &mut Decision) {
    // Work that arrives at zero is held for the replica that it wakes, unless none will come.
    let is_kept_at_zero = decision.desired == 0 && matches!(decision.reason, Reason::Paused | Reason::Held);
    let can_wake = !is_kept_at_zero && ballot.max.min(ballot.cap.max(ballot.min())) > 0;
    if ready == 0 && can_wake && !decision.alerts.contains(Alert::WakeOverBudget) {
        return;
    }
    let ready = f64::from(ready);
    let overloaded = ballot.load > ready * (1.0 + NOISE);
    if overloaded {
        decision.admit = ready / ballot.load;
    }
    let from_rules = Some(ballot.in_flight).filter(|in_flight| overloaded && in_flight.is_finite());
    decision.concurrency_limit = Some(plan.admit_concurrency)
        .filter(|&stated| stated > 0.0)
        .or(from_rules)
        .map(|each| ceil_count(ready * each.max(1.0)));
}
