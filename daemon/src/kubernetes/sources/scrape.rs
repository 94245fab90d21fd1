//! A series from each of the target's own pods.

use std::any::Any;
use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};

use crate::fault::Fault;
use crate::io::Pools;
use crate::io::blocking::lock;
use crate::io::http::{Access, Endpoint};
use crate::kubernetes::pods::{Pod, Port, Roster};
use crate::source::{Answer, Measure, Scrape, Source, Value};

pub struct PodScrape {
    roster: Roster,
    port: Port,
    path: String,
    series: String,
    measure: Measure,
    timeout: Duration,
    /// By each pod's UID, so that a new pod at an old address does not inherit counters.
    scrapes: HashMap<String, Scrape>,
    /// Those from before an edit, until the next read.
    earlier: HashMap<String, Scrape>,
}

impl PodScrape {
    pub fn new(
        roster: Roster,
        (port, path): (Port, String),
        (series, measure): (String, Measure),
        timeout: Duration,
    ) -> Result<Self, String> {
        if !is_for_metrics(&path) {
            return Err("path: must be a plain path that ends in metrics or prometheus, such as /metrics".into());
        }
        Scrape::check(&series)?;
        Ok(Self { roster, port, path, series, measure, timeout, scrapes: HashMap::new(), earlier: HashMap::new() })
    }

    fn scrape_of(&mut self, pod: &Pod) -> Result<Scrape, Fault> {
        if let Some(scrape) = self.scrapes.remove(&pod.uid) {
            return Ok(scrape);
        }
        let url = format!("http://{}{}", pod.socket(&self.port)?, self.path);
        let endpoint = Endpoint::new(&url, Access::default(), self.timeout, &mut Pools::default());
        let scrape =
            endpoint.and_then(|endpoint| Scrape::new(vec![endpoint], self.series.clone(), self.measure, false));
        let mut scrape = scrape.map_err(Fault::new)?;
        if let Some(earlier) = self.earlier.get_mut(&pod.uid) {
            scrape.succeed(earlier);
        }
        Ok(scrape)
    }

    async fn answer(&mut self) -> Result<Answer, Fault> {
        let members = lock(&self.roster).clone()?;
        let scrape_of = |pod: &std::sync::Arc<Pod>| pod.is_running().then(|| self.scrape_of(pod));
        let mut scrapes: Vec<_> = members.pods.iter().map(scrape_of).collect();
        let answers = join_all(scrapes.iter_mut().map(|scrape| async {
            match scrape {
                Some(Ok(scrape)) => scrape.read().await,
                Some(Err(fault)) => Err(fault.clone()).into(),
                None => Answer::new(Value::Missing, None),
            }
        }));
        let answers = answers.await;
        let kept = members.pods.iter().zip(scrapes).filter_map(|(pod, scrape)| Some((pod.uid.clone(), scrape?.ok()?)));
        (self.scrapes, self.earlier) = (kept.collect(), HashMap::new());

        // A pod that is starting or ending need not answer.
        let mut serving = members.pods.iter().zip(&answers).filter(|(pod, _)| pod.is_serving());
        let fault = serving.find_map(|(pod, answer)| Some(answer.fault.clone()?.at(&pod.name)));
        let values: Vec<_> = answers.iter().map(|answer| answer.value.shown().unwrap_or(f64::NAN)).collect();
        let value = if values.iter().all(|value| value.is_nan()) { Value::Missing } else { Value::Each(values) };
        let window_ms = answers.iter().map(|answer| answer.window_ms).max().unwrap_or(0);
        Ok(Answer { window_ms, ..Answer::new(value, fault) })
    }
}

impl Source for PodScrape {
    fn read(&mut self) -> BoxFuture<'_, Answer> {
        Box::pin(async { self.answer().await.unwrap_or_else(|fault| Err(fault).into()) })
    }

    fn succeed(&mut self, earlier: &mut dyn Source) {
        if let Some(earlier) = (earlier as &mut dyn Any).downcast_mut::<Self>() {
            self.earlier = std::mem::take(&mut earlier.scrapes);
        }
    }
}

/// Whoever writes an Autoscaler must not come to call a pod's other routes, such as one that shuts it down.
fn is_for_metrics(path: &str) -> bool {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "/-_".contains(character);
    let last = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    path.starts_with('/') && path.chars().all(is_plain) && (last.ends_with("metrics") || last == "prometheus")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_to_metrics_is_taken() {
        for path in ["/metrics", "/metrics/", "/actuator/prometheus", "/v1/engine_metrics"] {
            assert!(is_for_metrics(path), "{path}");
        }
        for path in ["", "metrics", "/quit", "/quit?/metrics", "/metrics/../quit", "@other/metrics", "/quit#/metrics"] {
            assert!(!is_for_metrics(path), "{path}");
        }
    }
}
