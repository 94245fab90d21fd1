//! Idling, waking, and telling a person's pause from the controller's own zero.

use crate::model::{Ballot, Decision, Moment, Plan, Reason, State, Tally, flag};

/// How late a host may carry out a zero, unless a gap between steps is longer. Taking a pause for the controller's
/// own zero costs one unwanted wake, and the opposite mistake an outage, so this is generous.
const LATEST_ZERO_MS: i64 = 300_000;

/// Counts the requests for zero that are on their way. A later request does not recall one.
pub(crate) fn note_asked(plan: &Plan, state: &mut State, decision: &Decision) {
    let is_new = state.last.desired > 0;
    if decision.desired == 0 && plan.pausable && !state.is(flag::PAUSED) && (is_new || decision.replicas > 0) {
        let host = &mut state.host;
        (host.zeros_pending, host.zero_asked) = (host.zeros_pending.saturating_add(is_new.into()).max(1), state.at.now);
    }
}

/// Notices a zero that the controller did not ask for. Returns whether a pause has just ended.
pub(crate) fn notice_pause(plan: &Plan, state: &mut State, moment: &Moment, current: u32) -> bool {
    let was_paused = state.is(flag::PAUSED);
    let host = &mut state.host;
    if host.zeros_pending > 0 && moment.previous() - host.zero_asked > moment.gap_ms.max(LATEST_ZERO_MS) {
        host.zeros_pending = 0;
    }
    if current > 0 {
        state.set(flag::PAUSED, false);
        return was_paused;
    }
    if plan.pausable && !moment.first && state.last.replicas > 0 {
        if host.zeros_pending > 0 {
            host.zeros_pending -= 1;
        } else if state.last.desired > 0 {
            state.set(flag::PAUSED, true);
        }
    }
    false
}

/// Sends a workload without work to its idle level, or keeps it there. Returns the lowest count now allowed.
pub(crate) fn idle_or_wake(
    plan: &Plan,
    state: &mut State,
    tally: &Tally,
    ballot: &Ballot,
    decision: &mut Decision,
) -> u32 {
    let Some(idle) = plan.idle else { return ballot.min() };
    let (now, current, awake) = (state.at.now, decision.replicas, ballot.min().max(1));
    let asleep = current <= idle.replicas;
    let may_miss_work = tally.faults.blind || ballot.partial || (idle.watched && !ballot.watching);
    if ballot.active || (!asleep && may_miss_work) {
        state.at.active = now;
        return awake;
    }
    let left_ms = (state.at.active + i64::from(idle.after_ms) - now).max(ballot.idle_delay_ms.into());
    if !asleep && left_ms > 0 {
        if decision.desired < awake {
            decision.amend(awake.min(current), Reason::IdleTime, Some(left_ms));
        }
        return awake;
    }
    (decision.desired, decision.until_ms) = (idle.replicas, None);
    if !tally.faults.blind {
        decision.reason = Reason::Idle;
    }
    idle.replicas
}
