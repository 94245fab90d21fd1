//! Sums and rates from the Prometheus text of one or several exporters, with no Prometheus server.

mod baselines;
mod counters;
mod exposition;
#[cfg(feature = "kubernetes")]
mod pods;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

pub use baselines::Baselines;
use counters::Counters;
use exposition::{BadLine, Parser, Sample};
use futures_util::future::{BoxFuture, join_all};
#[cfg(feature = "kubernetes")]
pub use pods::PodScrape;
use trimtab_config::spec::{Cursor, Measure, Series};

use super::{Answer, Round, Source, Value, usable};
use crate::fault::Fault;
use crate::io::http::Endpoint;

const MAX_BYTES: usize = 16 << 20;
const ACCEPT: &str = "text/plain;version=0.0.4";

/// Reads each exporter once, and gives an answer for each of `series`.
pub struct Scrape {
    pub exporters: Vec<Exporter>,
    pub series: Vec<Series>,
}

pub struct Exporter {
    /// What its baselines are known by.
    id: u64,
    endpoint: Endpoint,
}

/// What one exporter gave of one series, and over what time. A rate has none at its first read.
type Part = Result<Option<(f64, i64)>, Fault>;

impl Source for Scrape {
    fn read<'a>(&'a mut self, round: &'a Round) -> BoxFuture<'a, Vec<Answer>> {
        Box::pin(async {
            let pages = join_all(self.exporters.iter().map(|exporter| exporter.read(&self.series, round))).await;
            let parts = |at: usize| pages.iter().map(|page| page[at].clone()).collect();
            self.series.iter().enumerate().map(|(at, series)| combine(parts(at), series.per_replica)).collect()
        })
    }
}

impl Exporter {
    /// Exporters with the same `identity` count the same things, also across an edit.
    pub fn new(identity: impl Hash, endpoint: Endpoint) -> Self {
        Self { id: hash(identity), endpoint }
    }

    async fn read(&self, series: &[Series], round: &Round<'_>) -> Vec<Part> {
        let page = match self.scrape(series).await {
            Ok(page) => page,
            Err(fault) => return vec![Err(fault); series.len()],
        };
        let part = |(Series { selector, measure, .. }, counters): (&Series, Counters)| {
            let counters = counters.checked().map_err(|fault| fault.at(self.endpoint.server()))?;
            let key = hash((self.id, &selector.text, bound(*measure).map(f64::to_bits)));
            Ok(match measure {
                Measure::Sum => Some((counters.sum(), 0)),
                _ => round.baselines.rate(key, round.now.steady_ms, round.min_window_ms, counters),
            })
        };
        series.iter().zip(page).map(part).collect()
    }

    async fn scrape(&self, series: &[Series]) -> Result<Vec<Counters>, Fault> {
        let mut page: Vec<_> = series.iter().map(|series| Counters::new(bound(series.measure))).collect();
        let mut take = |sample: Sample| {
            for (series, counters) in series.iter().zip(&mut page) {
                if series.selector.matches(&sample.name, |label| sample.label(label)) {
                    counters.add(&sample);
                }
            }
        };
        let garbled = |BadLine(number)| Fault::new(format!("line {number} of the answer is not Prometheus text"));
        let mut parser = Parser::default();
        self.endpoint.stream(ACCEPT, MAX_BYTES, |chunk| parser.feed(chunk, &mut take).map_err(garbled)).await?;
        parser.finish(&mut take).map_err(|line| garbled(line).at(self.endpoint.server()))?;
        Ok(page)
    }
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn bound(measure: Measure) -> Option<f64> {
    if let Measure::RateAbove(bound) = measure { Some(bound) } else { None }
}

fn combine(parts: Vec<Part>, per_replica: bool) -> Answer {
    let longest_ms = parts.iter().flatten().flatten().map(|&(_, window_ms)| window_ms).max().unwrap_or(0);
    let values = parts.into_iter().map(|part| part.map(|read| read.map(|(value, _)| value)));
    let answer = if per_replica {
        Answer::each(values.map(|value| value?.map_or(Ok(f64::NAN), usable)))
    } else {
        // Every part is looked at, so that one without a rate yet does not hide another's fault.
        match values.collect::<Result<Vec<_>, _>>().map(|values| values.into_iter().sum::<Option<f64>>()).transpose() {
            Some(sum) => sum.into(),
            None => Answer::new(Value::Missing, None),
        }
    };
    Answer { window_ms: longest_ms.try_into().unwrap_or(u32::MAX), ..answer }
}
