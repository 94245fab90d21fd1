//! The Autoscaler, as it is written. Nothing in it can name a command, a file, a URL or another namespace.
//!
//! The comments on its types and fields are the descriptions in its definition.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::objective;
use super::source::{Combine, Exporters, Port, Series, Server, Source, Usage};
use super::status::Status;
use super::target::{Reference, Target, is_name};
use super::traffic::written::with_histogram;
use super::traffic::{Origin, Traffic};
use super::workload::{Aim, Mode, Workload};
use crate::deserialize::Input;
use crate::error::{Error, Under, require};
use crate::node::{Node, Value};

pub const API_VERSION: &str = "trimtab.dev/v1alpha1";

/// The status holds a copy of the spec, and both must fit in one object.
const MAX_SPEC_BYTES: usize = 256 << 10;
/// These two bound the requests that one Autoscaler causes. A policy reads at most 96 metrics.
const MAX_METRICS: usize = 96;
const MIN_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub struct Autoscaler {
    pub name: String,
    pub namespace: Option<String>,
    pub workload: Workload,
}

impl Autoscaler {
    /// Whether the document is meant as one. Other projects have a kind of the same name.
    pub fn is_meant_by(document: &Node) -> bool {
        let text = |key| document.child(key).as_text();
        text("apiVersion").map_or(text("kind") == Some("Autoscaler"), |version| version.contains("trimtab"))
    }

    /// Reads a manifest, and refuses it if the API server or the daemon would.
    pub fn read(document: &Node) -> Result<Self, Error> {
        let read = || {
            let Manifest { api_version, kind, metadata: Metadata { name, namespace }, .. } =
                Manifest::deserialize(Input::strict(document))?;
            require(api_version == API_VERSION, "apiVersion", format_args!("must be {API_VERSION}"))?;
            require(kind == "Autoscaler", "kind", "must be Autoscaler")?;
            let is_valid = is_name(&name) && name == name.to_lowercase() && !name.ends_with(['-', '.']);
            require(is_valid, "metadata.name", "must be a name of small letters, digits, hyphens and dots")?;
            Ok(Self { name, namespace, workload: Self::workload(document.child("spec"))? })
        };
        read().map_err(|error| document.locate(error))
    }

    /// Reads a `spec` alone. The field of a refusal begins with `spec`.
    pub fn workload(spec: &Node) -> Result<Workload, Error> {
        let read = || {
            require(
                json_bytes(spec) <= MAX_SPEC_BYTES,
                "",
                format_args!("must be at most {} KiB", MAX_SPEC_BYTES >> 10),
            )?;
            let Spec { scale_target_ref, mode, objective, traffic, metrics, .. } =
                Spec::deserialize(Input::strict(spec))?;
            require(metrics.len() <= MAX_METRICS, "metrics", format_args!("there may be at most {MAX_METRICS}"))?;
            let policy = spec.child("policy");
            require(
                policy.as_text().is_none(),
                "policy",
                "must be the policy itself, since an Autoscaler reads no file",
            )?;
            let (aim, traffic) =
                (Aim::new(policy, objective)?, traffic.map(WrittenTraffic::check).transpose().under("traffic")?);
            let workload = Workload::new(mode, aim, traffic, metrics, Metric::check, Target::Scale(scale_target_ref))?;
            require(
                workload.interval >= MIN_INTERVAL,
                "policy.interval",
                format_args!("must be at least {MIN_INTERVAL:?}"),
            )?;
            Ok(workload)
        };
        read().under("spec")
    }
}

/// Its length as JSON, but for escapes.
fn json_bytes(node: &Node) -> usize {
    match &node.value {
        Value::List(items) => 2 + items.iter().map(|item| json_bytes(item) + 1).sum::<usize>(),
        Value::Map(entries) => {
            2 + entries.iter().map(|entry| entry.key.len() + json_bytes(&entry.node) + 4).sum::<usize>()
        }
        Value::Text(text) | Value::Number(_, text) | Value::Other(text) => text.len() + 2,
        Value::Null | Value::Bool(_) => 4,
    }
}

/// The items of a list of objects, or else the document itself.
pub(super) fn items(document: Node) -> Vec<Node> {
    match (document.child("kind").as_text(), &document.child("items").value) {
        (Some(kind), Value::List(items)) if kind.ends_with("List") => items.clone(),
        _ => vec![document],
    }
}

/// Scales one workload in its own namespace by a trimtab policy.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Manifest {
    #[schemars(skip)]
    api_version: String,
    #[schemars(skip)]
    kind: String,
    #[schemars(skip)]
    metadata: Metadata,
    #[serde(rename = "spec")]
    #[schemars(with = "Spec")]
    _spec: IgnoredAny,
    #[serde(rename = "status")]
    #[schemars(with = "Option<Status>")]
    _status: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
    namespace: Option<String>,
}

