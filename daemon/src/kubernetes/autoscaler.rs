//! An Autoscaler as a watch gave it, and what the controller has made of it.

use serde_json::value::RawValue;
use trimtab_config::spec::status::Status;
use trimtab_config::spec::{API_VERSION, HOLD_ANNOTATION, Mode};

use super::watch::Object;

pub fn path(namespace: &str, name: &str) -> String {
    format!("/apis/{API_VERSION}/namespaces/{namespace}/autoscalers/{name}")
}

/// Its parts stay text, so that no content can break the watch for the others.
pub struct Autoscaler {
    pub uid: String,
    pub version: String,
    pub generation: i64,
    pub created_s: i64,
    pub spec: Box<str>,
    pub hold: Option<String>,
    status: Option<Box<RawValue>>,
}

impl Autoscaler {
    pub fn new(Object { metadata, spec, status }: Object<Box<RawValue>, Box<RawValue>>) -> Option<Self> {
        metadata.deletion_timestamp.is_none().then_some(Self {
            uid: metadata.uid?,
            version: metadata.resource_version?,
            generation: metadata.generation?,
            created_s: metadata.creation_timestamp?.0.as_second(),
            spec: spec.map_or_else(|| "{}".into(), Into::into),
            hold: metadata.annotations.and_then(|mut all| all.remove(HOLD_ANNOTATION)),
            status,
        })
    }

    /// The mode that the spec asks for, even if it is refused.
    pub fn mode(&self) -> Mode {
        #[derive(serde::Deserialize)]
        struct Spec {
            mode: Mode,
        }
        serde_json::from_str(&self.spec).map_or_else(|_| Mode::default(), |Spec { mode }| mode)
    }

    /// Far cheaper than reading the status.
    pub fn status_mentions(&self, word: &str) -> bool {
        self.status.as_ref().is_some_and(|status| status.get().contains(word))
    }

    pub fn status(&self) -> Status {
        self.status.as_ref().and_then(|status| serde_json::from_str(status.get()).ok()).unwrap_or_default()
    }
}

/// The controller publishes this, and closes the channel once the object is gone. So a target learns at once that it
/// may not act, whereas an edit reaches the workload only between turns.
#[derive(Default)]
pub struct Admission {
    pub generation: i64,
    /// Why the present spec is refused.
    pub refusal: Option<String>,
    /// The last good spec, as JSON.
    pub spec: Option<String>,
    /// The kind and name of its target.
    pub target: Option<String>,
    /// The kind and name of what else controls that.
    pub rival: Option<String>,
    pub may_act: bool,
    /// Whether the channel closes because the object is gone, and not because the term or the daemon ends.
    pub is_deleted: bool,
}
