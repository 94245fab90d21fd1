//! Why a decision was made, in a form that outlasts the controller: for `why`, the page and an Autoscaler's status.

#[cfg(feature = "kubernetes")]
pub mod packed;
pub mod replay;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trimtab::{Controller, Decision, Heap, Observation, Reason};

/// How many changes are listed, and how many beginnings and ends of holds beside them.
const KEPT: usize = 50;

/// Gives a workload's latest changes, oldest first. It blocks.
pub type Changes = Arc<dyn Fn() -> Result<Vec<Account>, String> + Send + Sync>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Account {
    pub unix_ms: i64,
    pub replicas: u32,
    pub ready: u32,
    pub desired: u32,
    pub reason: String,
    /// Such as `rules[0] total`.
    pub rule: Option<String>,
    pub readings: BTreeMap<String, Option<f64>>,
    pub explanation: String,
}

impl Account {
    /// `controller` has just made `decision`.
    pub fn new(controller: &Controller<Heap>, seen: &Observation, decision: &Decision) -> Self {
        let readings = controller.metrics().enumerate().map(|(at, name)| (name.into(), seen.reading(at).mean()));
        Self {
            unix_ms: seen.unix_ms.unwrap_or_default(),
            replicas: decision.replicas,
            ready: seen.ready,
            desired: decision.desired,
            reason: decision.reason.name().into(),
            rule: rule_name(controller, controller.explanation(decision).cause()),
            readings: readings.collect(),
            explanation: controller.explanation(decision).to_string(),
        }
    }

    pub const fn is_change(&self) -> bool {
        self.desired != self.replicas
    }

    fn is_held(&self) -> bool {
        self.reason == Reason::Held.name()
    }

    /// Appends it to `list`, unless it neither changes the count nor begins or ends a hold. Gives whether it has.
    pub fn add_to(self, list: &mut Vec<Self>) -> bool {
        let is_change = self.is_change();
        let is_news = is_change || self.is_held() != list.last().is_some_and(Self::is_held);
        if is_news {
            let alike = || (0..list.len()).filter(|&at| list[at].is_change() == is_change);
            if let Some(oldest) = alike().next().filter(|_| alike().count() >= KEPT) {
                list.remove(oldest);
            }
            list.push(self);
        }
        is_news
    }
}

/// Such as `depth 12.5`.
pub fn reading(name: &str, value: Option<f64>) -> String {
    match value {
        Some(value) => format!("{name} {}", (value * 1000.0).round() / 1000.0),
        None => format!("{name} missing"),
    }
}

pub fn rule_name(controller: &Controller<Heap>, index: Option<usize>) -> Option<String> {
    Some(format!("rules[{}] {}", index?, controller.proposals().nth(index?)?.rule()))
}

/// Picks the decisions that are worth an account. A change that is tried again and again is one change.
#[derive(Clone, Copy, Default)]
pub struct Sieve(Option<(Option<(u32, u32)>, bool)>);

impl Sieve {
    pub fn passes(&mut self, decision: &Decision) -> bool {
        let change = (decision.desired != decision.replicas).then_some((decision.replicas, decision.desired));
        let is_held = decision.reason == Reason::Held;
        let previous = self.0.replace((change, is_held));
        previous.is_none_or(|(earlier, was_held)| was_held != is_held || (change.is_some() && change != earlier))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_take_no_place_from_changes() {
        let mut list = Vec::new();
        for round in 0..200 {
            let (desired, reason) =
                if round < 60 { (round + 1, "proposal") } else { (0, ["held", "steady"][round as usize % 2]) };
            let account = Account { desired, reason: reason.into(), ..Account::default() };
            account.clone().add_to(&mut list);
            Account { desired: 0, ..account }.add_to(&mut list);
        }
        assert!(list[..KEPT].iter().map(|account| account.desired).eq(11..=60));
        assert_eq!(list.len(), 2 * KEPT);
    }
}
