//! Follows every object of one kind, and says when what it has told may be out of date.

use std::borrow::Cow;
use std::fmt::Debug;
use std::pin::pin;

use futures_util::StreamExt;
use kube::api::{ApiResource, ObjectMeta};
use kube::core::DynamicResourceScope;
use kube::runtime::watcher::{self, Event};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use tokio::time::Instant;
use trimtab_config::spec::HOLD_ANNOTATION;

use super::Cluster;
use super::api::{Backoff, Failure};
use crate::fault::Fault;

/// Small pages keep the memory that a list takes small.
pub const PAGE: u32 = 100;
/// Each watch is renewed this often, so a connection that has died in silence is noticed.
const WATCH_S: u32 = 60;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub name: &'static str,
    group: &'static str,
    version: &'static str,
    plural: &'static str,
}

pub const AUTOSCALER: Kind =
    Kind { name: "Autoscaler", group: "trimtab.dev", version: "v1alpha1", plural: "autoscalers" };
pub const POD: Kind = Kind { name: "Pod", group: "", version: "v1", plural: "pods" };
pub const HPA: Kind =
    Kind { name: "HorizontalPodAutoscaler", group: "autoscaling", version: "v2", plural: "horizontalpodautoscalers" };
pub const SCALED_OBJECT: Kind =
    Kind { name: "ScaledObject", group: "keda.sh", version: "v1alpha1", plural: "scaledobjects" };
pub const KINDS: [Kind; 4] = [AUTOSCALER, POD, HPA, SCALED_OBJECT];

/// A namespace and a name.
pub type Key = (String, String);

pub enum Update<T> {
    All(Vec<(Key, T)>),
    Put(Key, T),
    Gone(Key),
    /// Changes are being missed, until the next `All`.
    Lost(Fault),
}

/// An object with only the fields that are needed. The rest are skipped, however large or deep they are.
#[derive(Clone, Debug, Deserialize)]
pub struct Object<Spec, Status> {
    #[serde(deserialize_with = "trimmed")]
    pub metadata: ObjectMeta,
    pub spec: Option<Spec>,
    pub status: Option<Status>,
}

fn trimmed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

    /// Other annotations can be large, such as kubectl's copy of the whole object.
    #[derive(Deserialize)]
    struct Annotations {
        #[serde(rename = "trimtab.dev/hold")]
        hold: Option<String>,
    }

    macro_rules! only {
        ($($field:ident: $kind:ty),*) => {{
            #[derive(Deserialize)]
            #[serde(rename_all = "camelCase")]
            struct Trimmed { annotations: Option<Annotations>, $($field: Option<$kind>),* }
            let Trimmed { annotations, $($field),* } = Trimmed::deserialize(deserializer)?;
            let annotations = annotations.and_then(|it| it.hold).map(|hold| [(HOLD_ANNOTATION.into(), hold)].into());
            Ok(ObjectMeta { annotations, $($field,)* ..ObjectMeta::default() })
        }};
    }
    only!(
        name: String, namespace: String, uid: String, resource_version: String, generation: i64,
        creation_timestamp: Time, deletion_timestamp: Time, labels: std::collections::BTreeMap<String, String>
    )
}

impl<Spec, Status> Object<Spec, Status> {
    pub fn key(&self) -> Key {
        (self.metadata.namespace.clone().unwrap_or_default(), self.metadata.name.clone().unwrap_or_default())
    }
}

