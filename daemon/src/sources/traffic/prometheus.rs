//! Traffic from Prometheus, by queries that are written for what it is found to have.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::timeout;
use trimtab_config::spec::traffic::{
    Ask, PART, Plan, Quantity, Scope, Subject, Term, Traffic, Values, Vector, together,
};
use trimtab_config::{Error, HumanDuration};

use super::{Reading, described, fault_of, noted};
use crate::fault::Fault;
use crate::io::http::Endpoint;
use crate::sources::{Answer, Found, Round, Source, prometheus};

const MAX_BYTES: usize = 256 << 10;
/// Surveys come ever more seldom up to this, since the first may see only young series.
const LONGEST_PAUSE_MS: i64 = 300_000;
/// These are asked only when the others call for them.
const FOLLOW_UPS: [Term; 2] = [Term::Born, Term::Unreachable];

pub struct Queried {
    traffic: Arc<Traffic>,
    quantities: Vec<Quantity>,
    subject: Option<Subject>,
    scopes: Vec<Scope>,
    server: Server,
    /// Says whether there is a namespace of that name.
    pub is_namespace: Box<dyn Fn(&str) -> bool + Send + Sync>,
    plan: Option<Plan>,
    /// When the latest survey was made, and when the next is due.
    surveyed_ms: Option<(i64, i64)>,
    /// Which conventions were found in place of the workload's, since when it has lacked one, and when to look again.
    absence: Option<(Fault, i64, i64)>,
    values: Values,
    /// Since when some exporter has been unreachable.
    lost_ms: Option<i64>,
    /// Whether any reading may have counted a request twice.
    may_overlap: bool,
}

struct Server {
    endpoint: Endpoint,
    base: String,
    warning: Option<Fault>,
}

enum Failure {
    /// What the server has cannot be used.
    Refused(Fault),
    Unanswered(Fault),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(fault_of(&error))
    }
}

impl Ask for Server {
    type Error = Failure;

    async fn ask(&mut self, query: String) -> Result<Vector, Failure> {
        let endpoint = self.endpoint.at(&prometheus::url(&self.base, &query)).map_err(Failure::Unanswered)?;
        let answer = prometheus::ask(&endpoint, MAX_BYTES).await.map_err(Failure::Unanswered)?;
        self.warning = self.warning.take().or(answer.warning);
        Ok(answer.series.into_iter().map(|series| (series.labels, series.value)).collect())
    }
}

impl Server {
    async fn values(&mut self, queries: &[(Term, String)], wanted: impl Fn(Term) -> bool) -> Result<Values, Failure> {
        let wanted: Vec<_> = queries.iter().filter(|(term, _)| wanted(*term)).collect();
        let series = self.ask(together(wanted.iter().map(|(term, query)| (term.name(), &**query)))).await?;
        let term = |name: &String| wanted.iter().map(|(term, _)| *term).find(|term| term.name() == name);
        Ok(series.iter().filter_map(|(labels, value)| Some((term(labels.get(PART)?)?, *value))).collect())
    }
}

impl Queried {
    /// `base` is the URL of the server that `endpoint` is for.
    pub fn new(
        traffic: &Arc<Traffic>,
        quantities: Vec<Quantity>,
        subject: Option<Subject>,
        endpoint: Endpoint,
        base: &str,
    ) -> Result<Self, Error> {
        let scopes = traffic.convention.as_ref().map(|convention| traffic.scopes(convention, subject.as_ref()));
        Ok(Self {
            traffic: traffic.clone(),
            quantities,
            scopes: scopes.transpose()?.unwrap_or_default(),
            subject,
            server: Server { endpoint, base: base.into(), warning: None },
            is_namespace: Box::new(|_| false),
            plan: None,
            surveyed_ms: None,
            absence: None,
            values: Values::new(),
            lost_ms: None,
            may_overlap: false,
        })
    }

