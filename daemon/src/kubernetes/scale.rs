//! The target: any object's scale subresource.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::api::{self, Poller, Queue, Version};
use super::autoscaler::Autoscaler;
use super::pods::{self, Members, Roster};
use super::reference::Reference;
use super::{quantity, selector};
use crate::fault::Fault;
use crate::io::blocking::lock;
use crate::target::{Fleet, Target};

pub struct Subresource {
    autoscaler: Arc<Autoscaler>,
    reference: Reference,
    roster: Roster,
    poller: Poller,
    /// The path, the version and the count that the latest decision rests on.
    observed: Option<(String, Version, u32)>,
}

#[derive(Deserialize)]
struct Scale {
    metadata: Version,
    #[serde(default)]
    spec: Counted,
    #[serde(default)]
    status: Counted,
}

/// At zero, `replicas` is absent.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Counted {
    replicas: u32,
    selector: String,
}

#[derive(Deserialize)]
struct Discovery {
    resources: Vec<Discovered>,
}

#[derive(Deserialize)]
struct Discovered {
    name: String,
    kind: String,
    namespaced: bool,
}

impl Subresource {
    pub fn new(autoscaler: Arc<Autoscaler>, reference: Reference, roster: Roster) -> Self {
        let poller = Poller::new(&autoscaler.cluster.api, Queue::Scale, api::TIMEOUT);
        Self { autoscaler, reference, roster, poller, observed: None }
    }

    async fn path(&mut self) -> Result<String, Fault> {
        let Reference { api_version, kind, name } = &self.reference;
        let root = format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" });
        let (plurals, key) = (&self.autoscaler.cluster.plurals, (api_version.clone(), kind.clone()));
        let known = lock(plurals).get(&key).cloned();
        let plural = match known {
            Some(plural) => plural,
            None => {
                let Discovery { resources } = self.poller.get(&root).await.map_err(|fault| fault.at(api_version))?;
                let scales = |plural: &str| resources.iter().any(|each| each.name == format!("{plural}/scale"));
                let found = resources.iter().find(|each| each.kind == *kind && each.namespaced && scales(&each.name));
                let lacking = || Fault::new(format!("{api_version} has no namespaced {kind} with a scale subresource"));
                lock(plurals).entry(key).or_insert(found.ok_or_else(lacking)?.name.clone()).clone()
            }
        };
        Ok(format!("{root}/namespaces/{}/{plural}/{name}/scale", self.autoscaler.namespace))
    }

    async fn read(&mut self) -> Result<Fleet, Fault> {
        *lock(&self.roster) = pods::unread();
        self.autoscaler.cluster.check()?;
        let path = self.path().await?;
        let Scale { metadata, spec, status } = self.poller.get(&path).await?;
        self.observed = Some((path, metadata, spec.replicas));
        // `status.replicas` is not passed on. It counts a rollout's surge, which an HPA can take for the count to keep.
        let mut fleet =
            Fleet { zero_is_deliberate: true, ..Fleet::new(spec.replicas, status.replicas.min(spec.replicas)) };
        let Some(selector) = selector::parse(&status.selector) else {
            *lock(&self.roster) = Err(Fault::new("the target's scale has no selector, so its pods are unknown"));
            return Ok(fleet);
        };
        let pods = lock(&self.autoscaler.cluster.pods).select(&self.autoscaler.namespace, &selector);
        let to_steady_ms = quantity::to_steady_ms();
        fleet.ready = pods.iter().filter(|pod| pod.is_serving()).count() as u32;
        fleet.pods = Some(pods.iter().map(|pod| pod.for_core(to_steady_ms)).collect());
        *lock(&self.roster) = Ok(Arc::new(Members { selector: status.selector, pods }));
        Ok(fleet)
    }

    fn check_may_write(&self, lowers: bool) -> Result<(), Fault> {
        self.autoscaler.cluster.check()?;
        let shared = self.autoscaler.shared();
        if !shared.may_act || shared.is_retired {
            return Err(Fault::new("the Autoscaler no longer controls the target"));
        }
        // A successor that did not know could lower it again too soon, or take this zero for a person's pause.
        if lowers && !shared.is_saved {
            return Err(Fault::new("the count is not lowered until the snapshot has been saved"));
        }
        Ok(())
    }

    async fn write(&mut self, replicas: u32) -> Result<(), Fault> {
        let (path, mut version, before) = self.observed.take().ok_or_else(|| Fault::new("the target was not read"))?;
        let api = &self.autoscaler.cluster.api;
        for _ in 0..api::ATTEMPTS {
            let turn = api.turn(Queue::Scale).await;
            self.check_may_write(replicas < before)?;
            let patch = json!({"spec": {"replicas": replicas}});
            match turn.patch::<IgnoredAny>(&path, &version.resource_version, patch).await {
                Ok(_) => {
                    self.autoscaler.shared().scaled = Some((before, replicas));
                    return Ok(());
                }
                Err(failure) if failure.is_conflict() => {}
                Err(failure) => return Err(failure.fault),
            }
            let now: Scale = api.get(Queue::Scale, &path, api::TIMEOUT).await?;
            if now.spec.replicas != before || now.metadata.uid != version.uid {
                return Err(Fault::new("someone else changed the count first, so the decision is dropped"));
            }
            version = now.metadata;
        }
        Err(Fault::new("the target kept changing while its count was written"))
    }
}

impl Target for Subresource {
    fn observe(&mut self) -> BoxFuture<'_, Result<Fleet, Fault>> {
        Box::pin(self.read())
    }

    fn scale(&mut self, replicas: u32) -> BoxFuture<'_, Result<(), Fault>> {
        Box::pin(self.write(replicas))
    }

    fn lists_pods(&self) -> bool {
        true
    }
}
