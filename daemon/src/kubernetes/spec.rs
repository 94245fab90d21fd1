//! Reads an Autoscaler's `spec`. Nothing in it can name a command, a file, a URL or another namespace.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use trimtab::{Controller, OwnedPolicy};

use super::api::{Api, Poller, Queue};
use super::pods::{self, Port, Resource, Roster};
use super::reference::Reference;
use super::selector::LabelSelector;
use super::sources::{External, PodScrape, Usage};
use crate::config::default_timeout;
use crate::config::kubernetes::Servers;
use crate::source::{Measure, Source};
use crate::workload::Mode;

/// The status holds a copy of the spec, and both must fit in one object.
const MOST_BYTES: usize = 256 << 10;
/// These two bound the requests that one Autoscaler causes. A policy reads at most 96 metrics.
const MOST_METRICS: usize = 96;
const LEAST_INTERVAL_MS: u32 = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Written {
    scale_target_ref: Reference,
    #[serde(default)]
    mode: Mode,
    policy: Box<RawValue>,
    #[serde(default)]
    metrics: BTreeMap<String, Metric>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Metric {
    resource: Option<ResourceMetric>,
    external: Option<ExternalMetric>,
    prometheus: Option<PrometheusMetric>,
    scrape: Option<ScrapeMetric>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ResourceMetric {
    name: Resource,
    container: Option<String>,
    #[serde(default)]
    absolute: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExternalMetric {
    name: String,
    #[serde(default)]
    selector: LabelSelector,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PrometheusMetric {
    server: Option<String>,
    query: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScrapeMetric {
    port: Port,
    path: Option<String>,
    series: String,
    rate: Option<bool>,
    above: Option<f64>,
}

pub struct Spec {
    pub target: Reference,
    pub mode: Mode,
    pub policy: OwnedPolicy,
    pub warnings: Vec<String>,
    pub metrics: Vec<(String, Box<dyn Source>)>,
    pub roster: Roster,
}

/// What an Autoscaler's sources may reach.
pub struct Reach<'a> {
    pub api: &'a Api,
    pub servers: &'a Servers,
    pub namespace: &'a str,
}

/// An error begins with its field.
pub fn read(json: &str, reach: &Reach) -> Result<Spec, String> {
    if json.len() > MOST_BYTES {
        return Err(format!("spec: must be at most {} KiB", MOST_BYTES >> 10));
    }
    let written: Written =
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
            // The position is in JSON that the user never saw.
            let problem = error.inner().to_string();
            let problem = problem.rsplit_once(" at line ").map_or(problem.as_str(), |(problem, _)| problem);
            format!("{}: {problem}", format!("spec.{}", error.path()).trim_end_matches('.'))
        })?;
    written.build(reach).map_err(|problem| format!("spec.{problem}"))
}

impl Written {
    fn build(self, reach: &Reach) -> Result<Spec, String> {
        self.scale_target_ref.check().map_err(|problem| format!("scaleTargetRef.{problem}"))?;
        if !self.policy.get().starts_with('{') {
            return Err("policy: must be the policy itself, since an Autoscaler reads no file".into());
        }
        let translation = trimtab_config::read(self.policy.get().as_bytes()).map_err(|error| {
            format!("policy{}: {}", error.field().map(|field| format!(".{field}")).unwrap_or_default(), error.problem())
        })?;
        let (warnings, policy) = (translation.warnings(std::time::SystemTime::now()), translation.policy);
        let controller = Controller::on_heap(&policy.as_policy()).map_err(|error| format!("policy: {error}"))?;
        if controller.interval_ms() < LEAST_INTERVAL_MS {
            return Err(format!("policy.interval: must be at least {LEAST_INTERVAL_MS}ms"));
        }
        if let Some(lacking) = controller.metrics().find(|&metric| !self.metrics.contains_key(metric)) {
            return Err(format!("metrics.{lacking}: is required, since the policy reads it"));
        }
        if self.metrics.len() > MOST_METRICS {
            return Err(format!("metrics: there may be at most {MOST_METRICS}"));
        }
        let (roster, timeout) = (Arc::new(Mutex::new(pods::unread())), default_timeout(controller.interval_ms()));
        let source = |(name, metric): (String, Metric)| match metric.build(reach, &roster, timeout) {
            Ok(source) => Ok((name, source)),
            Err(problem) => Err(format!("metrics.{name}{problem}")),
        };
        let metrics = self.metrics.into_iter().map(source).collect::<Result<_, _>>()?;
        Ok(Spec { target: self.scale_target_ref, mode: self.mode, policy, warnings, metrics, roster })
    }
}

impl Metric {
    fn build(self, reach: &Reach, roster: &Roster, timeout: Duration) -> Result<Box<dyn Source>, String> {
        let poller = |queue| Poller::new(reach.api, queue, timeout);
        match (self.resource, self.external, self.prometheus, self.scrape) {
            (Some(ResourceMetric { name, container, absolute }), None, None, None) => Ok(Box::new(Usage {
                poller: poller(Queue::ResourceMetrics),
                namespace: reach.namespace.into(),
                roster: roster.clone(),
                resource: name,
                container,
                absolute,
            })),
            (None, Some(ExternalMetric { name, selector }), None, None) => {
                let source =
                    External::new(poller(Queue::ExternalMetrics), reach.namespace, &name, &selector.into_text());
                Ok(Box::new(source.map_err(|problem| format!(".external.{problem}"))?))
            }
            (None, None, Some(PrometheusMetric { server, query }), None) => {
                let source = reach.servers.source(server.as_deref(), reach.namespace, &query, timeout);
                source.map_err(|problem| format!(".prometheus.{problem}"))
            }
            (None, None, None, Some(ScrapeMetric { port, path, series, rate, above })) => {
                let place = (port, path.unwrap_or_else(|| "/metrics".into()));
                let source = Measure::of(rate, above)
                    .and_then(|measure| PodScrape::new(roster.clone(), place, (series, measure), timeout));
                Ok(Box::new(source.map_err(|problem| format!(".scrape.{problem}"))?))
            }
            _ => Err(": needs exactly one of resource, external, prometheus and scrape".into()),
        }
    }
}
