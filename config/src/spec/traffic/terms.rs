//! What is read of a workload's series, and how that comes to arrivals, slow requests and requests in flight.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::convention::{Convention, Counter};
use super::labels::{Test, selector};
use super::scope::Scope;
use crate::duration::HumanDuration;
use crate::error::Error;
use crate::spec::selector::Selector;
use crate::spec::source::Quantity;

/// Counters that are read at different moments differ by up to this share.
const SKEW: f64 = 0.05;
/// A few requests are in flight at any moment of any service.
const FEW: f64 = 2.0;

/// One number that is read. The first eight are a second's worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Term {
    /// What the histogram counts, those that were good, and those that were also fast.
    Requests,
    Good,
    InTime,
    /// The time that they took, in the histogram's unit.
    Time,
    Finished,
    Failures,
    Started,
    /// The streams among those that started or finished.
    Upgrades,
    InFlight,
    /// What is to be taken from that.
    Less,
    /// The exporters that count their own scrape in it.
    Scrapes,
    /// Those in flight that the histogram has yet to count, now and a window ago.
    Waiting,
    WaitingBefore,
    /// The exporters that have the histogram now.
    Reporting,
    /// The histogram's series that lack the bound, or did a window ago.
    Uncovered,
    /// Those that there were a window ago, unless scrapes have been missed since.
    Settled,
    /// The seconds since the newest sample.
    Age,
    /// What series that are younger than the window have counted. It is 0 if there are only health checks.
    Born,
    /// The exporters that had the histogram of late, and cannot be scraped.
    Unreachable,
}

impl Term {
    pub const fn name(self) -> &'static str {
        const NAMES: [&str; 19] = [
            "requests",
            "good",
            "in_time",
            "time",
            "finished",
            "failures",
            "started",
            "upgrades",
            "in_flight",
            "less",
            "scrapes",
            "waiting",
            "waiting_before",
            "reporting",
            "uncovered",
            "settled",
            "age",
            "born",
            "unreachable",
        ];
        NAMES[self as usize]
    }

    pub fn is_rate(self) -> bool {
        self <= Self::Upgrades
    }

    /// Whether it is of the health checks and streams that the others leave out.
    pub fn is_of_ignored(self) -> bool {
        matches!(self, Self::Upgrades | Self::Scrapes)
    }
}

/// A term that has no series is left out.
pub type Values = BTreeMap<Term, f64>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Measured {
    pub rate: Option<f64>,
    pub slow: Option<f64>,
    pub in_flight: Option<f64>,
    pub served: Option<f64>,
    /// Requests are waiting and none has ended, so the others show less than there is.
    pub is_stuck: bool,
    /// Some requests were late and some failed, and nothing tells how many were both.
    pub may_overlap: bool,
}

impl Measured {
    pub const fn get(&self, quantity: Quantity) -> Option<f64> {
        [self.rate, self.slow, self.in_flight, self.served, None][quantity as usize]
    }
}

/// Patterns are dear, so those that all the terms share are kept apart. Their name means nothing.
pub struct Filters {
    pub selectors: Vec<(Term, Selector)>,
    /// What is not a health check or a stream.
    pub wanted: Selector,
    pub succeeded: Selector,
}

impl Scope {
    /// The selector of one of the workload's metrics, without health checks and streams.
    pub(super) fn select(&self, name: &str, more: impl IntoIterator<Item = Test>) -> String {
        let more: Vec<_> = more.into_iter().collect();
        selector(name, self.tests.iter().chain(&self.ignored).chain(&more))
    }

    /// The same for the histogram's `_count`, `_sum` or `_bucket`, or with no suffix for a native one.
    pub(super) fn histogram(&self, suffix: &str) -> String {
        self.select(&format!("{}{suffix}", self.convention.histogram), [])
    }

    /// With health checks and streams.
    pub(super) fn whole_histogram(&self, suffix: &str) -> String {
        selector(&format!("{}{suffix}", self.convention.histogram), &self.tests)
    }

