//! Series from each of the target's own pods.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use trimtab_config::spec::{Http, Port, Series};

use super::{Exporter, Part, combine};
use crate::fault::Fault;
use crate::io::Pools;
use crate::io::http::Endpoint;
use crate::kubernetes::pods::Pod;
use crate::sources::{Answer, Round, Source};

pub struct PodScrape {
    port: Port,
    path: String,
    series: Vec<Series>,
    timeout: Duration,
    /// By each pod's UID. They keep their connections.
    exporters: HashMap<String, Result<Exporter, Fault>>,
}

impl PodScrape {
    pub fn new(port: Port, path: String, series: Vec<Series>, timeout: Duration) -> Self {
        Self { port, path, series, timeout, exporters: HashMap::new() }
    }

    fn exporter(&self, pod: &Pod) -> Result<Exporter, Fault> {
        let http = Http { url: format!("http://{}{}", pod.socket(&self.port)?, self.path), ..Http::default() };
        let endpoint = Endpoint::new(&http, Path::new(""), self.timeout, &mut Pools::default());
        // With the UID, a new pod at an old address does not inherit counters.
        Ok(Exporter::new((&pod.uid, &http.url), endpoint.map_err(|error| Fault::new(error.to_string()))?))
    }

    async fn answers(&mut self, round: &Round<'_>) -> Result<Vec<Answer>, Fault> {
        let pods = &round.members()?.pods;
        let mut earlier = std::mem::take(&mut self.exporters);
        for pod in pods.iter().filter(|pod| pod.is_running()) {
            let exporter = earlier.remove(&pod.uid).filter(Result::is_ok).unwrap_or_else(|| self.exporter(pod));
            self.exporters.insert(pod.uid.clone(), exporter);
        }
        let pages = join_all(pods.iter().map(|pod| async {
            let page = match self.exporters.get(&pod.uid) {
                Some(Ok(exporter)) => exporter.read(&self.series, round).await,
                Some(Err(fault)) => vec![Err(fault.clone()); self.series.len()],
                None => vec![Ok(None); self.series.len()],
            };
            // A pod that is starting or ending need not answer.
            let excuse = |fault: Fault| if pod.is_serving() { Err(fault.at(&pod.name)) } else { Ok(None) };
            page.into_iter().map(|part| part.or_else(excuse)).collect::<Vec<Part>>()
        }));
        let pages = pages.await;
        Ok((0..self.series.len())
            .map(|at| combine(pages.iter().map(|page| page[at].clone()).collect(), true))
            .collect())
    }
}

impl Source for PodScrape {
    fn read<'a>(&'a mut self, round: &'a Round) -> BoxFuture<'a, Vec<Answer>> {
        Box::pin(async {
            let answers = self.answers(round).await;
            answers.unwrap_or_else(|fault| self.series.iter().map(|_| Err(fault.clone()).into()).collect())
        })
    }
}
