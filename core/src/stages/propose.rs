//! Asks every rule, and stands in for those whose signal is missing.

use crate::model::{Ballot, Basis, Context, Faults};
use crate::rules::{Ask, Outage, Rule};
use crate::signal::Blind;

/// Leaves each rule's answer in the rule.
pub(crate) fn propose(context: &Context, rules: &mut [Rule], words: &mut [u64], ballot: &mut Ballot) -> Faults {
    let mut faults = Faults::default();
    for rule in rules {
        let ask = match rule.propose(context, words, ballot) {
            Ok(ask) => {
                rule.outage = Outage::NONE;
                ask
            }
            Err(blind) => without_signal(context, rule, blind, ballot, &mut faults),
        };
        let is_heard = !rule.only_up || ask.count() > Some(context.current);
        rule.ask = if is_heard { ask } else { Ask::Silent };
    }
    faults
}

#[cold]
fn without_signal(context: &Context, rule: &mut Rule, blind: Blind, ballot: &mut Ballot, faults: &mut Faults) -> Ask {
    let outage = &mut rule.outage;
    if outage.failures > 0 {
        // A jump of the clock does not count in full, or it would skip the wait.
        outage.lasted_ms = outage.lasted_ms.saturating_add(context.moment.elapsed_ms.min(context.moment.gap_ms));
    }
    outage.failures = outage.failures.saturating_add(1);
    let finding = &mut rule.finding;
    (finding.basis, finding.metric, rule.blind) = (blind.basis, blind.metric, true);
    ballot.raise(blind.alert());

    #[cfg(feature = "peers")]
    if context.plan.quirks.fallback_is_a_metric {
        return crate::peers::keda::without_trigger(context, rule, ballot, faults);
    }
    let known = if blind.at_least > 0 { Ask::AtLeast(blind.at_least) } else { Ask::Silent };
    let Some(fallback) = rule.fallback.filter(|fallback| fallback.is_due(outage)) else {
        faults.blind |= !rule.only_up;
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