    async fn reading(&mut self, round: &Round<'_>) -> Result<Reading, Failure> {
        let now_ms = round.now.steady_ms;
        self.server.warning = None;
        let is_due = self.plan.is_none() || self.surveyed_ms.is_none_or(|(_, due_ms)| now_ms >= due_ms);
        if is_due {
            self.survey(now_ms).await?;
        }
        let had_histogram = self.values.contains_key(&Term::Requests);
        self.ask_values(now_ms, is_due).await?;
        // The series may have moved to other labels or to other bounds, or the histogram may have just been made.
        let has = |term| self.values.contains_key(&term);
        let lacks_bound = self.plan.as_ref().is_some_and(|plan| plan.bound_s().is_none());
        let is_new = lacks_bound && !had_histogram && has(Term::Requests);
        if !is_due && (is_new || !has(Term::Reporting) || self.values.get(&Term::Uncovered) > Some(&0.0)) {
            self.survey(now_ms).await?;
            self.ask_values(now_ms, true).await?;
        }
        let Some(plan) = &self.plan else { return Ok(Reading::default()) };
        if round.fleet.is_none_or(|fleet| fleet.ready > 0) {
            // A first request is enough to wake a fleet, but is no measure of its load.
            self.values.retain(|&term, &mut count| term != Term::Born || count == 0.0);
        }

        let get = |term| self.values.get(&term).copied().unwrap_or(0.0);
        // A replica that was stopped on purpose may still be on the server's list.
        let is_short = plan.scope.is_proxy || round.fleet.is_none_or(|fleet| get(Term::Reporting) < fleet.ready.into());
        let lost = (get(Term::Unreachable) > 0.0 && is_short)
            .then(|| Fault::new("Prometheus cannot scrape some of the exporters, so their requests are not counted"));
        let no_bound = match &plan.bound {
            Some(Err(error)) => Some(fault_of(error)),
            _ => (get(Term::Uncovered) > 0.0).then(|| Fault::new("some of the histogram's series lack the bucket")),
        };
        let is_late = get(Term::Age) > 2.0 * plan.interval.as_secs_f64();
        let measured = plan.measure(&self.values, plan.window());
        self.may_overlap |= measured.may_overlap;
        Ok(Reading {
            measured,
            no_bound,
            window_ms: plan.window().as_millis() as u32,
            taken_ms: is_late.then(|| now_ms - (get(Term::Age) * 1000.0) as i64),
            is_partial: false,
            fault: self.server.warning.clone().or(lost),
        })
    }

    /// Leaves a plan, or gives the reason why there is none. One that exists outlasts a survey that gets no answer.
    async fn survey(&mut self, now_ms: i64) -> Result<(), Failure> {
        let pause_ms =
            self.surveyed_ms.filter(|_| self.plan.is_some()).map_or(0, |(then_ms, _)| 2 * (now_ms - then_ms));
        self.surveyed_ms = Some((now_ms, now_ms + pause_ms.min(LONGEST_PAUSE_MS)));
        let outcome = self.traffic.survey(&self.scopes, &mut self.server).await;
        match outcome.and_then(|plan| plan.map(|plan| self.confined(plan)).transpose()) {
            Err(Failure::Unanswered(_)) if self.plan.is_some() => return Ok(()),
            Ok(Some(plan)) => (self.plan, self.absence) = (Some(plan), None),
            other => {
                (self.plan, self.values) = (None, Values::new());
                other?;
                let (fault, since_ms, due_ms) = match self.absence.clone() {
                    Some(known @ (.., due_ms)) if now_ms < due_ms => known,
                    earlier => {
                        let error = self.traffic.alternatives(self.subject.as_ref(), &mut self.server).await?;
                        let since_ms = earlier.map_or(now_ms, |(_, since_ms, _)| since_ms);
                        (fault_of(&error), since_ms, now_ms + (now_ms - since_ms).min(LONGEST_PAUSE_MS))
                    }
                };
                self.absence = Some((fault.clone(), since_ms, due_ms));
                return Err(Failure::Refused(self.server.warning.clone().unwrap_or(fault)));
            }
        }
        Ok(())
    }

