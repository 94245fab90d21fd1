//! Takes the largest count, and holds if a missing signal might have asked for more.

use crate::model::{Alert, Ballot, Basis, Context, Decision, Faults, Reason, State, Tally};
use crate::rules::{Ask, Rule};

/// Sets the decision's proposal.
#[cfg_attr(not(feature = "aws"), allow(unused_variables))]
pub(crate) fn combine(
    context: &Context,
    state: &mut State,
    rules: &mut [Rule],
    words: &mut [u64],
    faults: Faults,
    ballot: &mut Ballot,
    decision: &mut Decision,
) -> Tally {
    #[cfg_attr(not(feature = "aws"), allow(unused_mut))]
    let mut tally = take_largest(rules, faults, ballot, decision);
    #[cfg(feature = "aws")]
    if context.plan.quirks.alarms_choose {
        tally.stands = crate::peers::aws::choose(context, rules, words, faults.blind, ballot, decision);
    }
    #[cfg(feature = "schedule")]
    if context.plan.multiplies || state.last.multiplied > 0 {
        super::multiple::raise_floors(context, &mut state.last.multiplied, rules, ballot, decision);
    }
    tally
}

fn take_largest(rules: &[Rule], faults: Faults, ballot: &Ballot, decision: &mut Decision) -> Tally {
    let current = decision.replicas;
    // Counts are -1 until there is one.
    let (mut largest, mut undamped, mut winner, mut may_shrink) = (-1, -1, (0, Basis::Silent), false);
    for (index, Rule { ask, .. }) in rules.iter().enumerate() {
        let Some(count) = ask.count() else { continue };
        may_shrink |= !matches!(ask, Ask::AtLeast(_));
        if !matches!(ask, Ask::Damped(..)) {
            undamped = undamped.max(count as i32);
        }
        if count as i32 > largest {
            (largest, winner) = (count as i32, (index as u8, ask.basis()));
        }
    }

    let tally = Tally { stands: false, undamped: u32::try_from(undamped).ok(), faults };
    if largest >= 0 {
        (decision.proposed, decision.rule) = (Some(largest as u32), Some(winner.0));
    }
    let Some(count) = decision.proposed.filter(|&count| count >= current || (may_shrink && !faults.blind)) else {
        if faults.blind || (!may_shrink && ballot.alerts.contains(Alert::SignalMissing)) {
            decision.reason = Reason::SignalMissing;
        }
        return tally;
    };
    decision.desired = count;
    decision.reason = match winner.1 {
        Basis::Tolerated => Reason::Tolerance,
        Basis::Fallback => Reason::Fallback,
        Basis::Partial => Reason::SignalMissing,
        Basis::Futile => Reason::FutileGrowth,
        Basis::Warming => Reason::Warming,
        Basis::Panic => Reason::Panic,
        Basis::Unready => Reason::Unready,
        _ if count == current => Reason::Steady,
        _ => Reason::Proposal,
    };
    Tally { stands: true, ..tally }
}
