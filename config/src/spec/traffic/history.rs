//! A workload's past traffic, for one who fits a model to it. What is only a lower bound teaches nothing, and is missing.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;

use super::convention::CONVENTIONS;
use super::labels::selector;
use super::plan::{PART, Plan, promql, together};
use super::scope::{Scope, Subject};
use super::survey::Ask;
use super::terms::{Measured, Term, Values};
use super::written::with_histogram;
use super::{Origin, Traffic};
use crate::deserialize::Input;
use crate::error::Error;
use crate::node::Node;
use crate::spec::source::Server;

/// A rate reads low once its newest sample is older than this many intervals.
const LATE: f64 = 1.5;
/// For how long Prometheus still gives a series that ended without being marked stale.
const LOOKBACK: Duration = Duration::from_secs(300);

macro_rules! declare {
    ($name:ident $fields:tt) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct $name $fields
    };
}

with_histogram!(declare, Keys {});

impl Traffic {
    /// From the keys that say what to read. It must see a fleet at zero if `like` must.
    pub fn read(keys: &Node, like: Option<&Self>) -> Result<Self, Error> {
        let traffic = Keys::deserialize(Input::strict(keys))?.traffic(Origin::Prometheus(Server::Named(None)))?;
        Ok(Self { must_see_zero: like.is_some_and(|other| other.must_see_zero), ..traffic })
    }

    /// Those of its scopes that no other workload shares. The rest are right only if a user chose them for this one.
    pub fn own_scopes(&self, subject: &Subject) -> Vec<Scope> {
        let scopes = |name: &str| {
            let subject = Subject { name: name.into(), is_confined: true, ..subject.clone() };
            self.convention.as_ref().and_then(|known| self.scopes(known, Some(&subject)).ok()).unwrap_or_default()
        };
        let (mut own, others) = (scopes(&subject.name), scopes("another workload"));
        own.retain(|scope| !others.contains(scope));
        own
    }

    /// Whether an Autoscaler may read what `plan` does, from a server that is not opened to its namespace.
    pub fn is_confined(&self, plan: &Plan, subject: &Subject) -> bool {
        let scopes = self.scopes(&plan.scope.convention, Some(&Subject { is_confined: true, ..subject.clone() }));
        scopes.is_ok_and(|scopes| scopes.iter().any(|scope| scope.tests == plan.scope.tests))
    }

    /// The conventions that have series of the workload. The first query is the same for every workload.
    pub async fn conventions<A: Ask>(&self, subject: Option<&Subject>, server: &mut A) -> Result<Vec<&str>, A::Error> {
        let named = || CONVENTIONS.values().filter(|known| !known.name.is_empty());
        let count = |name: &str, suffix| format!("count({})", selector(&format!("{name}{suffix}"), []));
        let any = |name| format!("{} or {}", count(name, "_count"), count(name, ""));
        let queries: Vec<_> = named().map(|known| (&*known.name, any(&known.histogram))).collect();
        let stored = server.ask(together(queries.iter().map(|(name, query)| (*name, &**query)))).await?;

        let mut found = Vec::new();
        for known in named().filter(|known| stored.iter().any(|(labels, _)| labels.get(PART) == Some(&known.name))) {
            let traffic = Self { convention: Some(known.clone()), ..self.clone() };
            let scopes = subject.map_or_else(|| traffic.scopes(known, None), |own| Ok(traffic.own_scopes(own)))?;
            for scope in scopes {
                let [classic, native] = ["_count", ""].map(|suffix| scope.whole_histogram(suffix));
                if !server.ask(format!("count({classic}) or count({native})")).await?.is_empty() {
                    found.push(&*known.name);
                    break;
                }
            }
        }
        Ok(found)
    }
}

/// A plan's terms at equal steps. A value that is missing is NaN.
pub struct History<'a> {
    pub plan: &'a Plan,
    pub step: Duration,
    pub terms: BTreeMap<Term, &'a [f64]>,
    /// The replicas that served, for each time.
    pub ready: &'a [f64],
}

