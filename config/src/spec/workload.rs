//! A workload, and the checks that span its parts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trimtab::Controller;

use super::door::{Door, usual_wait};
use super::objective::{self, CPU, Findings, Objective};
use super::proxies::{Proxies, ProxyKind};
use super::selector;
use super::source::Source;
use super::target::{Reference, Target};
use super::traffic::{Origin, Quantity, Subject, Traffic};
use crate::error::{Error, Under, require};
use crate::node::Node;
use crate::translate::{Translation, translate};

/// Until a server has been seen: a scrape every 15 s, and rates over a minute.
const USUAL_TIMING: (Duration, Duration) = (Duration::from_secs(15), Duration::from_secs(60));

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Act,
    /// Decides for a modelled fleet, and changes nothing.
    Shadow,
}

impl Mode {
    pub const fn name(self) -> &'static str {
        ["act", "shadow"][self as usize]
    }
}

/// What to scale, by which policy, on which readings.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Workload {
    pub mode: Mode,
    pub policy: Translation,
    pub interval: Duration,
    /// How long reading a source or the target may take.
    pub timeout: Duration,
    /// A source for each metric of the policy, in the order of their names. Any other is read only to be shown.
    pub metrics: Vec<(String, Source)>,
    pub target: Target,
    pub objective: Option<Arc<Objective>>,
    pub traffic: Option<Arc<Traffic>>,
    /// What the objective's rule was written for.
    pub findings: Findings,
}

/// A policy, and what is added to it.
pub(super) enum Aim {
    Policy(Translation),
    Objective(Objective),
}

impl Aim {
    pub(super) fn new(policy: &Node, objective: Option<objective::Written>) -> Result<Self, Error> {
        match objective {
            Some(objective) => objective.check(policy).map(Self::Objective).under("objective"),
            None => translate(policy).map(Self::Policy).under("policy"),
        }
    }
}

impl Workload {
    /// `source` checks one written source.
    pub(super) fn new<S>(
        mode: Mode,
        aim: Aim,
        mut traffic: Option<Traffic>,
        metrics: BTreeMap<String, S>,
        source: fn(S) -> Result<Source, Error>,
        mut target: Target,
    ) -> Result<Self, Error> {
        let mut pattern_bytes = 0;
        let metrics = metrics.into_iter().map(|(name, written)| {
            let source = source(written).under(&name).under("metrics")?;
            pattern_bytes += source.pattern_bytes();
            selector::check_size(pattern_bytes).under(&name).under("metrics").map(|()| (name, source))
        });
        let mut metrics: BTreeMap<_, _> = metrics.collect::<Result<_, _>>()?;
        let latency = if let Aim::Objective(objective) = &aim { Some(objective.latency) } else { None };
        supply(&mut metrics, latency, traffic.as_mut(), &target)?;
        let asks_server = traffic.as_ref().is_some_and(|traffic| matches!(traffic.origin, Origin::Prometheus(_)));
        let findings = Findings { timing: asks_server.then_some(USUAL_TIMING), has_cpu: metrics.contains_key(CPU) };
        let (mut policy, mut objective) = match aim {
            Aim::Policy(policy) => (policy, None),
            Aim::Objective(mut objective) => {
                objective.has_served = metrics.contains_key(Quantity::Served.name());
                (translate(&objective.policy(findings)).under("policy")?, Some(objective))
            }
        };

        let controller = Controller::on_heap(&policy.policy.as_policy()).map_err(Error::from).under("policy")?;
        let (settings, is_fronted) = (controller.settings(), traffic.as_ref().is_some_and(Traffic::is_fronted));
        target.check(mode == Mode::Act, settings.max, is_fronted)?;
        match traffic.as_mut().map(|traffic| &mut traffic.origin) {
            Some(Origin::Door(door)) => {
                let problem = "needs a processes target, whose workers it sends requests to";
                require(matches!(target, Target::Processes(_)), "traffic.listen", problem)?;
                door.max_wait.get_or_insert(usual_wait(settings.startup_ms, settings.wake_budget_ms));
            }
            Some(Origin::Proxies(proxies)) => proxies.fit(&mut target, settings.startup_ms, settings.wake_budget_ms)?,
            _ => {}
        }
        if let Some(metric) = controller.metrics().find(|&metric| !metrics.contains_key(metric)) {
            return Err(Error::new("is required, since the policy reads it").under(metric).under("metrics"));
        }
        let is_stranded_without = |vanishes: fn(&Source) -> bool| {
            let gone = || metrics.iter().filter(|(_, source)| vanishes(source));
            let is_gone = |metric: &[u8]| gone().any(|(name, _)| name.as_bytes() == metric);
            gone().next().is_some() && policy.policy.as_policy().sleeps_for_ever(&is_gone)
        };
        let problem = "can go to zero, and its signals come from the replicas themselves, so nothing could wake the \
                       workload: keep one replica, or add a rule that reads a queue or a proxy";
        require(!is_stranded_without(Source::is_of_replicas), "policy", problem)?;
        if let Some(traffic) = &mut traffic
            && !is_fronted
            && is_stranded_without(|source| source.is_of_replicas() || matches!(source, Source::Traffic(_)))
        {
            let problem = "can go to zero, where its traffic is not counted, so nothing could wake the workload: keep one \
                           replica, or measure at a proxy that counts every request, with from_proxy for a histogram";
            require(traffic.can_see_zero(&target), "policy", problem)?;
            traffic.must_see_zero = true;
            if let Some(objective) = &mut objective {
                objective.wakes_when_blind = true;
                policy = translate(&objective.policy(findings)).under("policy")?;
            }
        }

        let interval = Duration::from_millis(controller.interval_ms().into());
        // Two thirds of the interval, as Prometheus' defaults have it, but long enough to start an interpreter.
        let timeout = (interval * 2 / 3).clamp(Duration::from_secs(2), Duration::from_secs(30));
        let (objective, traffic) = (objective.map(Arc::new), traffic.map(Arc::new));
        let mut metrics = Vec::from_iter(metrics);
        metrics.shrink_to_fit();
        Ok(Self { mode, policy, interval, timeout, metrics, target, objective, traffic, findings })
    }

