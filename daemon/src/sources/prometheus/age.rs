//! When a query's samples were taken. That needs a second query, which is asked only while it can change a decision.

use trimtab::host::Use;

use super::outline::Outline;
use super::query;
use crate::io::http::Endpoint;
use crate::sources::Round;

/// Of a query's selectors, which bounds the second query's cost.
const MAX_SELECTORS: usize = 8;
/// Tells the series of the second query apart.
const LABEL: &str = "trimtab_selector";
/// Prometheus looks back for five minutes, so by twice that a change of the fleet is in every sample.
const MAX_WAIT_MS: i64 = 600_000;

pub struct Age {
    /// For the oldest sample of each selector, and the newest.
    queries: [Endpoint; 2],
    read_as: Use,
    window_ms: u32,
    ready: Option<u32>,
    /// When the ready count changed, and whether it fell, until the samples are all from after that.
    change: Option<(i64, bool)>,
    /// The latest time that was found.
    taken_ms: Option<i64>,
}

impl Age {
    /// There is none where the policy says how late the metric is, or makes nothing of it.
    pub fn new(endpoint: &Endpoint, base: &str, query: &str, read_as: Use) -> Option<Box<Self>> {
        if read_as.has_lag || !(read_as.per_replica || read_as.max_age_ms.is_some()) {
            return None;
        }
        let Outline { selectors, window_ms, .. } = Outline::of(query);
        let ask = |extreme| {
            let age = |(at, selector)| {
                format!(r#"label_replace(time() - {extreme}(timestamp({selector})), "{LABEL}", "{at}", "", "")"#)
            };
            let ages: Vec<_> = selectors.iter().take(MAX_SELECTORS).enumerate().map(age).collect();
            endpoint.at(&query::url(base, &ages.join(" or "))).ok().filter(|_| !ages.is_empty())
        };
        let queries = [ask("min")?, ask("max")?];
        Some(Box::new(Self { queries, read_as, window_ms, ready: None, change: None, taken_ms: None }))
    }

    pub const fn needs_fleet(&self) -> bool {
        self.read_as.per_replica
    }

    /// The time that the query averages over, unless the policy says.
    pub const fn window_ms(&self) -> u32 {
        if self.read_as.per_replica && !self.read_as.has_averaged { self.window_ms } else { 0 }
    }

    pub async fn taken_ms(&mut self, round: &Round<'_>) -> Option<i64> {
        let now_ms = round.now.steady_ms;
        if let Some(fleet) = round.fleet.filter(|fleet| self.needs_fleet() && Some(fleet.ready) != self.ready) {
            self.change = Some((now_ms, self.ready.replace(fleet.ready) > Some(fleet.ready)));
        }
        let covers_from = self.taken_ms.unwrap_or(i64::MIN).max(now_ms - MAX_WAIT_MS) - i64::from(self.window_ms);
        self.change.take_if(|(changed_ms, _)| covers_from >= *changed_ms);
        let may_be_stale = |max_age_ms| self.taken_ms.is_none_or(|taken_ms| now_ms - taken_ms > i64::from(max_age_ms));
        if self.change.is_none() && !self.read_as.max_age_ms.is_some_and(may_be_stale) {
            return None;
        }
        // Where samples are of both fleets, the smaller is assumed, as it cannot overshoot.
        let has_shrunk = self.change.is_some_and(|(_, has_shrunk)| has_shrunk);
        let ages = query::ask(&self.queries[usize::from(has_shrunk)], super::MAX_BYTES_OF_ONE).await.ok()?.series;
        let ages = ages.iter().filter(|age| age.labels.contains_key(LABEL) && age.value.is_finite());
        let age_s = ages.map(|age| age.value).reduce(if has_shrunk { f64::min } else { f64::max })?;
        self.taken_ms = Some(now_ms - i64::from((age_s * 1000.0) as u32));
        self.taken_ms
    }
}
