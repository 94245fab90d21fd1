//! What one rule asked for, and its line in an explanation.

use super::interface::Details;
use super::kind::AnyDetails;
use crate::keys::Key;
use crate::model::{Basis, Plan};
use crate::number::finite;
use crate::text::Text;

/// What one rule asked for at the latest step.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Proposal {
    /// The count, if the rule asked for one.
    pub count: Option<u32>,
    /// How the rule came to it.
    pub basis: Basis,
    /// The rule's main reading, after aggregation.
    pub reading: Option<f64>,
    /// For how long the rule's signal has been missing.
    pub missing_ms: i64,
    pub(super) kind: Key,
    pub(super) metric: Option<u8>,
    pub(super) per_replica: f64,
    pub(super) details: Option<AnyDetails>,
}

impl Proposal {
    /// The kind of rule, such as `target`.
    pub fn rule(&self) -> &'static str {
        self.kind.name()
    }

    /// The index of the metric that `reading` and `basis` speak of.
    pub fn metric(&self) -> Option<usize> {
        self.metric.map(usize::from)
    }

    /// Named figures that are particular to the kind of rule, such as `auto`'s `headroom`.
    pub fn details(&self) -> impl Iterator<Item = (&'static str, f64)> + use<> {
        let figures = self.details.map(|details| details.figures()).unwrap_or_default();
        figures.into_iter().map(|(name, value)| (name, finite(value)))
    }

    /// The readings at which the rule would release one of `replicas`, and above which it would add one.
    pub(crate) fn thresholds(&self, plan: &Plan, replicas: u32) -> Option<(f64, f64)> {
        let current = f64::from(replicas);
        let release = (current - 1.0).min(current * (1.0 - plan.down.tolerance)).max(0.0);
        let grow = current * (1.0 + plan.up.tolerance);
        let reading_at = |replicas: f64| finite(replicas * self.per_replica);
        // While the ready replicas are full, the count does not follow the reading down.
        let proportional =
            (self.per_replica > 0.0 && self.basis != Basis::Unready).then(|| (reading_at(release), reading_at(grow)));
        self.details.and_then(|details| details.thresholds()).or(proportional)
    }

    /// What the rule read and asked for. `metric` is the name of its metric.
    pub(crate) fn explain(&self, text: &mut Text, metric: Option<&str>) {
        text.put(self.rule());
        if matches!(self.basis, Basis::Open | Basis::Closed) {
            self.explain_details(text);
            if let Some(count) = self.count {
                text.put("; asks for ").whole(count);
            }
            return;
        }
        let trouble = match self.basis {
            Basis::Missing | Basis::Fallback | Basis::GivenUp => " is missing",
            Basis::Stale => " is stale, or its clock is off",
            _ => "",
        };
        // The only input that is not a metric is the date.
        if let Some(input) = metric.or((!trouble.is_empty()).then_some("calendar time")) {
            text.put(" ").put(input).put(trouble);
        }
        if self.missing_ms > 0 {
            text.put(" for ").duration(self.missing_ms);
        }
        if let Some(reading) = self.reading.filter(|_| trouble.is_empty()) {
            text.put(" reads ").number(reading);
        }
        match self.count {
            Some(count) => text.put(": asks for ").whole(count),
            None => text.put(": asks for nothing"),
        };
        text.put(match self.basis {
            Basis::Tolerated => " (within tolerance)",
            Basis::Partial => " (some replicas did not report)",
            Basis::Fallback => " (fallback)",
            Basis::GivenUp => " (given up on)",
            Basis::Futile => " (growth is not helping)",
            Basis::Warming => " (replicas are warming)",
            Basis::Panic => " (in panic)",
            Basis::Unready => " (the ready replicas are full)",
            _ => "",
        });
        self.explain_details(text);
    }

    fn explain_details(&self, text: &mut Text) {
        if let Some(details) = &self.details {
            details.explain(text);
        }
    }
}
