//! Turns a workload's plain spec into the sources and the target that do its I/O. It reads CA files, and no more.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use trimtab::host::Use;
use trimtab_config::spec::traffic::{Origin, Subject, Traffic};
use trimtab_config::spec::{self, Exporters, Http, Server};
use trimtab_config::{Error, Under};

use crate::fleet;
use crate::front_door::Entrance;
use crate::io::command::Program;
use crate::io::http::Endpoint;
use crate::io::{Pools, listeners};
#[cfg(feature = "kubernetes")]
use crate::kubernetes::Place;
use crate::proxies::Setup;
use crate::sources::traffic::{Metered, Polled, Queried, Scraped};
use crate::sources::{self, Source, prometheus};
use crate::targets::{self, Target};
use crate::workers::{Orders, Template};
use crate::workload::{Definition, TargetKind};

#[cfg(not(feature = "kubernetes"))]
pub enum Place {}

const NEEDS_CLUSTER: &str = "is only for an Autoscaler";

pub struct Connector {
    /// Where paths start from, and commands run.
    folder: Arc<Path>,
    pools: Pools,
}

impl Connector {
    pub fn new(folder: Arc<Path>) -> Self {
        Self { folder, pools: Pools::default() }
    }

    /// An Autoscaler has a `place`.
    pub fn define(
        &mut self,
        name: String,
        spec: Arc<spec::Workload>,
        place: Option<&Place>,
    ) -> Result<Definition, Error> {
        // Series of the same exporters come from one read, so that they describe the same moment.
        let mut groups: Vec<(Vec<String>, Vec<_>)> = Vec::new();
        let (mut by_exporters, mut of_traffic) = (HashMap::new(), None);
        for (name, source) in &spec.metrics {
            let at = match source {
                spec::Source::Scrape(exporters, _) => *by_exporters.entry(exporters).or_insert(groups.len()),
                spec::Source::Traffic(_) => *of_traffic.get_or_insert(groups.len()),
                _ => groups.len(),
            };
            groups.resize_with(groups.len().max(at + 1), Default::default);
            groups[at].0.push(name.clone());
            groups[at].1.push((source, spec.policy.policy.as_policy().use_of(name)));
        }
        let sources = groups.into_iter().map(|(mut names, specs)| {
            let source = match &spec.traffic {
                Some(traffic) if matches!(specs[0].0, spec::Source::Traffic(_)) => {
                    self.traffic(traffic, &spec, place).under("traffic")
                }
                _ => self.source(&specs, &spec, place).under(&format!("metrics.{}", names[0])),
            };
            names.shrink_to_fit();
            Ok((names, source?))
        });
        let mut sources: Vec<_> = sources.collect::<Result<_, Error>>()?;
        sources.shrink_to_fit();
        let target = self.target(&spec, entrance(&spec).under("traffic.listen")?, place).under("target")?;
        let proxies = spec.proxies().map(|proxies| {
            Setup::new(&spec, proxies, |http, timeout| self.endpoint(http, timeout))
                .under(proxies.key())
                .under("traffic")
        });
        Ok(Definition { name, proxies: proxies.transpose()?.map(Box::new), spec, sources, target })
    }

    pub fn endpoint(&mut self, http: &Http, timeout: Duration) -> Result<Endpoint, Error> {
        Endpoint::new(http, &self.folder, timeout, &mut self.pools)
    }

