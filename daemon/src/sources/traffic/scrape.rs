//! Traffic from the exporters' own pages.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use futures_util::future::BoxFuture;
use trimtab_config::Error;
use trimtab_config::spec::Selector;
use trimtab_config::spec::traffic::{CONVENTIONS, Filters, Quantity, Scope, Term, Traffic, Values, absence};

use super::page::{Part, Tally};
use super::{Reading, described, fault_of, noted};
use crate::fault::Fault;
use crate::sources::{Answer, Collector, Exporter, Found, Pages, Round, Sample, Source};

/// What shows that a page follows each convention.
static SIGNS: LazyLock<Vec<(&str, Selector)>> = LazyLock::new(|| {
    let named = CONVENTIONS.values().filter(|each| !each.name.is_empty());
    named.filter_map(|each| Some((&*each.name, Selector::parse(&format!("{}_count", each.histogram)).ok()?))).collect()
});

pub struct Scraped {
    traffic: Arc<Traffic>,
    quantities: Vec<Quantity>,
    pages: Pages,
    scopes: Vec<(Scope, Filters)>,
    /// The scope that had series, and the bound that they had.
    chosen: Option<usize>,
    bound: Option<Result<f64, Error>>,
    /// When the requests that wait were counted and how many there were, at the last two reads that were whole.
    waiting: [Option<(i64, f64)>; 2],
    values: Values,
    /// Whether any reading may have counted a request twice.
    may_overlap: bool,
}

struct Tallies<'a> {
    round: &'a Round<'a>,
    /// For each selector, its scope and its place there. The signs follow them.
    places: &'a [(usize, usize)],
    tallies: Vec<Tally<'a>>,
    signs: BTreeSet<usize>,
}

impl Collector for Tallies<'_> {
    type Output = (Vec<Part>, BTreeSet<usize>);

    fn take(&mut self, selector: usize, sample: &Sample) {
        match self.places.get(selector) {
            Some(&(scope, at)) => self.tallies[scope].take(at, sample),
            None => _ = self.signs.insert(selector - self.places.len()),
        }
    }

    fn finish(self, exporter: &Exporter, asked_ms: i64) -> Self::Output {
        (self.tallies.into_iter().map(|tally| tally.finish(self.round, exporter, asked_ms)).collect(), self.signs)
    }
}

/// One scope's part of each page that was read, and whether some page was not.
#[derive(Default)]
struct Parts {
    parts: Vec<Part>,
    is_partial: bool,
    fault: Option<Fault>,
}

impl Scraped {
    pub fn new(traffic: &Arc<Traffic>, quantities: Vec<Quantity>, pages: Pages) -> Result<Self, Error> {
        let scopes = traffic.convention.as_ref().map(|convention| traffic.scopes(convention, None)).transpose()?;
        let scopes = scopes.into_iter().flatten().map(|scope| scope.filters().map(|filters| (scope, filters)));
        let scopes: Vec<_> = scopes.collect::<Result<_, _>>()?;
        // Most histograms have the threshold itself.
        let unit = traffic.convention.as_ref().map(|convention| convention.unit.a_second());
        let bound = traffic.threshold.zip(unit).map(|(threshold, unit)| Ok(threshold.as_millis() as f64 * unit / 1e3));
        let (traffic, values) = (traffic.clone(), Values::new());
        Ok(Self {
            traffic,
            quantities,
            pages,
            scopes,
            chosen: None,
            bound,
            waiting: [None; 2],
            values,
            may_overlap: false,
        })
    }

    fn usable_bound(&self) -> Option<f64> {
        self.bound.clone()?.ok()
    }

    /// Reads the pages, and chooses the scope and the bound from what they have.
    async fn parts(&mut self, round: &Round<'_>) -> Result<Parts, Fault> {
        let (bound, scopes) = (self.usable_bound(), &self.scopes);
        let places =
            |(scope, (_, filters)): (usize, &(Scope, Filters))| (0..filters.selectors.len()).map(move |at| (scope, at));
        let places: Vec<_> = scopes.iter().enumerate().flat_map(places).collect();
        let own = places.iter().map(|&(scope, at)| &scopes[scope].1.selectors[at].1);
        let selectors: Vec<_> = own.chain(SIGNS.iter().map(|(_, sign)| sign)).collect();
        let collector = || {
            let tallies = scopes.iter().map(|(scope, filters)| Tally::new(scope, filters, bound, round)).collect();
            Tallies { round, places: &places, tallies, signs: BTreeSet::new() }
        };
        let pages = self.pages.read(round, &selectors, collector).await?;

        let read = || pages.iter().filter_map(|page| page.read.as_ref().ok());
        let has_series = |part: &Part| part.values.contains_key(&Term::Reporting);
        self.chosen = (0..scopes.len()).find(|&at| read().any(|(parts, _)| has_series(&parts[at])));
        let unanswered = pages.iter().find_map(|page| page.exporter.blame(page.read.as_ref().err()?));
        let Some(chosen) = self.chosen else {
            let signs: BTreeSet<_> = read().flat_map(|(_, signs)| signs).collect();
            let found: Vec<_> = signs.into_iter().map(|&at| SIGNS[at].0).collect();
            let tried: Vec<_> = scopes.iter().map(|(scope, _)| scope.clone()).collect();
            // Replicas that are all starting have nothing to say yet.
            let fault = unanswered.or_else(|| read().next().map(|_| fault_of(&absence(&tried, &found))));
            return Ok(Parts { fault, ..Parts::default() });
        };
        let parts = pages.into_iter().filter_map(|page| {
            let part = page.read.ok()?.0.swap_remove(chosen);
            Some(Part { fault: part.fault.as_ref().and_then(|fault| page.exporter.blame(fault)), ..part })
        });
        let parts: Vec<_> = parts.filter(has_series).collect();
        let scope = &scopes[chosen].0;
        scope
            .check_identity(&parts.iter().flat_map(|part| part.identities.clone()).collect())
            .map_err(|error| fault_of(&error))?;
        let mut shared = parts[0].bounds.clone();
        shared.retain(|bound| parts.iter().all(|part| part.bounds.contains(bound)));
        self.bound = self.traffic.threshold.map(|threshold| scope.bound(&shared, threshold));
        Ok(Parts { is_partial: unanswered.is_some(), fault: unanswered, parts })
    }

