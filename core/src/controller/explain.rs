//! Puts a decision into words.

use super::memory::Parts;
use crate::model::{Alert, Decision, Reason};
use crate::rules::{Proposal, Rule};
use crate::settings::Source;
use crate::text::{Text, display};

/// An account of a decision, to print: one line for the decision, then one for each rule and each alert.
///
/// [`Controller::explanation`](crate::Controller::explanation) makes it. The wording may change between releases.
#[derive(Clone, Copy, Debug)]
pub struct Explanation<'a> {
    pub(super) parts: Parts<'a>,
    pub(super) decision: &'a Decision,
}

impl core::fmt::Display for Explanation<'_> {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        display(formatter, |write| self.describe(write))
    }
}

impl Explanation<'_> {
    pub(super) fn describe(&self, write: &mut dyn FnMut(&str)) {
        let mut proposals = self.parts.active_rules().iter().map(Rule::proposal);
        self.write(&mut proposals, &|alert| self.parts.core.state.alert_since(alert), write);
    }

    /// The readings at which a rule would release a replica, and above which it would add one.
    #[doc(hidden)]
    pub fn thresholds(&self, proposal: &Proposal) -> Option<(f64, f64)> {
        proposal.thresholds(&self.parts.core.policy.plan, self.decision.replicas)
    }

    /// The index of the rule that the count comes from: the one with the floor or cap that applies, or else the one with
    /// the largest proposal. There is none for a hold, a pause, or a count that was out of bounds.
    pub fn cause(&self) -> Option<usize> {
        let Decision { reason, replicas, desired, rule, .. } = *self.decision;
        let bound = match reason {
            Reason::Held | Reason::Paused => return None,
            Reason::Minimum if desired > replicas => return None,
            Reason::Maximum if desired < replicas => return None,
            Reason::Floor => "min",
            Reason::Cap => "max",
            _ => return rule.map(usize::from),
        };
        let sets_it = |rule: &Rule| rule.proposal().details().any(|figure| figure == (bound, desired.into()));
        self.parts.active_rules().iter().position(sets_it).or(rule.map(usize::from))
    }

    /// Explains an earlier decision, from the proposals and alerts that a binding kept of it.
    #[doc(hidden)]
    pub fn write(
        &self,
        proposals: &mut dyn Iterator<Item = Proposal>,
        alert_since: &dyn Fn(Alert) -> Option<i64>,
        write: &mut dyn FnMut(&str),
    ) {
        let (text, decision) = (&mut Text(write), self.decision);
        self.headline(text);
        for (index, proposal) in (0..u8::MAX).zip(proposals) {
            text.put("\n  rules[").whole(index).put("] ");
            self.rule(text, &proposal);
        }
        if decision.admit < 1.0 {
            text.put("\n  admit ").percent(decision.admit).put(" of load until capacity arrives");
        }
        for alert in decision.alerts.iter() {
            text.put("\n  alert ").put(alert.name());
            if let Some(since) = alert_since(alert).filter(|&since| since < decision.t_ms) {
                text.put(" for ").duration(decision.t_ms.saturating_sub(since));
            }
        }
    }

    fn headline(&self, text: &mut Text) {
        let decision = self.decision;
        if decision.desired == decision.replicas {
            text.put("Hold at ");
        } else {
            text.put("Scale from ").whole(decision.replicas).put(" to ");
        }
        text.whole(decision.desired).put(" (").put(decision.reason.name()).put("): ").put(because(decision.reason));
        if let Some(until_ms) = decision.until_ms {
            text.put(" for another ").duration(until_ms.saturating_sub(decision.t_ms));
        }
        text.put(".");
    }

    fn rule(&self, text: &mut Text, proposal: &Proposal) {
        let mut names = Source::Records(self.parts.source()).metric_names();
        proposal.explain(text, proposal.metric().and_then(|index| names.nth(index)));
        if let Some((release, grow)) = self.thresholds(proposal) {
            text.put("; grows above ").number(grow);
            if proposal.count.is_some() && release > 0.0 {
                text.put(", releases a replica below ").number(release);
            }
        }
    }
}

const fn because(reason: Reason) -> &'static str {
    match reason {
        Reason::Steady => "no rule asks for a change",
        Reason::Proposal => "the largest proposal",
        Reason::Tolerance => "the need is within tolerance",
        Reason::SignalMissing => "a missing signal blocks shrinking",
        Reason::Fallback => "a dead signal's fallback applies",
        Reason::UpWindow => "a lower proposal is in the up window",
        Reason::DownWindow => "a higher proposal is in the down window",
        Reason::UpLimit => "growth is limited",
        Reason::DownLimit => "shrinking is limited",
        Reason::UpCooldown => "growth is cooling down",
        Reason::DownCooldown => "shrinking is cooling down",
        Reason::Minimum => "the minimum applies",
        Reason::Maximum => "the maximum applies",
        Reason::Floor => "a floor applies",
        Reason::Cap => "a cap applies",
        Reason::Idle => "there is no work",
        Reason::IdleTime => "there is no work, but the workload stays awake",
        Reason::Wake => "work has arrived",
        Reason::Paused => "a person paused the workload",
        Reason::FutileGrowth => "more replicas have not raised throughput",
        Reason::Warming => "new replicas are still warming",
        Reason::Panic => "a burst is within the stable window",
        Reason::NotDue => "the loop that would act is not due",
        Reason::Unready => "the ready replicas are full, and others are not ready",
        Reason::Held => "an operator holds the count",
    }
}