impl<Spec, Status> kube::Resource for Object<Spec, Status> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// Never ends. An object of which `keep` makes nothing counts as gone.
pub async fn follow<Spec, Status, T>(
    Cluster { api, keda, .. }: &Cluster,
    kind: Kind,
    namespace: Option<&str>,
    keep: impl Fn(Object<Spec, Status>) -> Option<T>,
    mut tell: impl FnMut(Update<T>),
) where
    Object<Spec, Status>: Clone + Debug + DeserializeOwned + Send + 'static,
{
    let resource = kube::api::GroupVersionKind::gvk(kind.group, kind.version, kind.name);
    let resource = ApiResource::from_gvk_with_plural(&resource, kind.plural);
    let objects: kube::Api<Object<Spec, Status>> = match namespace {
        Some(namespace) => kube::Api::namespaced_with(api.client.clone(), namespace, &resource),
        None => kube::Api::all_with(api.client.clone(), &resource),
    };
    let (mut backoff, absence) = (Backoff::default(), (kind == SCALED_OBJECT).then_some(keda));
    loop {
        // A watcher does not say when it has caught up after an error, so each error begins a new list.
        let settings = watcher::Config::default().page_size(PAGE).timeout(WATCH_S);
        let mut events = pin!(watcher::watcher(objects.clone(), settings));
        let (mut all, began) = (Vec::new(), Instant::now());
        let error = loop {
            match events.next().await {
                None => return,
                Some(Err(error)) => break error,
                Some(Ok(Event::Init)) => all.clear(),
                Some(Ok(Event::InitApply(object))) => all.extend(Some(object.key()).zip(keep(object))),
                Some(Ok(Event::InitDone)) => {
                    tell(Update::All(std::mem::take(&mut all)));
                    absence.inspect(|absence| absence.end());
                }
                Some(Ok(Event::Delete(object))) => tell(Update::Gone(object.key())),
                Some(Ok(Event::Apply(object))) => {
                    backoff = Backoff::default();
                    let key = object.key();
                    tell(match keep(object) {
                        Some(kept) => Update::Put(key, kept),
                        None => Update::Gone(key),
                    });
                }
            }
        };
        let failure = match &error {
            watcher::Error::InitialListFailed(error)
            | watcher::Error::WatchStartFailed(error)
            | watcher::Error::WatchFailed(error) => Failure::of(error),
            error => Fault::new(error.to_string()).into(),
        };
        // Most clusters have no KEDA.
        if let Some(absence) = absence.filter(|_| failure.is_not_found()) {
            tell(Update::All(Vec::new()));
            absence.rest(began).await;
            continue;
        }
        tell(match kind {
            AUTOSCALER if failure.is_not_found() => {
                Update::Lost(Fault::new("the resource is not defined: run `trimtabd crd | kubectl apply -f -`"))
            }
            _ => Update::Lost(failure.fault),
        });
        absence.inspect(|absence| absence.end());
        tokio::time::sleep(backoff.next_pause()).await;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    use std::time::Duration;

    use serde::de::IgnoredAny;
    use trimtab_config::spec::{Operator, Scope};

    use super::super::api::Api;
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn without_keda_it_asks_once_a_minute_and_when_it_matters() {
        let asked = Arc::new(AtomicU32::new(0));
        let counter = asked.clone();
        let server = tower::service_fn(move |_| {
            counter.fetch_add(1, Relaxed);
            std::future::ready(hyper::Response::builder().status(404).body(kube::client::Body::empty()))
        });
        let (lease, lease_duration, prometheus, term, snapshot_every) = Default::default();
        let operator = Operator { scope: Scope::Cluster, lease, lease_duration, prometheus };
        let cluster = Cluster::new(Api::new(kube::Client::new(server, "default")), term, operator, snapshot_every);
        let watch = follow(&cluster, SCALED_OBJECT, None, |_: Object<IgnoredAny, IgnoredAny>| Some(()), drop);
        let hour = async {
            tokio::time::sleep(Duration::from_secs(3590)).await;
            assert_eq!(asked.load(Relaxed), 60);
            let began = Instant::now();
            tokio::join!(cluster.keda.confirm(), cluster.keda.confirm());
            assert!(asked.load(Relaxed) > 60 && began.elapsed().is_zero());
        };
        tokio::select! {
            () = watch => unreachable!(),
            () = hour => {}
        }
    }
}