    async fn reading(&mut self, round: &Round<'_>) -> Result<Reading, Fault> {
        self.values.clear();
        let (guess, mut read) = (self.usable_bound(), self.parts(round).await?);
        if self.usable_bound().is_some_and(|bound| Some(bound) != guess) {
            read = self.parts(round).await?;
        }
        let Some((scope, _)) = self.chosen.map(|at| &self.scopes[at]) else {
            return Ok(Reading { fault: read.fault, ..Reading::default() });
        };
        let (bound, mut window_ms, mut unix_ms) = (self.usable_bound(), 0, None);
        // A page counts once it has every rate, so that none of its requests is taken for slow for want of one.
        let is_whole = |part: &Part| {
            let has = |term| part.values.contains_key(&term);
            has(Term::Requests) && (has(Term::InTime) || has(Term::Uncovered) || bound.is_none())
        };
        for part in read.parts {
            (read.is_partial, read.fault) =
                (read.is_partial || part.is_partial || !is_whole(&part), read.fault.or(part.fault.clone()));
            if is_whole(&part) {
                (window_ms, unix_ms) = (part.window_ms.max(window_ms), unix_ms.max(part.unix_ms));
                part.values.into_iter().for_each(|(term, value)| *self.values.entry(term).or_default() += value);
            }
        }

        let now_ms = round.now.steady_ms;
        let waiting = scope.queue().and_then(|term| self.values.get(&term)).filter(|_| !read.is_partial);
        // As for a rate, a read that comes too soon keeps the earlier one's span.
        if self.waiting[1].is_none_or(|(then_ms, _)| now_ms - then_ms >= round.min_window_ms) {
            self.waiting = [self.waiting[1], waiting.map(|&count| (now_ms, count))];
        }
        let before = self.waiting[0].filter(|_| waiting.is_some());
        self.values.extend(before.map(|(_, count)| (Term::WaitingBefore, count)));
        let span_ms = before.map_or(window_ms, |(then_ms, _)| now_ms - then_ms).max(1);
        let measured = scope.measure(&self.values, bound.map(|bound| scope.seconds(bound)), span_ms as f64 / 1000.0);
        self.may_overlap |= measured.may_overlap;
        Ok(Reading {
            measured,
            no_bound: self.bound.as_ref().and_then(|bound| bound.as_ref().err()).map(fault_of),
            window_ms: window_ms.try_into().unwrap_or(u32::MAX),
            taken_ms: unix_ms.map(|unix_ms| unix_ms - round.now.unix_ms + now_ms),
            is_partial: read.is_partial,
            fault: read.fault,
        })
    }
}

impl Source for Scraped {
    fn read<'a>(&'a mut self, round: &'a Round) -> BoxFuture<'a, Vec<Answer>> {
        Box::pin(async { self.reading(round).await.unwrap_or_else(Reading::failed).answers(&self.quantities) })
    }

    fn needs_fleet(&self) -> bool {
        self.pages.needs_fleet()
    }

    fn tell(&self, found: &mut Found) {
        let Some(((scope, _), bound)) = self.chosen.map(|at| &self.scopes[at]).zip(self.usable_bound()) else { return };
        found.bound_s = Some(scope.seconds(bound));
        found.note = noted(self.traffic.threshold.and_then(|threshold| scope.note(bound, threshold)), self.may_overlap);
    }

    fn describe(&self) -> Vec<String> {
        let Some((scope, filters)) = self.chosen.map(|at| &self.scopes[at]) else {
            return vec!["nothing is read until a page has the histogram, and a replica's only while it runs".into()];
        };
        let line = |(term, selector): &(Term, Selector)| match self.usable_bound().filter(|_| *term == Term::InTime) {
            Some(le) => described(*term, &format!("{} at le={le}", selector.text), &self.values),
            None => described(*term, &selector.text, &self.values),
        };
        let failed_by = scope.convention.failed.keys().map(String::as_str).collect();
        let tests = [("failures are told", failed_by), ("series are left out", scope.ignored_by())].into_iter();
        let tests = tests.filter(|(_, labels)| !labels.is_empty());
        let tests = tests.map(|(what, labels)| format!("{what} by {}", Vec::from_iter(labels).join(", ")));
        filters.selectors.iter().map(line).chain(tests).collect()
    }
}
