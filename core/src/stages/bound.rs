//! The last word on the count: pauses, the minimum and maximum, floors and caps.

use crate::model::{Alert, Ballot, Decision, Plan, Reason, State, flag};

/// Keeps the count within bounds. `lowest` is the minimum, or the idle level if the workload may idle now.
pub(crate) fn bound(plan: &Plan, state: &State, ballot: &mut Ballot, lowest: u32, decision: &mut Decision) {
    let inside = ballot.min().max(ballot.floor) < decision.desired && decision.desired < ballot.max.min(ballot.cap);
    if inside && !state.is(flag::PAUSED) {
        return;
    }
    if state.is(flag::PAUSED) {
        (decision.desired, decision.reason, decision.until_ms) = (0, Reason::Paused, None);
        return;
    }
    if plan.quirks.blind_zero_holds && decision.reason == Reason::SignalMissing && decision.replicas == 0 {
        return;
    }
    // There is no level between idle and the active minimum.
    let on_its_way = decision.desired > lowest || ballot.floor > lowest;
    let lowest = if on_its_way { lowest.max(ballot.min()) } else { lowest };
    let waking = plan.idle.is_some_and(|idle| decision.replicas <= idle.replicas && lowest > idle.replicas);
    decision.amend(decision.desired.max(lowest), if waking { Reason::Wake } else { Reason::Minimum }, None);
    decision.amend(decision.desired.max(ballot.floor), Reason::Floor, None);
    decision.amend(decision.desired.min(ballot.cap.max(ballot.min())), Reason::Cap, None);
    decision.amend(decision.desired.min(ballot.max), Reason::Maximum, None);
    if decision.desired < ballot.floor {
        ballot.raise(Alert::AtMaximum);
    }
    // A limit that ends on a bound changes nothing, now or later.
    let bound = match decision.reason {
        Reason::UpLimit if decision.desired == ballot.max => Reason::Maximum,
        Reason::DownLimit if decision.desired == lowest => Reason::Minimum,
        _ => return,
    };
    (decision.reason, decision.until_ms) = (bound, None);
}