    /// The metric by which the workload was found. `suffix` is the histogram's, if it is that.
    pub(super) fn sign(&self, suffix: &str) -> String {
        let Convention { histogram, finished, .. } = &*self.convention;
        let counter = finished.as_ref().filter(|_| self.is_untimed);
        counter.map_or_else(|| format!("{histogram}{suffix}"), |counter| counter.name.clone())
    }

    /// The convention's other metrics, each with any tests of its own. Those of one term are added up.
    pub(super) fn others(&self) -> impl Iterator<Item = (Term, &str, Vec<Test>)> {
        let Convention { finished, failures, started, upgrades, scrapes, in_flight, less, waiting, .. } =
            &*self.convention;
        let counters = [
            (Term::Finished, finished),
            (Term::Failures, failures),
            (Term::Started, started),
            (Term::Upgrades, upgrades),
            (Term::Scrapes, scrapes),
        ];
        let counters = counters.into_iter().filter_map(|(term, counter)| {
            counter.as_ref().map(|Counter { name, labels }| (term, &**name, Test::each(labels, true).collect()))
        });
        let gauges = [(Term::InFlight, &in_flight[..]), (Term::Less, less.as_slice()), (Term::Waiting, waiting)];
        let gauges =
            gauges.into_iter().flat_map(|(term, names)| names.iter().map(move |name| (term, &**name, Vec::new())));
        counters.chain(gauges)
    }

    /// The same selection, for one who reads the exporter's page.
    pub fn filters(&self) -> Result<Filters, Error> {
        let histogram = [(Term::Requests, "_count"), (Term::InTime, "_bucket"), (Term::Time, "_sum")];
        let histogram = histogram.into_iter().chain(self.has_status().then_some((Term::Good, "_count")));
        let histogram = histogram.map(|(term, suffix)| (term, self.whole_histogram(suffix)));
        let others = self.others().map(|(term, name, own)| (term, selector(name, self.tests.iter().chain(&own))));
        let selectors = histogram.chain(others).map(|(term, text)| Ok((term, Selector::parse(&text)?)));
        let successes: Vec<_> = Test::each(&self.convention.failed, false).collect();
        Ok(Filters {
            selectors: selectors.collect::<Result<_, Error>>()?,
            wanted: Selector::parse(&selector("any", &self.ignored))?,
            succeeded: Selector::parse(&selector("any", &successes))?,
        })
    }

    /// Whether the histogram's labels tell a failure.
    pub(super) fn has_status(&self) -> bool {
        !self.convention.failed.is_empty()
    }

    /// The labels by which a series may be left out.
    pub fn ignored_by(&self) -> BTreeSet<&str> {
        self.ignored.iter().map(|test| test.label.as_str()).collect()
    }

    /// The term whose growth shows a backlog that no counter of starts does.
    pub fn queue(&self) -> Option<Term> {
        let convention = &self.convention;
        let term = if convention.waiting.is_empty() { Term::InFlight } else { Term::Waiting };
        (convention.started.is_none() && !convention.in_flight.is_empty()).then_some(term)
    }

    /// The highest of `bounds` that is within `threshold`. Latency is not spread evenly in a bucket, so none is split.
    pub fn bound(&self, bounds: &[f64], threshold: Duration) -> Result<f64, Error> {
        let (mut bounds, most) = (bounds.to_vec(), threshold.as_secs_f64() * self.convention.unit.a_second());
        bounds.retain(|bound| bound.is_finite() && *bound > 0.0);
        bounds.sort_by(f64::total_cmp);
        bounds.iter().copied().rfind(|&bound| bound <= most * (1.0 + 1e-9)).ok_or_else(|| {
            const MAX_SHOWN: usize = 16;
            let shown: Vec<_> = bounds.iter().take(MAX_SHOWN).map(|&bound| self.in_words(bound)).collect();
            let exist =
                if shown.is_empty() { "it has none".into() } else { format!("its bounds are {}", shown.join(", ")) };
            let (threshold, hint) = (HumanDuration(threshold), &self.convention.hint);
            Error::new(format!("the histogram has no bucket that ends at or below {threshold}; {exist}; {hint}"))
        })
    }