    pub fn pages(&mut self, exporters: &Exporters, spec: &spec::Workload) -> Result<sources::Pages, Error> {
        let timeout = spec.timeout;
        Ok(sources::Pages::new(match exporters {
            Exporters::Urls(urls) => {
                let exporter = |http| Ok(sources::Exporter::new(http, self.endpoint(http, timeout)?));
                sources::Exporters::Urls(urls.iter().map(exporter).collect::<Result<_, Error>>()?)
            }
            Exporters::Workers(http) => {
                let has_ports = matches!(&spec.target, spec::Target::Processes(processes)
                    if processes.first_port.is_some() || spec.is_fronted() || !http.url.contains("{port}"));
                if !has_ports {
                    let problem =
                        "can have {port} or {index} only with a processes target, and {port} needs its first_port";
                    return Err(Error::new(problem).under("url"));
                }
                let any = Http { url: fleet::Place { index: 0, port: Some(1) }.fill(&http.url), ..http.clone() };
                sources::Exporters::Workers(self.of_replica(any, timeout)?, http.url.clone())
            }
            #[cfg(feature = "kubernetes")]
            Exporters::Pods(port, path) => {
                let any = self.of_replica(Http { url: "http://pod".into(), ..Http::default() }, timeout)?;
                sources::Exporters::Pods(any, port.clone(), path.clone())
            }
            #[cfg(not(feature = "kubernetes"))]
            Exporters::Pods(..) => return Err(Error::new(NEEDS_CLUSTER)),
        }))
    }

    fn traffic(
        &mut self,
        traffic: &Arc<Traffic>,
        spec: &spec::Workload,
        place: Option<&Place>,
    ) -> Result<Box<dyn Source>, Error> {
        Ok(match (&traffic.origin, place) {
            (Origin::Scrape(exporters), _) => {
                let pages = self.pages(exporters, spec).under("scrape")?;
                Box::new(Scraped::new(traffic, spec.quantities(), pages).under("scrape")?)
            }
            (Origin::Door(_), _) => Box::new(Metered {
                quantities: spec.quantities(),
                interval: spec.interval,
                threshold: traffic.threshold,
            }),
            (Origin::Proxies(_), _) => Box::new(Polled {
                quantities: spec.quantities(),
                threshold: traffic.threshold,
                congestion: Default::default(),
            }),
            (Origin::Prometheus(Server::At(http)), _) => Box::new(self.queried(traffic, spec, http, None)?),
            #[cfg(feature = "kubernetes")]
            (Origin::Prometheus(Server::Named(name)), Some(Place { cluster, namespace, .. })) => {
                let (http, is_confined) =
                    cluster.operator.server_for_traffic(name.as_deref(), namespace).under("prometheus")?;
                let (mut queried, cluster) =
                    (self.queried(traffic, spec, http, spec.subject(namespace, is_confined))?, cluster.clone());
                queried.is_namespace =
                    Box::new(move |name| crate::io::blocking::lock(&cluster.pods).has_namespace(name));
                Box::new(queried)
            }
            _ => return Err(Error::new(NEEDS_CLUSTER)),
        })
    }

    pub fn queried(
        &mut self,
        traffic: &Arc<Traffic>,
        spec: &spec::Workload,
        http: &Http,
        subject: Option<Subject>,
    ) -> Result<Queried, Error> {
        let endpoint = self.endpoint(http, spec.timeout);
        endpoint
            .and_then(|endpoint| Queried::new(traffic, spec.quantities(), subject, endpoint, &http.url))
            .under("prometheus")
    }

    /// A connection that is kept would cost a descriptor for each replica.
    fn of_replica(&mut self, mut http: Http, timeout: Duration) -> Result<Box<Endpoint>, Error> {
        http.headers.insert("connection".into(), "close".into());
        self.endpoint(&http, timeout).map(Box::new)
    }

