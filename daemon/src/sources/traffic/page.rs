//! What one exporter's page has of a workload's traffic, in each of the ways that it may be labelled.

use std::collections::{BTreeMap, BTreeSet};

use trimtab_config::spec::Selector;
use trimtab_config::spec::traffic::{Filters, Scope, Term, Values};

use crate::fault::Fault;
use crate::sources::{Counters, Exporter, Round, Sample};

/// Of a histogram's bounds, and of the workloads that a refusal names.
const MAX_BOUNDS: usize = 512;
const MAX_IDENTITIES: usize = 8;
const MAX_IDENTITY_CHARS: usize = 256;

/// One scope's series on one page.
pub struct Tally<'a> {
    scope: &'a Scope,
    filters: &'a Filters,
    bound: Option<f64>,
    /// One for each of the filters' selectors.
    counters: Vec<Counters>,
    /// The series that have each bound, by its bits.
    bounds: BTreeMap<u64, usize>,
    part: Part,
}

#[derive(Default)]
pub struct Part {
    /// Without [`Term::Reporting`] if the page lacks the histogram, and without [`Term::Requests`] at its first read.
    pub values: Values,
    /// Those that every series has.
    pub bounds: Vec<f64>,
    pub identities: BTreeSet<Vec<String>>,
    /// The newest of the samples' own times.
    pub unix_ms: Option<i64>,
    pub window_ms: i64,
    pub is_partial: bool,
    pub fault: Option<Fault>,
}

impl<'a> Tally<'a> {
    pub fn new(scope: &'a Scope, filters: &'a Filters, bound: Option<f64>, round: &Round) -> Self {
        let counters = |(term, _): &(Term, Selector)| {
            Counters::new(bound.filter(|_| *term == Term::InTime), round.baselines.allowance().room())
        };
        let counters = filters.selectors.iter().map(counters).collect();
        Self { scope, filters, bound, counters, bounds: BTreeMap::new(), part: Part::default() }
    }

    /// `sample` matches the selector at `at`.
    pub fn take(&mut self, at: usize, sample: &Sample) {
        let passes = |filter: &Selector| filter.matches(&filter.name, |label| sample.label(label)) == Some(true);
        let term = self.filters.selectors[at].0;
        if term == Term::InTime {
            let le: f64 = sample.label("le").parse().unwrap_or(f64::NAN);
            if self.bounds.len() < MAX_BOUNDS || le == f64::INFINITY || self.bounds.contains_key(&le.to_bits()) {
                *self.bounds.entry(le.to_bits()).or_default() += 1;
            }
            if self.bound.is_none_or(|bound| le != bound && le != f64::INFINITY) || !passes(&self.filters.wanted) {
                return;
            }
            // However fast a failure was, it was not in time.
            let value = if le == f64::INFINITY || passes(&self.filters.succeeded) { sample.value } else { 0.0 };
            return self.counters[at].add(&Sample { labels: sample.labels.clone(), value, ..Sample::default() });
        }
        if term == Term::Scrapes {
            self.part.values.insert(term, 1.0);
            return;
        }
        if term == Term::Good && !passes(&self.filters.succeeded) {
            return;
        }
        let is_sign = matches!(term, Term::Requests | Term::Finished);
        if is_sign {
            self.part.values.insert(Term::Reporting, 1.0);
            self.part.unix_ms = self.part.unix_ms.max(sample.unix_ms);
        }
        if term.is_of_ignored() || passes(&self.filters.wanted) {
            self.counters[at].add(sample);
            if is_sign && self.part.identities.len() < MAX_IDENTITIES {
                let value = |label: &String| sample.label(label).chars().take(MAX_IDENTITY_CHARS).collect();
                self.part.identities.insert(self.scope.identity.iter().map(value).collect());
            }
        }
    }

    pub fn finish(self, round: &Round, exporter: &Exporter, asked_ms: i64) -> Part {
        let Self { filters, bound, counters, bounds, mut part, .. } = self;
        let series = bounds.get(&f64::INFINITY.to_bits()).copied().unwrap_or(usize::MAX);
        part.bounds = bounds.iter().filter(|&(_, &count)| count >= series).map(|(&le, _)| f64::from_bits(le)).collect();
        for ((term, selector), mut counters) in filters.selectors.iter().zip(counters) {
            if let Err(fault) = counters.check() {
                part.fault = part.fault.or(Some(fault).filter(|_| *term != Term::InTime));
                part.values.insert(Term::Uncovered, 1.0);
                continue;
            }
            part.fault = part.fault.or(counters.drop_senseless());
            // With only health checks, the histogram has counted nothing. Any other term without a series is unknown.
            let exists = counters.values().next().is_some() || matches!(term, Term::Requests | Term::InTime);
            let mut value = Some(counters.values().sum());
            if term.is_rate() {
                // A page without the series is a baseline too, against which a first request shows.
                let bound = bound.filter(|_| *term == Term::InTime).map(f64::to_bits);
                let key = (exporter.id, term, &selector.text, &filters.wanted.text, &filters.succeeded.text, bound);
                let now_ms = part.unix_ms.unwrap_or(asked_ms);
                let (rate, doubt) =
                    round.baselines.rate((key, part.unix_ms.is_some()), now_ms, round.min_window_ms, counters);
                value = rate.map(|rate| rate.per_second);
                part.is_partial |= rate.is_some_and(|rate| rate.is_partial);
                part.window_ms =
                    part.window_ms.max(rate.filter(|_| *term == Term::Requests).map_or(0, |rate| rate.window_ms));
                part.fault = part.fault.or(doubt);
            }
            if let Some(value) = value.filter(|_| exists) {
                *part.values.entry(*term).or_default() += value;
            }
        }
        // What was measured is the requests beyond the bound.
        match part.values.get(&Term::Requests).zip(part.values.get(&Term::InTime)) {
            Some((requests, missed)) => part.values.insert(Term::InTime, (requests - missed).max(0.0)),
            None => part.values.remove(&Term::InTime),
        };
        part
    }
}
