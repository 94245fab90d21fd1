//! Events on an Autoscaler. One that cannot be written is dropped, as the status and the daemon's messages say the same.

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use trimtab_config::spec::API_VERSION;

use super::api::{self, Api, MANAGER, Queue};

/// What the API takes in an Event's note.
const MAX_BYTES: usize = 1024;

/// `severity` is `Normal` or `Warning`.
pub fn publish(api: &Api, [namespace, name, uid]: [&str; 3], severity: &str, reason: &str, message: &str) {
    let now = format!("{:.0}", jiff::Timestamp::now());
    let event: Value = json!({
        // The name must be a DNS name, of which the Autoscaler's own may take up all.
        "metadata": {"name": format!("{uid}.{:016x}", api::random())},
        "involvedObject": {
            "apiVersion": API_VERSION, "kind": "Autoscaler", "namespace": namespace, "name": name, "uid": uid,
        },
        "type": severity,
        "reason": reason,
        "message": message[..message.floor_char_boundary(MAX_BYTES)],
        "source": {"component": MANAGER},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    let (api, path, event) = (api.clone(), format!("/api/v1/namespaces/{namespace}/events"), event.to_string());
    tokio::spawn(async move {
        let written = async { api.permit(Queue::Events).await.create::<IgnoredAny>(&path, event).await };
        let _ = api::within(12 * api::TIMEOUT, written).await;
    });
}