impl History<'_> {
    /// These are dear, and are asked only for the times that [call for](Self::calls_for) them.
    pub const FOLLOW_UPS: [Term; 2] = [Term::Born, Term::Unreachable];

    /// The plan's own, in the order in which to ask.
    pub fn queries(plan: &Plan, step: Duration) -> Vec<(Term, String)> {
        let mut queries = plan.queries(Self::window(plan, step));
        queries.sort_by_key(|(term, _)| Self::FOLLOW_UPS.contains(term));
        // Over a range, `timestamp` takes Prometheus 2.42 thirty times as long as a rate. This is 0 unless a sample is late.
        let series = plan.scope.whole_histogram(if plan.is_native { "" } else { "_count" });
        let fresh = format!("0 * count(count_over_time({series}[{}]))", promql(plan.interval.mul_f64(LATE)));
        queries.into_iter().map(|(term, query)| (term, if term == Term::Age { fresh.clone() } else { query })).collect()
    }

    /// The requests a second within each bound, by `le`, or else the native histogram of them.
    pub fn buckets(plan: &Plan, step: Duration) -> String {
        let series = plan.scope.histogram(if plan.is_native { "" } else { "_bucket" });
        format!("sum by (le) (rate({series}[{}]))", promql(Self::window(plan, step)))
    }

    /// Long enough for a rate, and to leave out nothing between two steps.
    fn window(plan: &Plan, step: Duration) -> Duration {
        plan.window().max(step)
    }

    pub fn calls_for(&self, term: Term) -> Vec<bool> {
        let rows = || 0..self.ready.len();
        let most = rows().filter_map(|row| self.get(Term::Reporting, row)).fold(0.0, f64::max);
        let is_called_for = |row| match (term, self.get(Term::Reporting, row)) {
            (Term::Born, Some(_)) => self.get(Term::Requests, row).is_none_or(|requests| requests == 0.0),
            (Term::Unreachable, Some(reporting)) => reporting < self.exporters(row).unwrap_or(most),
            _ => false,
        };
        rows().map(is_called_for).collect()
    }

    pub fn measure(&self) -> Vec<Measured> {
        let (window, rows) = (Self::window(self.plan, self.step), || 0..self.ready.len());
        let steps = |time: Duration| time.div_duration_f64(self.step) as usize;
        // Nothing is known of the time before the first row.
        let gaps = rows().map(|row| row == 0 || self.get(Term::Age, row).is_none());
        let partial = rows().scan(None, |lost_at: &mut Option<f64>, row| {
            let (reporting, exporters) = (self.get(Term::Reporting, row), self.exporters(row));
            // A replica that was stopped on purpose may still be on the server's list, and a lost one is soon forgotten.
            let is_short = exporters.is_none_or(|all| reporting < Some(all));
            let is_still_lost = exporters.is_some() && lost_at.is_some() && reporting <= *lost_at;
            *lost_at =
                reporting.filter(|_| is_short && (self.get(Term::Unreachable, row) > Some(0.0) || is_still_lost));
            Some(lost_at.is_some())
        });
        let uncovered = rows().map(|row| self.get(Term::Uncovered, row) > Some(0.0));
        // A rate reads low until its window is past a gap, and also before one, while the series linger.
        let (before, after) = (steps(LOOKBACK), steps(window));
        let (gaps, partial) = (widened(gaps, 0, after), widened(partial, before, after));
        let uncovered = widened(uncovered, before, after);

        let measure = |row: usize| {
            let values: Values = self.terms.keys().filter_map(|&term| Some((term, self.get(term, row)?))).collect();
            let measured = self.plan.measure(&values, window);
            let is_only_born = values.get(&Term::Born) > Some(&0.0) && values.get(&Term::Requests) <= Some(&0.0);
            let is_young = !values.contains_key(&Term::Settled);
            match gaps[row] || is_young || partial[row] || measured.is_stuck || is_only_born {
                true => Measured::default(),
                false => Measured { slow: measured.slow.filter(|_| !uncovered[row]), ..measured },
            }
        };
        rows().map(measure).collect()
    }

    /// How many should report, if that is known.
    fn exporters(&self, row: usize) -> Option<f64> {
        Some(self.ready[row]).filter(|ready| ready.is_finite() && !self.plan.scope.is_proxy)
    }

    fn get(&self, term: Term, row: usize) -> Option<f64> {
        self.terms.get(&term)?.get(row).copied().filter(|value| !value.is_nan())
    }
}

/// Whether each row is at most `before` rows before one that is marked, or `after` rows after it.
fn widened(marks: impl Iterator<Item = bool>, before: usize, after: usize) -> Vec<bool> {
    let marks: Vec<_> = marks.collect();
    let (mut near, mut done) = (vec![false; marks.len()], 0);
    for row in (0..marks.len()).filter(|&row| marks[row]) {
        let end = (row + after + 1).min(marks.len());
        near[row.saturating_sub(before).max(done)..end].fill(true);
        done = end;
    }
    near
}
