//! A workload's spec, connected to the outside.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::{join, join_all};
use tokio::sync::Notify;
use trimtab_config::spec::{self, Findings};

use crate::fault::Fault;
use crate::fleet::Fleet;
use crate::io::clock::Clock;
use crate::proxies::{Proxies, Setup};
use crate::sources::{Baselines, Found, Readings, Round, Source};
use crate::targets::Target;
use crate::workers::{Orders, Workers};

pub struct Definition {
    pub name: String,
    pub spec: Arc<spec::Workload>,
    /// Each with the names of the metrics that it gives.
    pub sources: Vec<(Vec<String>, Box<dyn Source>)>,
    pub target: TargetKind,
    pub proxies: Option<Box<Setup>>,
}

pub enum TargetKind {
    External(Box<dyn Target>),
    /// The workload's own workers.
    Workers(Box<Orders>),
}

impl TargetKind {
    pub(super) fn get<'a>(&'a mut self, workers: &'a mut Workers) -> &'a mut dyn Target {
        match self {
            Self::External(target) => &mut **target,
            Self::Workers(_) => workers,
        }
    }
}

/// What belongs to a workload and not to its definition, and so outlives an edit.
#[derive(Default)]
pub(super) struct Lasting {
    pub workers: Workers,
    pub baselines: Baselines,
    pub proxies: Option<Arc<Proxies>>,
}

impl Lasting {
    /// Polls the proxies that `definition` names. See [`Proxies::start`].
    pub fn follow_proxies(&mut self, definition: &Definition, fleet: &str, demand: Option<Arc<Notify>>) {
        self.proxies = definition.proxies.as_deref().map(|setup| {
            let known = self.proxies.take().inspect(|proxies| proxies.configure(setup));
            known.unwrap_or_else(|| Proxies::start(setup, fleet, demand))
        });
    }
}

impl Definition {
    /// The key that names an address to listen on, that address, and the place for its socket.
    pub(crate) fn socket(&mut self) -> Option<(&'static str, SocketAddr, &mut Option<TcpListener>)> {
        let TargetKind::Workers(orders) = &mut self.target else { return None };
        let agent = self.proxies.as_mut().and_then(|setup| setup.agent.as_mut());
        let door = orders.entrance.as_mut().map(|door| ("traffic.listen", door.address, &mut door.listener));
        door.or(agent.map(|agent| ("traffic.haproxy.agent", agent.address, &mut agent.listener)))
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.spec
            .policy
            .warnings(SystemTime::now())
            .into_iter()
            .map(|warning| format!("{}: warning: {warning}", self.name))
    }

    /// Comes before the stored state is restored, since what a rule has learned depends on the metrics that it has.
    pub(super) async fn prepare(&mut self) {
        join_all(self.sources.iter_mut().map(|(_, source)| source.prepare())).await;
        self.adapt(self.spec.findings);
    }

    /// Writes the objective's rule for what the sources have found, or else for what was `known`. Gives what they found.
    pub(super) fn adapt(&mut self, known: Findings) -> Found {
        let mut found = Found { findings: known, ..Found::default() };
        self.sources.iter().for_each(|(_, source)| source.tell(&mut found));
        if let Some(adapted) = self.spec.adapted(found.findings) {
            self.spec = adapted.into();
        }
        found
    }

    /// What still holds of what was found for the definition that this one replaces.
    pub(super) fn inherit(&mut self, earlier: &spec::Workload) {
        let has_pod_cpu =
            |spec: &spec::Workload| spec.metrics.iter().any(|(_, source)| *source == spec::Source::PodCpu);
        let own = self.spec.findings;
        let has_cpu =
            if has_pod_cpu(&self.spec) && has_pod_cpu(earlier) { earlier.findings.has_cpu } else { own.has_cpu };
        self.adapt(Findings { timing: own.timing.map(|own| earlier.findings.timing.unwrap_or(own)), has_cpu });
    }

    /// Reads every source and the target at once, unless the sources need the target's fleet.
    pub(super) async fn read(
        &mut self,
        Lasting { workers, baselines, proxies }: &mut Lasting,
        clock: Clock,
        commanded: u32,
        min_window_ms: i64,
        is_early: bool,
    ) -> (Readings, Result<Fleet, Fault>) {
        let round = Round {
            now: clock(),
            commanded,
            min_window_ms,
            is_early,
            baselines,
            proxies: proxies.as_deref(),
            fleet: None,
        };
        let fleet = self.target.get(workers).observe(&round);
        let needs_fleet = self.sources.iter().any(|(_, source)| source.needs_fleet());
        if !needs_fleet && !matches!(self.spec.target, spec::Target::Scale(_)) {
            return join(read_all(&mut self.sources, &round), fleet).await;
        }
        let fleet = fleet.await;
        (read_all(&mut self.sources, &Round { now: clock(), fleet: fleet.as_ref().ok(), ..round }).await, fleet)
    }
}

async fn read_all(sources: &mut [(Vec<String>, Box<dyn Source>)], round: &Round<'_>) -> Readings {
    let answers = join_all(sources.iter_mut().map(|(_, source)| source.read(round))).await;
    sources.iter().zip(answers).flat_map(|((names, _), answers)| names.iter().cloned().zip(answers)).collect()
}
