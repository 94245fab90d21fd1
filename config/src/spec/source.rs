//! Where a metric's readings come from.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::selector::Selector;
use super::values::Words;
use crate::error::{Error, Under, require};

/// Longer URLs are beyond what hyper and most proxies take, once the query is percent-encoded.
const MAX_QUERY_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// An instant query. Unless each series is a replica's reading, there must be one.
    Prometheus {
        server: Server,
        query: String,
        per_replica: bool,
        /// Whether `rate` is stated, either way.
        may_be_counter: bool,
    },
    /// Prometheus text, from the exporters themselves.
    Scrape(Exporters, Series),
    /// The number at a JSON Pointer, as in RFC 6901.
    Json(Http, String),
    /// The number that a program prints.
    Command(Words),
    Resource(Usage),
    /// The name and the label selector of a metric of `external.metrics.k8s.io`.
    External(String, String),
    /// The increase a second of the counter that another reads.
    Rate(Box<Self>),
    /// One of the metrics that the workload's `traffic` gives.
    Traffic(Quantity),
    /// The pods' CPU, where there is a metrics API.
    PodCpu,
}

/// The metrics that `traffic` gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    Rate,
    Slow,
    InFlight,
    /// The requests that succeed, however late.
    Served,
    /// The workers that a front door's standing queue calls for.
    Needed,
}

impl Quantity {
    pub const fn name(self) -> &'static str {
        ["rate", "slow", "in_flight", "served", "workers_needed"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Server {
    At(Http),
    /// One of the [`Operator`](super::Operator)'s, or its usual one.
    Named(Option<String>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Exporters {
    Urls(Vec<Http>),
    /// This port and path of each of the target's pods.
    Pods(Port, String),
    /// Each of the target's workers. The URL has `{port}` or `{index}`.
    Workers(Http),
}

/// A URL, and what its server needs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Http {
    /// It may hold a secret.
    pub url: String,
    pub credentials: Option<Credentials>,
    /// The certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A certificate to show, and its key.
    pub client: Option<Box<(PathBuf, PathBuf)>>,
    pub headers: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Credentials {
    Bearer(Secret),
    /// A user's name and password.
    Basic(String, Secret),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Secret {
    Text(String),
    /// A file, which is read for every request so that it can be rotated.
    File(PathBuf),
}

/// What to take from a page of Prometheus text.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    pub selector: Selector,
    pub measure: Measure,
    pub combine: Option<Combine>,
    /// Whether each exporter is a replica. Otherwise their series are combined.
    pub per_replica: bool,
}

/// What is made of a scrape's series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    /// Their values, unless the page says that they are counters.
    Gauge,
    /// Their values in any case.
    Value,
    /// The increase a second since the previous read.
    Rate,
    /// The same, of a histogram's observations above this bucket's bound.
    RateAbove(f64),
}

impl Measure {
    pub const fn is_rate(self) -> bool {
        matches!(self, Self::Rate | Self::RateAbove(_))
    }

    pub const fn bound(self) -> Option<f64> {
        if let Self::RateAbove(bound) = self { Some(bound) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Combine {
    Sum,
    Mean,
    Max,
}

/// The name or the number of a port that the pod declares.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a port's name or number")]
#[schemars(with = "serde_json::Value", extend("x-kubernetes-int-or-string" = true))]
pub enum Port {
    Number(u16),
    Name(String),
}

/// Each pod's use of CPU or memory, from metrics.k8s.io.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    pub name: Resource,
    /// The one container to read. By default all are, with sidecars.
    pub container: Option<String>,
    /// Whether the reading is in cores or bytes. Otherwise it is a share of the request.
    #[serde(default)]
    pub absolute: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Resource {
    Cpu,
    Memory,
}

impl Resource {
    pub const fn name(self) -> &'static str {
        ["cpu", "memory"][self as usize]
    }
}

impl Source {
    pub(super) fn or_its_rate(self, rate: bool) -> Self {
        if rate { Self::Rate(self.into()) } else { self }
    }

    /// Whether it reads the replicas themselves, and so has nothing while there are none.
    pub(super) const fn is_of_replicas(&self) -> bool {
        matches!(
            self,
            Self::Resource(_)
                | Self::PodCpu
                | Self::Prometheus { per_replica: true, .. }
                | Self::Scrape(_, Series { per_replica: true, .. })
        )
    }

    /// The memory that its patterns may take.
    pub(super) fn pattern_bytes(&self) -> usize {
        if let Self::Scrape(_, series) = self { series.selector.pattern_bytes } else { 0 }
    }

    pub(super) fn prometheus(
        server: Server,
        query: String,
        per_replica: bool,
        rate: Option<bool>,
    ) -> Result<Self, Error> {
        let fits = (1..=MAX_QUERY_BYTES).contains(&query.trim().len());
        require(fits, "query", format_args!("must have from 1 to {MAX_QUERY_BYTES} bytes"))?;
        require(!(per_replica && rate == Some(true)), "rate", "with per_replica, put rate() in the query")?;
        Ok(Self::Prometheus { server, query, per_replica, may_be_counter: rate.is_some() }
            .or_its_rate(rate == Some(true)))
    }
}

impl Series {
    pub(super) fn new(
        series: &str,
        rate: Option<bool>,
        above: Option<f64>,
        combine: Option<Combine>,
        per_replica: bool,
    ) -> Result<Self, Error> {
        require(above.is_none() || rate != Some(false), "above", "is always a rate")?;
        require(above.is_none_or(f64::is_finite), "above", "must be a finite number")?;
        let mut selector = Selector::parse(series).under("series")?;
        if above.is_some() && !selector.name.ends_with("_bucket") {
            selector.name += "_bucket";
        }
        let measure = match (above, rate) {
            (Some(bound), _) => Measure::RateAbove(bound),
            (None, Some(true)) => Measure::Rate,
            (None, Some(false)) => Measure::Value,
            (None, None) => Measure::Gauge,
        };
        require(!measure.is_rate() || combine.is_none_or(|how| how == Combine::Sum), "combine", "rates are added up")?;
        Ok(Self { selector, measure, combine, per_replica })
    }
}