    /// The one source that reads all of `group`, each with how the policy reads it.
    fn source(
        &mut self,
        group: &[(&spec::Source, Use)],
        spec: &spec::Workload,
        place: Option<&Place>,
    ) -> Result<Box<dyn Source>, Error> {
        let series = group.iter().filter_map(|(source, read_as)| match source {
            spec::Source::Scrape(_, series) => Some((series.clone(), *read_as)),
            _ => None,
        });
        let ((source, read_as), timeout) = (group[0], spec.timeout);
        Ok(match (source, place) {
            (spec::Source::Rate(counter), _) => Box::new(sources::Rate {
                counter: self.source(&[(counter, Use::default())], spec, place)?,
                id: sources::hash(format!("{counter:?}")),
            }),
            (spec::Source::Prometheus { server, query, per_replica, may_be_counter }, _) => {
                let http = match (server, place) {
                    (Server::At(http), _) => http,
                    #[cfg(feature = "kubernetes")]
                    (Server::Named(name), Some(place)) => {
                        place.cluster.operator.server(name.as_deref(), &place.namespace).under("prometheus")?
                    }
                    _ => return Err(Error::new(NEEDS_CLUSTER)),
                };
                let asking = Http { url: prometheus::url(&http.url, query), ..http.clone() };
                let endpoint = self.endpoint(&asking, timeout).under("prometheus")?;
                let age = prometheus::Age::new(&endpoint, &http.url, query, read_as);
                let kind = if *may_be_counter {
                    prometheus::Kind::Other
                } else {
                    prometheus::Kind::of(&endpoint, &http.url, query)
                };
                let knows_fleet = !matches!(&spec.target, spec::Target::Publish(counts) if counts[0].is_none());
                Box::new(sources::Prometheus { endpoint, per_replica: *per_replica, knows_fleet, age, kind })
            }
            (spec::Source::Scrape(exporters, _), _) => {
                let pages = self.pages(exporters, spec).under("scrape")?;
                Box::new(sources::Scrape { pages, series: series.collect() })
            }
            (spec::Source::Json(http, pointer), _) => Box::new(sources::Json {
                endpoint: self.endpoint(http, timeout).under("json")?,
                pointer: pointer.clone(),
            }),
            (spec::Source::Command(words), _) => {
                Box::new(sources::Command { program: Program::new(words, &self.folder), timeout })
            }
            #[cfg(feature = "kubernetes")]
            (spec::Source::Resource(usage), Some(place)) => {
                Box::new(sources::Usage::new(usage.clone(), place, timeout))
            }
            #[cfg(feature = "kubernetes")]
            (spec::Source::PodCpu, Some(place)) => Box::new(sources::traffic::PodCpu::new(place, timeout)),
            #[cfg(feature = "kubernetes")]
            (spec::Source::External(name, labels), Some(place)) => {
                Box::new(sources::External::new(name, labels, place, timeout))
            }
            _ => return Err(Error::new(NEEDS_CLUSTER)),
        })
    }

    fn target(
        &mut self,
        spec: &spec::Workload,
        entrance: Option<Entrance>,
        place: Option<&Place>,
    ) -> Result<TargetKind, Error> {
        let target: Box<dyn Target> = match (&spec.target, place) {
            (spec::Target::Command(commands), _) => Box::new(targets::Command {
                spec: commands.clone(),
                folder: self.folder.clone(),
                timeout: spec.timeout,
            }),
            (spec::Target::Processes(processes), _) => {
                let template = Template::new(processes.clone(), &self.folder, spec.is_fronted()).under("processes")?;
                return Ok(TargetKind::Workers(Orders { template: template.into(), entrance }.into()));
            }
            (spec::Target::Publish(counts), _) => {
                let mut count = |source: &Option<spec::Source>, field| {
                    source
                        .as_ref()
                        .map(|source| self.source(&[(source, Use::default())], spec, place))
                        .transpose()
                        .under(field)
                };
                let (requested, ready) = (count(&counts[0], "publish.requested")?, count(&counts[1], "publish.ready")?);
                Box::new(targets::Publish { requested, ready })
            }
            #[cfg(feature = "kubernetes")]
            (spec::Target::Scale(reference), Some(place)) => Box::new(targets::Subresource::new(reference, place)),
            _ => return Err(Error::new(NEEDS_CLUSTER)),
        };
        Ok(TargetKind::External(target))
    }
}

fn entrance(spec: &spec::Workload) -> Result<Option<Entrance>, Error> {
    let Some(door) = spec.door() else { return Ok(None) };
    let address = listeners::address(&door.address);
    let address = address.ok_or_else(|| Error::new("must be an address and a port, such as 127.0.0.1:8080"))?;
    let threshold = spec.objective.as_ref().map(|objective| objective.latency);
    Ok(Some(Entrance { address, spec: door.clone(), threshold, listener: None }))
}