    /// The workload with its objective's rule written for `findings`, if that differs.
    pub fn adapted(&self, findings: Findings) -> Option<Self> {
        let objective = self.objective.as_ref().filter(|_| findings != self.findings)?;
        Some(Self { policy: translate(&objective.policy(findings)).ok()?, findings, ..self.clone() })
    }

    pub fn door(&self) -> Option<&Door> {
        self.traffic.as_ref()?.door()
    }

    pub fn proxies(&self) -> Option<&Proxies> {
        self.traffic.as_ref()?.proxies()
    }

    pub fn is_fronted(&self) -> bool {
        self.traffic.as_ref().is_some_and(|traffic| traffic.is_fronted())
    }

    /// Whether what stands before its replicas follows a decision's admission.
    pub fn sheds(&self) -> bool {
        let obeys = self.proxies().is_some_and(|proxies| matches!(proxies.kind, ProxyKind::Sync { .. }));
        self.mode == Mode::Act && (obeys || self.door().is_some())
    }

    /// Those of its metrics that come from `traffic`, in their order.
    pub fn quantities(&self) -> Vec<Quantity> {
        let quantity = |(_, source): &(_, Source)| if let Source::Traffic(each) = source { Some(*each) } else { None };
        self.metrics.iter().filter_map(quantity).collect()
    }

    /// Whose series an Autoscaler in `namespace` reads.
    pub fn subject(&self, namespace: &str, is_confined: bool) -> Option<Subject> {
        let Target::Scale(Reference { kind, name, .. }) = &self.target else { return None };
        Some(Subject { namespace: namespace.into(), kind: kind.clone(), name: name.clone(), is_confined })
    }

    /// The names of the metrics that have readings.
    pub fn shown_metrics(&self) -> impl Iterator<Item = &String> {
        self.metrics
            .iter()
            .filter(|(_, source)| self.findings.has_cpu || *source != Source::PodCpu)
            .map(|(name, _)| name)
    }
}

/// Adds the metrics that `traffic` and an objective bring. One that the user has given stands.
fn supply(
    metrics: &mut BTreeMap<String, Source>,
    latency: Option<Duration>,
    traffic: Option<&mut Traffic>,
    target: &Target,
) -> Result<(), Error> {
    let quantities = [Quantity::Rate, Quantity::InFlight].into_iter().chain(latency.map(|_| Quantity::Slow));
    let is_fronted = traffic.as_ref().is_some_and(|traffic| traffic.is_fronted());
    let quantities = quantities.chain(latency.filter(|_| traffic.is_some()).map(|_| Quantity::Served));
    let quantities = quantities.chain(latency.filter(|_| is_fronted).map(|_| Quantity::Needed));
    let mut lacking: Vec<_> = quantities.filter(|quantity| !metrics.contains_key(quantity.name())).collect();
    let mut uses_cpu = latency.is_some() && matches!(target, Target::Scale(_));
    match traffic {
        Some(traffic) => {
            let is_haproxy = traffic.proxies().is_some_and(|proxies| matches!(proxies.kind, ProxyKind::Haproxy { .. }));
            let problem =
                "has no count of slow requests, so an objective needs metrics.slow from the workers' own histogram";
            require(!(is_haproxy && lacking.contains(&Quantity::Slow)), "traffic.haproxy", problem)?;
            traffic.threshold = latency;
            uses_cpu &= traffic.convention.as_ref().is_none_or(|convention| !convention.ignores_cpu);
            metrics.extend(lacking.drain(..).map(|quantity| (quantity.name().into(), Source::Traffic(quantity))));
        }
        None => require(latency.is_none() || lacking.is_empty(), "traffic", "is required with an objective")?,
    }
    if uses_cpu {
        metrics.entry(CPU.into()).or_insert(Source::PodCpu);
    }
    Ok(())
}