    /// `shop-eu-web` is the label of `eu-web` in `shop`, and also of `web` in `shop-eu`.
    fn confined(&self, plan: Plan) -> Result<Plan, Failure> {
        let subject = self.subject.as_ref().filter(|subject| subject.is_confined && plan.scope.is_hyphenated);
        let mut longer = subject.into_iter().flat_map(|Subject { namespace, name, .. }| {
            name.match_indices('-').map(move |(at, _)| format!("{namespace}-{}", &name[..at]))
        });
        let problem = "the series could be another namespace's, so the daemon's configuration must name this one in the \
                       server's `namespaces`";
        if longer.any(|name| (self.is_namespace)(&name)) { Err(Error::new(problem).into()) } else { Ok(plan) }
    }

    async fn ask_values(&mut self, now_ms: i64, is_new_plan: bool) -> Result<(), Failure> {
        let Some(plan) = &self.plan else { return Ok(()) };
        let (mut queries, earlier) = (plan.queries(plan.window()), std::mem::take(&mut self.values));
        let mut values = self.server.values(&queries, |term| !FOLLOW_UPS.contains(&term)).await?;
        if !values.contains_key(&Term::Settled) && values.contains_key(&Term::Requests) {
            values.extend(self.server.values(&plan.queries_while_young(), Term::is_rate).await?);
        }
        let is_quiet = values.get(&Term::Requests).is_none_or(|&requests| requests == 0.0);
        let may_have_lost = is_new_plan
            || earlier.contains_key(&Term::Unreachable)
            || earlier.get(&Term::Reporting).is_none_or(|before| Some(before) > values.get(&Term::Reporting));
        if is_quiet || may_have_lost {
            let is_wanted = |term| (term == Term::Born && is_quiet) || (term == Term::Unreachable && may_have_lost);
            let lost_for = Duration::from_millis(self.lost_ms.map_or(0, |then_ms| now_ms.abs_diff(then_ms)));
            for (_, query) in queries.iter_mut().filter(|(term, _)| *term == Term::Unreachable) {
                *query = plan.unreachable(lost_for);
            }
            values.extend(self.server.values(&queries, is_wanted).await?);
        }
        self.lost_ms = values.contains_key(&Term::Unreachable).then(|| self.lost_ms.unwrap_or(now_ms));
        self.values = values;
        Ok(())
    }
}

impl Source for Queried {
    fn read<'a>(&'a mut self, round: &'a Round) -> BoxFuture<'a, Vec<Answer>> {
        Box::pin(async {
            let limit: Duration = self.server.endpoint.timeout();
            let reading = match timeout(limit, self.reading(round)).await {
                Ok(Ok(reading)) => reading,
                Ok(Err(Failure::Refused(fault) | Failure::Unanswered(fault))) => Reading::failed(fault),
                Err(_) => {
                    let fault = Fault::new(format!("no whole answer within {}", HumanDuration(limit)));
                    Reading::failed(fault.at(self.server.endpoint.server()))
                }
            };
            reading.answers(&self.quantities)
        })
    }

    fn needs_fleet(&self) -> bool {
        true
    }

    fn tell(&self, found: &mut Found) {
        let Some(plan) = &self.plan else { return };
        found.findings.timing = Some((plan.interval, plan.window()));
        found.bound_s = plan.bound_s();
        let bound = plan.bound.clone().and_then(Result::ok).zip(self.traffic.threshold);
        found.note = noted(bound.and_then(|(bound, threshold)| plan.scope.note(bound, threshold)), self.may_overlap);
    }

    fn describe(&self) -> Vec<String> {
        let Some(plan) = &self.plan else { return Vec::new() };
        let [interval, window] = [plan.interval, plan.window()].map(HumanDuration);
        let kind = if plan.is_native { "native" } else { "classic" };
        let head =
            format!("a {kind} histogram, scraped every {interval}, so lag is {interval} and averaged is {window}");
        let is_settled = self.values.contains_key(&Term::Settled);
        let queries = if is_settled { plan.queries(plan.window()) } else { plan.queries_while_young() }.into_iter();
        let queries = queries.filter(|(term, _)| !FOLLOW_UPS.contains(term) || self.values.contains_key(term));
        [head].into_iter().chain(queries.map(|(term, query)| described(term, &query, &self.values))).collect()
    }
}
