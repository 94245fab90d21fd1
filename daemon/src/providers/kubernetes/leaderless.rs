//! Takes back each Autoscaler's `Ready` while nobody leads, as far as this replica's rights allow.
//!
//! It is the only write without the Lease. It is conditional and leaves the snapshot alone, and a leader undoes it.

use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;
use trimtab_config::spec::API_VERSION;
use trimtab_config::spec::status::Condition;

use super::report;
use crate::kubernetes::api::{self, Api, Failure, Queue};
use crate::kubernetes::autoscaler::{self, Autoscaler};
use crate::kubernetes::lease::Sight;
use crate::kubernetes::watch::{Object, PAGE};

const REASON: &str = "NoLeader";
const MESSAGE: &str = "a replica of trimtabd neither leads nor sees a leader; its log says why";

#[derive(Deserialize)]
struct Page {
    items: Vec<Object<Box<RawValue>, Box<RawValue>>>,
    metadata: kube::api::ListMeta,
}

/// Its conditions, if they have been marked.
pub fn marked(object: &Autoscaler) -> Option<Vec<Condition>> {
    let conditions = object.status_mentions(REASON).then(|| object.status().conditions)?;
    conditions.iter().any(|condition| condition.reason == REASON).then_some(conditions)
}

/// Never ends. It marks them once in each spell without a leader, so it cannot fight one that it does not see.
pub async fn mark(api: Api, namespace: Option<String>, sight: Sight, pause: Duration) {
    let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    let list = format!("/apis/{API_VERSION}{scope}/autoscalers");
    let (mut has_answered, mut is_done) = (false, false);
    loop {
        tokio::time::sleep(pause).await;
        if !sight.is_leaderless() {
            (has_answered, is_done) = (false, false);
        } else if !has_answered {
            // After an outage of the API server, the election has its chance first.
            has_answered = api.get::<IgnoredAny>(Queue::Status, &format!("{list}?limit=1"), api::TIMEOUT).await.is_ok();
        } else if !is_done {
            is_done = mark_all(&api, &list, &sight).await.is_ok();
            has_answered = is_done;
        }
    }
}

async fn mark_all(api: &Api, list: &str, sight: &Sight) -> Result<(), Failure> {
    let mut from = String::new();
    loop {
        let token: String = form_urlencoded::byte_serialize(from.as_bytes()).collect();
        let page: Page = api.get(Queue::Status, &format!("{list}?limit={PAGE}&continue={token}"), api::TIMEOUT).await?;
        for object in page.items.into_iter().take_while(|_| sight.is_leaderless()) {
            let ((namespace, name), Some(object)) = (object.key(), Autoscaler::new(object)) else { continue };
            let mut conditions = object.status().conditions;
            let claims = conditions.iter_mut().filter(|each| each.r#type != "Accepted" && each.status == "True");
            let withdraw = |claim: &mut Condition| {
                (claim.status, claim.reason, claim.message) = ("Unknown".into(), REASON.into(), MESSAGE.into());
                claim.last_transition_time = report::now();
            };
            claims.for_each(withdraw);
            if conditions != object.status().conditions {
                let path = autoscaler::path(&namespace, &name) + "/status";
                let patch = json!({"status": {"conditions": conditions}});
                api.permit(Queue::Status).await.patch::<IgnoredAny>(&path, &object.version, patch).await?;
            }
        }
        from = page.metadata.continue_.unwrap_or_default();
        if from.is_empty() {
            return Ok(());
        }
    }
}