/// What to scale, and by what. The condition Accepted says whether trimtabd has taken it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Spec {
    scale_target_ref: Reference,
    /// Either act, the default, or shadow, which decides for a modelled fleet and changes nothing.
    #[serde(default)]
    mode: Mode,
    objective: Option<objective::Written>,
    /// Where requests are counted. It gives the metrics rate, in_flight and, with an objective, slow and served.
    traffic: Option<WrittenTraffic>,
    // It is translated from the tree, which has its lines, and its schema comes from the table of keys.
    #[serde(rename = "policy")]
    #[schemars(with = "serde_json::Value")]
    _policy: IgnoredAny,
    /// One source for each metric that the policy reads, by the metric's name.
    #[serde(default)]
    #[schemars(extend("maxProperties" = MAX_METRICS))]
    metrics: BTreeMap<String, Metric>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Metric {
    Resource(Usage),
    External(ExternalMetric),
    Prometheus(Prometheus),
    Scrape(Scrape),
}

/// A metric of external.metrics.k8s.io. Its series are added up.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ExternalMetric {
    /// The metric's name.
    name: String,
    #[serde(default)]
    selector: LabelSelector,
    /// Whether the metric is a counter, and the reading is its increase a second.
    #[serde(default)]
    rate: bool,
}

/// An instant query that gives one number.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Prometheus {
    /// A name in the daemon's configuration. By default it is the only one, or the one called default.
    server: Option<String>,
    /// PromQL.
    query: String,
    /// Whether the query gives a counter, and the reading is its increase a second.
    rate: Option<bool>,
}

/// One number from each running pod of the target, in Prometheus text over plain HTTP.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Scrape {
    port: Port,
    /// A path that ends in metrics or prometheus. By default it is /metrics.
    path: Option<String>,
    /// A selector as in PromQL.
    series: String,
    /// Whether the series are counters, and the reading is their increase a second.
    rate: Option<bool>,
    /// The series is a histogram, and the reading is the observations a second above this bound of a bucket.
    above: Option<f64>,
    /// How a pod's series make one number: sum, the default, mean or max.
    combine: Option<Combine>,
}

impl Metric {
    fn check(self) -> Result<Source, Error> {
        match self {
            Self::Resource(usage) => Ok(Source::Resource(usage)),
            Self::External(ExternalMetric { name, selector, rate }) => {
                // The rule of client-go's IsValidPathSegmentName. Any other name could lead out of the namespace.
                let is_segment = !matches!(&*name, "" | "." | "..") && !name.contains(['/', '%']);
                require(is_segment, "external.name", "must be a metric's name, without / or %")?;
                Ok(Source::External(name, selector.into_text()).or_its_rate(rate))
            }
            Self::Prometheus(Prometheus { server, query, rate }) => {
                Source::prometheus(Server::Named(server), query, false, rate).under("prometheus")
            }
            Self::Scrape(Scrape { port, path, series, rate, above, combine }) => {
                Ok(Source::Scrape(pods(port, path)?, Series::new(&series, rate, above, combine, true).under("scrape")?))
            }
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum WrittenTraffic {
    Prometheus(Box<PrometheusTraffic>),
    Scrape(Box<ScrapeTraffic>),
}

macro_rules! declare {
    ($(#[$doc:meta])* $name:ident $fields:tt) => {
        $(#[$doc])*
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        struct $name $fields
    };
}

with_histogram!(
    declare,
    /// By queries that the daemon writes, for the target's own series.
    PrometheusTraffic {
        /// A name in the daemon's configuration. By default it is the only one, or the one called default.
        server: Option<String>,
    }
);

with_histogram!(
    declare,
    /// From each running pod of the target, in Prometheus text over plain HTTP.
    ScrapeTraffic {
        port: Port,
        /// A path that ends in metrics or prometheus. By default it is /metrics.
        path: Option<String>,
    }
);

impl WrittenTraffic {
    fn check(self) -> Result<Traffic, Error> {
        match self {
            Self::Prometheus(given) => {
                let origin = Origin::Prometheus(Server::Named(given.server.clone()));
                given.traffic(origin).under("prometheus")
            }
            Self::Scrape(given) => {
                let origin = Origin::Scrape(pods(given.port.clone(), given.path.clone())?);
                given.traffic(origin).under("scrape")
            }
        }
    }
}

fn pods(port: Port, path: Option<String>) -> Result<Exporters, Error> {
    let path = path.unwrap_or_else(|| "/metrics".into());
    let problem = "must be a plain path that ends in metrics or prometheus, such as /metrics";
    require(is_for_metrics(&path), "scrape.path", problem).map(|()| Exporters::Pods(port, path))
}

/// Whoever writes an Autoscaler must not come to call a pod's other routes, such as one that shuts it down.
fn is_for_metrics(path: &str) -> bool {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "/-_".contains(character);
    let last = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    path.starts_with('/') && path.chars().all(is_plain) && (last.ends_with("metrics") || last == "prometheus")
}

/// Picks series by their labels.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct LabelSelector {
    #[serde(default)]
    match_labels: BTreeMap<String, String>,
    #[serde(default)]
    match_expressions: Vec<Requirement>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl LabelSelector {
    fn into_text(self) -> String {
        let labels = self.match_labels.into_iter().map(|(key, value)| format!("{key}={value}"));
        let others = self.match_expressions.into_iter().map(|Requirement { key, operator, values }| {
            let values = Vec::from_iter(BTreeSet::from_iter(values)).join(",");
            match operator {
                Operator::In => format!("{key} in ({values})"),
                Operator::NotIn => format!("{key} notin ({values})"),
                Operator::Exists => key,
                Operator::DoesNotExist => format!("!{key}"),
            }
        });
        labels.chain(others).collect::<Vec<_>>().join(",")
    }
}
