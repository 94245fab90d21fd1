//! An operator's hold, which overrules every other stage. They still run, so that the rules go on learning.

use super::stabilize::push_high;
use crate::history::{Entry, Ring, expire};
use crate::model::{Alert, Ballot, Decision, Hold, Plan, Reason, State, flag};

#[cold]
pub(crate) fn hold(
    plan: &Plan,
    state: &mut State,
    highs: &mut Ring,
    hold: Option<&Hold>,
    ballot: &mut Ballot,
    decision: &mut Decision,
) {
    let (now, current) = (state.at.now, decision.replicas);
    let Some(hold) = hold.filter(|hold| decision.t_ms < hold.until_ms) else {
        // An HPA would take this zero for a pause, or wait for readings of pods that are not there.
        if state.is(flag::HELD_AT_ZERO) && current == 0 && plan.quirks.blind_zero_holds {
            decision.amend(decision.desired.max(plan.min), Reason::Wake, None);
        }
        return state.set(flag::HELD_AT_ZERO, state.is(flag::HELD_AT_ZERO) && current == 0);
    };
    let count = hold.replicas.unwrap_or(current);
    // A window, a limit or a cooldown only delays what the policy wants.
    let (lowest, highest) = (ballot.min().max(ballot.floor), ballot.max.min(ballot.cap));
    let delayed = decision.until_ms.and(decision.proposed).map(|proposed| proposed.max(lowest).min(highest));
    if delayed.unwrap_or(decision.desired) > count {
        ballot.raise(Alert::HeldTooLow);
    }
    if count > 0 || decision.reason != Reason::Paused {
        (decision.desired, decision.reason, decision.until_ms) = (count, Reason::Held, Some(hold.until_ms));
    }
    state.set(flag::HELD_AT_ZERO, count == 0 && (current > 0 || state.is(flag::HELD_AT_ZERO)));
    // The down window and the idle time begin when the hold ends.
    expire(highs, now, plan.down.window_ms);
    push_high(plan, highs, Entry { at: now, value: count.min(plan.window_ceiling) as i32 }, ballot);
    state.at.active = now;
}
