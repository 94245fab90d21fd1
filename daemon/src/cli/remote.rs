//! One Autoscaler, as the commands reach it: through the API server alone, so that no daemon need run.

use serde::de::IgnoredAny;
use serde_json::json;
use trimtab_config::spec::status::Status;
use trimtab_config::spec::{HOLD_ANNOTATION, Hold};

use crate::kubernetes::api::{self, Api, Failure, Queue};
use crate::kubernetes::autoscaler;
use crate::kubernetes::watch::Object;

pub struct Remote {
    pub name: String,
    path: String,
    api: Api,
}

impl Remote {
    pub async fn connect(given: &str) -> Result<Self, String> {
        let api = Api::connect().await?;
        let (namespace, name) = given.split_once('/').unwrap_or((api.client.default_namespace(), given));
        let is_name = |it: &str| {
            it.starts_with(|first: char| first.is_ascii_alphanumeric())
                && it.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
        };
        if !is_name(namespace) || !is_name(name) {
            return Err(format!("--kubernetes: expected an Autoscaler as NAMESPACE/NAME or NAME, got '{given}'"));
        }
        Ok(Self { name: format!("{namespace}/{name}"), path: autoscaler::path(namespace, name), api })
    }

    pub async fn status(&self) -> Result<Status, String> {
        // The daemon's own account may read this too, so the command works in its pod.
        let object = self.api.get(Queue::Status, &format!("{}/status", self.path), api::TIMEOUT).await;
        let Object::<IgnoredAny, Status> { status, .. } = object.map_err(|failure| self.refusal(&failure))?;
        Ok(status.unwrap_or_default())
    }

    pub async fn annotate(&self, hold: Option<Hold>) -> Result<(), String> {
        let patch = json!({"metadata": {"annotations": {HOLD_ANNOTATION: hold.map(|hold| hold.to_string())}}});
        let outcome = self.api.permit(Queue::Status).await.patch_any::<IgnoredAny>(&self.path, patch).await;
        outcome.map(drop).map_err(|failure| self.refusal(&failure))
    }

    fn refusal(&self, failure: &Failure) -> String {
        format!("{}: {}", self.name, failure.fault.summary())
    }
}
