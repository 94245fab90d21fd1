//! How AWS chooses among its policies: the largest result of those that fire, once cooldowns have had their say.

use crate::model::{Ballot, Basis, Context, Decision, Reason};
use crate::rules::aws::{Activity, Waiting};
use crate::rules::{Kind, Rule};

/// Replaces the native choice among the rules' proposals. Returns whether there is one.
#[inline(never)]
pub(crate) fn choose(
    context: &Context,
    rules: &[Rule],
    words: &mut [u64],
    blind: bool,
    ballot: &Ballot,
    decision: &mut Decision,
) -> bool {
    let current = context.current;
    let (mut shared_ms, mut tracking_agrees) = (None, true);
    for rule in rules {
        if let Some((waiting, activity)) = policy(rule, words) {
            shared_ms = shared_ms.max(waiting.shared(context, activity));
        }
        if matches!(rule.kind, Kind::AwsTracking(tracking) if tracking.scales_in) {
            tracking_agrees &= rule.ask.count().is_some_and(|count| count < current);
        }
    }

    let (mut scheduled, mut largest, mut predicted) = (None, None::<Choice>, None::<Choice>);
    for (index, rule) in (0..=u8::MAX).zip(rules) {
        let missing = matches!(rule.finding.basis, Basis::Missing | Basis::Stale);
        let mut choice = Choice { index, proposed: rule.ask.count(), count: current, held: None };
        choice.count = choice.proposed.unwrap_or(current);
        let best = match rule.kind {
            Kind::AwsSchedule(_) => &mut scheduled,
            Kind::Forecast(_) => &mut predicted,
            Kind::AwsTracking(_) if choice.count < current && !tracking_agrees => continue,
            Kind::AwsStep(_) | Kind::AwsTracking(_) => &mut largest,
            // A native rule among them still blocks shrinking while it is blind.
            _ if missing && !rule.only_up && choice.count <= current => {
                (choice.count, choice.held) = (current, Some((Reason::SignalMissing, None)));
                &mut largest
            }
            _ => &mut largest,
        };
        if choice.proposed.is_none() && choice.held.is_none() {
            continue;
        }
        if let Some((waiting, activity)) = policy(rule, words) {
            choice.held = waiting.hold(context, activity, choice.count, shared_ms);
            choice.count = if choice.held.is_some() { current } else { choice.count };
        }
        *best = best.filter(|best| best.count >= choice.count).or(Some(choice));
    }
    let chosen = scheduled.or(largest);
    let chosen = predicted.filter(|floor| floor.count > chosen.map_or(current, |chosen| chosen.count)).or(chosen);

    *decision = Decision::hold(decision.t_ms, current);
    let Some(Choice { index: winner, proposed, count, held }) = chosen else {
        decision.reason = if blind { Reason::SignalMissing } else { Reason::Steady };
        return false;
    };
    (decision.proposed, decision.rule) = (proposed, Some(winner));
    decision.amend(count, Reason::Proposal, None);
    if let Some((reason, wait_ms)) = held {
        (decision.reason, decision.until_ms) = (reason, wait_ms.map(|wait_ms| decision.t_ms.saturating_add(wait_ms)));
    }
    // Only the policy that changes the count starts a cooldown.
    if count.max(ballot.min()).min(ballot.max) != current {
        for (index, rule) in (0..=u8::MAX).zip(rules) {
            if let Some((waiting, activity)) = policy(rule, words) {
                activity.ask(waiting, context, (index == winner && count != current).then_some(count));
            }
        }
    }
    true
}

#[derive(Clone, Copy)]
struct Choice {
    index: u8,
    proposed: Option<u32>,
    count: u32,
    /// Why the count stays as it is, and for how long.
    held: Option<(Reason, Option<i64>)>,
}

/// How a rule waits and its latest activity, if it is a policy that an alarm invokes.
fn policy<'a>(rule: &'a Rule, words: &'a mut [u64]) -> Option<(&'a Waiting, &'a mut Activity)> {
    let waiting = match &rule.kind {
        Kind::AwsStep(step) => &step.waiting,
        Kind::AwsTracking(tracking) => &tracking.waiting,
        _ => return None,
    };
    let cells = words.get_mut(rule.extent.state())?.get_mut(..size_of::<Activity>() / 8)?;
    Some((waiting, bytemuck::try_cast_slice_mut(cells).ok()?.first_mut()?))
}
