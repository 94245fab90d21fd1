//! The queries for a workload's traffic, once it is known what the server has.

use std::time::Duration;

use super::labels::{Test, escaped, selector};
use super::scope::Scope;
use super::terms::{Measured, Term, Values};
use crate::duration::HumanDuration;
use crate::error::Error;

/// `rate` needs two samples, and four let it miss a scrape.
pub(super) const SAMPLES: u32 = 4;
const POD_LABELS: [&str; 2] = ["pod", "kubernetes_pod_name"];

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub scope: Scope,
    /// The time between scrapes.
    pub interval: Duration,
    pub is_native: bool,
    /// The objective's bucket, if there is an objective, in the histogram's unit.
    pub bound: Option<Result<f64, Error>>,
    /// How the server spells that, besides the usual ways.
    pub(super) spellings: Vec<String>,
}

impl Plan {
    pub fn window(&self) -> Duration {
        self.interval * SAMPLES
    }

    pub fn bound_s(&self) -> Option<f64> {
        Some(self.scope.seconds(*self.bound.as_ref()?.as_ref().ok()?))
    }

    pub fn measure(&self, values: &Values, window: Duration) -> Measured {
        self.scope.measure(values, self.bound_s(), window.as_secs_f64())
    }

    /// A query for each term, which gives one number or none. `window` is at least the plan's own.
    pub fn queries(&self, window: Duration) -> Vec<(Term, String)> {
        self.queries_by("rate", window)
    }

    /// For when there is no [`Term::Settled`]. `rate` would spread a young series' requests over the whole window.
    pub fn queries_while_young(&self) -> Vec<(Term, String)> {
        self.queries_by("irate", self.window())
    }

    fn queries_by(&self, function: &str, window: Duration) -> Vec<(Term, String)> {
        let (scope, window) = (&self.scope, promql(window));
        let rate = |selector: &str| format!("sum({function}({selector}[{window}]))");
        let earlier = format!(" offset {window}");
        let suffix = if self.is_native { "" } else { "_count" };
        let (all, whole) = (scope.histogram(suffix), selector(&scope.sign(suffix), &scope.tests));
        let counts = |series: &str| if self.is_native { format!("histogram_count({series})") } else { series.into() };
        let mut queries = vec![(Term::Requests, counts(&rate(&all)))];
        queries.push(match self.is_native {
            true => (Term::Time, format!("histogram_sum({})", rate(&all))),
            false => (Term::Time, rate(&scope.histogram("_sum"))),
        });

        let (name, good) = (&scope.convention.histogram, || Test::each(&scope.convention.failed, false));
        if self.bound.is_some() && scope.has_status() {
            queries.push((Term::Good, counts(&rate(&scope.select(&format!("{name}{suffix}"), good())))));
        }
        match self.bound {
            Some(Ok(bound)) if self.is_native => {
                let good = rate(&scope.select(name, good()));
                queries.push((
                    Term::InTime,
                    format!("histogram_fraction(-Inf, {bound}, {good}) * histogram_count({good})"),
                ));
            }
            Some(Ok(bound)) => {
                let (name, le) = (format!("{name}_bucket"), self.le(bound));
                queries.push((Term::InTime, rate(&scope.select(&name, good().chain([le.clone()])))));
                let covered = scope.select(&name, [le]);
                let lacking = |offset: &str| format!("({all}{offset} unless ignoring (le) {covered}{offset})");
                queries.push((Term::Uncovered, format!("count({} or {})", lacking(""), lacking(&earlier))));
            }
            _ => {}
        }

        let select = |(term, name, own): (Term, &str, Vec<Test>)| match term.is_of_ignored() {
            true => (term, selector(name, scope.tests.iter().chain(&own))),
            false => (term, scope.select(name, own)),
        };
        let others: Vec<_> = scope.others().map(select).collect();
        let exporters = |series: &str| format!("count(count by (job, instance, pod) ({series}))");
        queries.extend(others.iter().filter(|each| each.0 == Term::Scrapes).map(|each| (each.0, exporters(&each.1))));
        let sum = |wanted, offset: &str| {
            let sums =
                others.iter().filter(|(term, _)| *term == wanted).map(|(_, each)| format!("sum({each}{offset})"));
            sums.reduce(|a, b| format!("(({a} + {b}) or {a} or {b})"))
        };
        queries.extend(others.iter().filter(|(term, _)| term.is_rate()).map(|(term, each)| (*term, rate(each))));
        queries.extend(
            [Term::InFlight, Term::Less, Term::Waiting].into_iter().filter_map(|term| Some((term, sum(term, "")?))),
        );
        let before = scope.queue().and_then(|queue| sum(queue, &earlier));
        queries.extend(before.map(|query| (Term::WaitingBefore, query)));

        let born = counts(&format!("{all} unless {all}{earlier}"));
        queries.extend([
            (Term::Reporting, exporters(&whole)),
            (
                Term::Settled,
                format!("count({whole}{earlier}) and max(count_over_time({whole}[{window}])) >= {}", SAMPLES - 1),
            ),
            (Term::Age, format!("time() - max(timestamp({whole}))")),
            (Term::Born, format!("sum({born}) or 0 * count({whole})")),
            (Term::Unreachable, self.unreachable(Duration::ZERO)),
        ]);
        queries
    }

    /// The query for [`Term::Unreachable`], if some exporter has been that for the time `lost_for`.
    ///
    /// An exporter is the workload's if it had the histogram within an hour of now or of then, if all that answer in its
    /// job and namespace have it, or if it is one of its pods.
    pub fn unreachable(&self, lost_for: Duration) -> String {
        let Scope { tests, is_proxy, .. } = &self.scope;
        let whole = selector(&self.scope.sign(if self.is_native { "" } else { "_count" }), tests);
        let mut own = vec![format!("count_over_time({whole}[1h])")];
        if lost_for.as_secs() > 0 {
            own.push(format!("count_over_time({whole}[1h] offset {}s)", lost_for.as_secs()));
        }
        let mut down = format!("up == 0 and on (job, instance) ({})", own.join(" or "));
        let [with, without] = ["and", "unless"].map(|has| format!("(up == 1 {has} on (job, instance) {whole})"));
        down = format!("{down} or (up == 0 and on (job, namespace) {with} unless on (job, namespace) {without})");
        let names_pods = |test: &&Test| POD_LABELS.contains(&&*test.label) && test.operator.starts_with('=');
        if let Some(Test { label, .. }) = tests.iter().find(names_pods).filter(|_| !is_proxy) {
            // Another port of a pod that answers need not be the exporter's.
            let up = selector("up", tests);
            down = format!("{down} or ({up} == 0 unless on ({label}) {up} == 1)");
        }
        format!("count({down})")
    }

    /// Prometheus 3 stores a scraped `1` as `1.0`, and version 2 keeps the exporter's text.
    fn le(&self, bound: f64) -> Test {
        let mut spellings = [&self.spellings[..], &[format!("{bound}"), format!("{bound:?}")]].concat();
        spellings.sort();
        spellings.dedup();
        Test::matching("le", &spellings.iter().map(|each| escaped(each)).collect::<Vec<_>>().join("|"), true)
    }
}

pub(super) fn promql(duration: Duration) -> String {
    HumanDuration(duration).to_string()
}

/// One query that gives each of several, told apart by the label [`PART`].
pub fn together<'a>(queries: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let part = |(name, query)| format!(r#"label_replace({query}, "{PART}", "{name}", "", "")"#);
    queries.into_iter().map(part).collect::<Vec<_>>().join(" or ")
}

pub const PART: &str = "trimtab_part";