    /// What to tell the user if `bound` is not the threshold itself.
    pub fn note(&self, bound: f64, threshold: Duration) -> Option<String> {
        (self.seconds(bound) < threshold.as_secs_f64() * (1.0 - 1e-9)).then(|| {
            let (threshold, bound, hint) = (HumanDuration(threshold), self.in_words(bound), &self.convention.hint);
            format!("no bucket ends at {threshold}, so requests over {bound} count as slow; {hint}")
        })
    }

    pub fn seconds(&self, bound: f64) -> f64 {
        bound / self.convention.unit.a_second()
    }

    fn in_words(&self, bound: f64) -> String {
        let microseconds = (self.seconds(bound) * 1e6).round();
        if microseconds < 1e6 { format!("{}ms", microseconds / 1e3) } else { format!("{}s", microseconds / 1e6) }
    }

    /// `bound_s` is that of [`Term::InTime`], if the histogram has it, and the rates are over `window_s`.
    pub fn measure(&self, values: &Values, bound_s: Option<f64>, window_s: f64) -> Measured {
        let get = |term| values.get(&term).copied().filter(|value| value.is_finite()).map(|value| value.max(0.0));
        let or_zero = |term| get(term).unwrap_or(0.0);
        // A rate misses a series' first value. That is work, though the series may have been counting out of sight.
        let born = get(Term::Born).map(|count| count.min(1.0) / window_s);
        // Envoy's histogram is updated later than its counters, so it may be behind them or ahead.
        let mut ended = get(Term::Finished).or(get(Term::Requests));
        let (counted, mut failures) = (or_zero(Term::Requests), or_zero(Term::Failures));
        if self.convention.may_time_failures {
            failures = failures.min((or_zero(Term::Finished) - or_zero(Term::Upgrades) - counted).max(0.0));
            ended = ended.map(|_| counted + failures);
        }
        let Some(finished) = ended.into_iter().chain(born).reduce(f64::max) else {
            return Measured::default();
        };
        // What the histogram omits is among the failures. A slow failure counts twice.
        let late = (counted - or_zero(Term::InTime)).max(0.0);
        let missed = (late + failures).min(finished);
        let bad = if self.has_status() { (counted - or_zero(Term::Good)).max(0.0) } else { 0.0 };

        let gauge = get(Term::InFlight).map(|gauge| (gauge - or_zero(Term::Less) - or_zero(Term::Scrapes)).max(0.0));
        let waiting = get(Term::Waiting).or(gauge.filter(|_| self.convention.waiting.is_empty()));
        // Requests that pile up have not ended, so the histogram lacks them. By Little's law, few do if all are in time.
        let is_crowded = waiting.is_none_or(|waiting| waiting > 2.0 * finished * bound_s.unwrap_or(0.0) + FEW);
        let growth = match (get(Term::Started), self.queue().and_then(get).zip(get(Term::WaitingBefore))) {
            (Some(started), _) => started - or_zero(Term::Upgrades) - finished,
            (_, Some((now, before))) => (now - before) / window_s,
            _ => 0.0,
        };
        let piles_up = is_crowded && growth > (SKEW * finished).max(FEW / window_s);
        let backlog = if piles_up { growth } else { 0.0 };
        // By the same law, this is the mean in flight. It lags behind a queue that grows.
        let time = get(Term::Time).or((counted == 0.0).then_some(0.0));
        let mean = time.map(|time| self.seconds(time) + backlog * window_s);
        Measured {
            rate: Some(finished + backlog),
            slow: bound_s.filter(|_| or_zero(Term::Uncovered) == 0.0).map(|_| missed + backlog),
            // A count of 0 at one moment says less of a light load than the mean does.
            in_flight: gauge.filter(|&gauge| gauge > 0.0 || mean.is_none_or(|mean| mean >= 1.0)).or(mean),
            served: Some((finished - bad - failures).max(0.0)),
            is_stuck: finished == 0.0 && waiting > Some(FEW) && !piles_up,
            may_overlap: !self.convention.may_time_failures
                && bound_s.is_some()
                && late.min(failures) * window_s >= FEW,
        }
    }
}
