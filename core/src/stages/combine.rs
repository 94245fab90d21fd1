//! Asks every rule, takes the largest count, and holds if a missing signal might have asked for more.

use crate::model::{Alert, Ballot, Basis, Context, Decision, Reason, State, Tally};
use crate::rules::{Ask, Outage, Rule};
use crate::signal::Blind;

/// Sets the decision's proposal.
#[cfg_attr(not(feature = "schedule"), allow(unused_variables))]
pub(crate) fn combine(
    context: &Context,
    state: &mut State,
    rules: &mut [Rule],
    words: &mut [u64],
    ballot: &mut Ballot,
    decision: &mut Decision,
) -> Tally {
    #[cfg_attr(not(feature = "aws"), allow(unused_mut))]
    let mut tally = take_largest(context, rules, words, ballot, decision);
    #[cfg(feature = "aws")]
    if context.plan.quirks.alarms_choose {
        tally.stands = crate::peers::aws::choose(context, rules, words, tally.blind, ballot, decision);
    }
    #[cfg(feature = "schedule")]
    if context.plan.multiplies || state.last.multiplied > 0 {
        super::multiple::raise_floors(context, &mut state.last.multiplied, rules, ballot, decision);
    }
    tally
}

fn take_largest(
    context: &Context,
    rules: &mut [Rule],
    words: &mut [u64],
    ballot: &mut Ballot,
    decision: &mut Decision,
) -> Tally {
    let (current, mut tally) = (context.current, Tally::default());
    let (mut largest_basis, mut may_shrink) = (Basis::Silent, false);
    for (index, rule) in rules.iter_mut().enumerate() {
        let ask = match rule.propose(context, words, ballot) {
            Ok(ask) => {
                rule.outage = Outage::NONE;
                ask
            }
            Err(blind) => without_signal(context, rule, blind, ballot, &mut tally),
        };
        let (count, basis) = match ask {
            Ask::Silent => continue,
            Ask::Count(count, basis) | Ask::Damped(count, basis) => (count, basis),
            Ask::AtLeast(count) => (count, Basis::Reading),
        };
        if rule.only_up && count <= current {
            continue;
        }
        rule.count = Some(count);
        if rule.finding.basis == Basis::Silent {
            rule.finding.basis = basis;
        }
        may_shrink |= !matches!(ask, Ask::AtLeast(_));
        if !matches!(ask, Ask::Damped(..)) {
            tally.undamped = tally.undamped.max(Some(count));
        }
        if Some(count) > decision.proposed {
            (decision.proposed, decision.rule, largest_basis) = (Some(count), Some(index as u8), basis);
        }
    }

    let Some(count) = decision.proposed.filter(|&count| count >= current || (may_shrink && !tally.blind)) else {
        if tally.blind || (!may_shrink && ballot.alerts().contains(Alert::SignalMissing)) {
            decision.reason = Reason::SignalMissing;
        }
        return tally;
    };
    decision.desired = count;
    decision.reason = match largest_basis {
        Basis::Tolerated => Reason::Tolerance,
        Basis::Fallback => Reason::Fallback,
        Basis::Partial => Reason::SignalMissing,
        Basis::Futile => Reason::FutileGrowth,
        Basis::Warming => Reason::Warming,
        Basis::Panic => Reason::Panic,
        _ if count == current => Reason::Steady,
        _ => Reason::Proposal,
    };
    Tally { stands: true, ..tally }
}

#[cold]
fn without_signal(context: &Context, rule: &mut Rule, blind: Blind, ballot: &mut Ballot, tally: &mut Tally) -> Ask {
    let outage = &mut rule.outage;
    if outage.failures > 0 {
        // A jump of the clock does not count in full, or it would skip the wait.
        outage.lasted_ms = outage.lasted_ms.saturating_add(context.moment.elapsed_ms.min(context.plan.gap_ms()));
    }
    outage.failures = outage.failures.saturating_add(1);
    let finding = &mut rule.finding;
    (finding.basis, finding.metric, rule.blind) = (blind.basis, blind.metric, true);
    ballot.raise(blind.alert());

    #[cfg(feature = "peers")]
    if context.plan.quirks.fallback_is_a_metric {
        return crate::peers::keda::without_trigger(context, rule, ballot, tally);
    }
    let known = if blind.at_least > 0 { Ask::AtLeast(blind.at_least) } else { Ask::Silent };
    let Some(fallback) = rule.fallback.filter(|fallback| fallback.is_due(outage)) else {
        tally.blind |= !rule.only_up;
        return known;
    };
    let Some(count) = fallback.count(context.current) else {
        finding.basis = Basis::GivenUp;
        // The rule's other readings now speak for it alone.
        return if finding.reading.is_some() { Ask::Count(blind.at_least, Basis::GivenUp) } else { known };
    };
    finding.basis = Basis::Fallback;
    // The fallback stands in for the signal, so the workload may idle on it.
    ballot.report_work(0.0, 0.0);
    ballot.keep_awake_if(count > 0);
    Ask::Count(count.max(blind.at_least), Basis::Fallback)
}
