//! A sum or a rate from the Prometheus text of one or several exporters, with no Prometheus server.

mod counters;
mod exposition;
mod selector;

use std::any::Any;

use counters::Counters;
use exposition::{BadLine, Parser, Sample};
use futures_util::future::{BoxFuture, join_all};
use selector::Selector;

use super::{Answer, Source, Value, usable};
use crate::fault::Fault;
use crate::io::clock;
use crate::io::http::Endpoint;

const MOST_BYTES: usize = 16 << 20;
const MOST_URLS: usize = 1024;
const ACCEPT: &str = "text/plain;version=0.0.4";

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Sum,
    /// The increase a second since the previous read.
    Rate,
    /// The same, of a histogram's observations above this bucket's bound.
    RateAbove(f64),
}

impl Measure {
    /// From the keys `rate` and `above`.
    pub fn of(rate: Option<bool>, above: Option<f64>) -> Result<Self, String> {
        match (rate, above) {
            (None | Some(false), None) => Ok(Self::Sum),
            (Some(true), None) => Ok(Self::Rate),
            (Some(false), Some(_)) => Err("above: is always a rate".into()),
            (_, Some(bound)) if bound.is_finite() => Ok(Self::RateAbove(bound)),
            (_, Some(_)) => Err("above: must be a finite number".into()),
        }
    }
}

pub struct Scrape {
    exporters: Vec<Exporter>,
    written: String,
    selector: Selector,
    measure: Measure,
    /// Whether each URL is a replica. Otherwise they are added up, and all must answer.
    per_replica: bool,
}

struct Exporter {
    endpoint: Endpoint,
    /// The latest good scrape, and when it began.
    previous: Option<(i64, Counters)>,
}

/// What one exporter gave, and over what time.
type Part = Result<Option<(f64, i64)>, Fault>;

impl Scrape {
    pub fn new(endpoints: Vec<Endpoint>, series: String, measure: Measure, per_replica: bool) -> Result<Self, String> {
        if !(1..=MOST_URLS).contains(&endpoints.len()) {
            return Err(format!("url: must be one URL, or a list of at most {MOST_URLS}"));
        }
        let mut selector = Selector::parse(&series).map_err(|problem| format!("series: {problem}"))?;
        if matches!(measure, Measure::RateAbove(_)) && !selector.name.ends_with("_bucket") {
            selector.name += "_bucket";
        }
        let exporters = endpoints.into_iter().map(|endpoint| Exporter { endpoint, previous: None }).collect();
        Ok(Self { exporters, written: series, selector, measure, per_replica })
    }

    /// For one who does not yet know the URLs.
    #[cfg(feature = "kubernetes")]
    pub fn check(series: &str) -> Result<(), String> {
        Selector::parse(series).map(drop).map_err(|problem| format!("series: {problem}"))
    }
}

impl Source for Scrape {
    fn read(&mut self) -> BoxFuture<'_, Answer> {
        Box::pin(async {
            let reads = self.exporters.iter_mut().map(|exporter| exporter.read(&self.selector, self.measure));
            combine(join_all(reads).await, self.per_replica)
        })
    }

    fn succeed(&mut self, earlier: &mut dyn Source) {
        let Some(earlier) = (earlier as &mut dyn Any).downcast_mut::<Self>() else { return };
        if (&earlier.written, earlier.measure) == (&self.written, self.measure) {
            for exporter in &mut self.exporters {
                let same = earlier.exporters.iter_mut().find(|old| old.endpoint.uri() == exporter.endpoint.uri());
                exporter.previous = same.and_then(|old| old.previous.take());
            }
        }
    }
}

impl Exporter {
    async fn read(&mut self, selector: &Selector, measure: Measure) -> Part {
        let now_ms = clock::steady_ms();
        let counters = self.scrape(selector, measure).await?;
        if measure == Measure::Sum {
            return Ok(Some((counters.sum(), 0)));
        }
        let rate = self.previous.take().filter(|&(then_ms, _)| then_ms < now_ms).and_then(|(then_ms, earlier)| {
            let window_ms = now_ms - then_ms;
            Some((counters.increase_since(&earlier)? * 1000.0 / window_ms as f64, window_ms))
        });
        self.previous = Some((now_ms, counters));
        Ok(rate)
    }

    async fn scrape(&self, selector: &Selector, measure: Measure) -> Result<Counters, Fault> {
        let mut counters = Counters::new(if let Measure::RateAbove(bound) = measure { Some(bound) } else { None });
        let mut take = |sample: Sample| {
            if selector.matches(&sample) {
                counters.add(&sample);
            }
        };
        let garbled = |BadLine(number)| Fault::new(format!("line {number} of the answer is not Prometheus text"));
        let mut parser = Parser::default();
        self.endpoint.stream(ACCEPT, MOST_BYTES, |chunk| parser.feed(chunk, &mut take).map_err(garbled)).await?;
        let finished = parser.finish(&mut take).map_err(garbled);
        finished.and_then(|()| counters.checked()).map_err(|fault| fault.at(self.endpoint.server()))
    }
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
