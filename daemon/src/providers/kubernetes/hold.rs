//! The annotation that holds an Autoscaler.
//!
//! One that does not say when it ends is rewritten so that it does. A new leader then agrees on the end, and setting the
//! same value again is a change, and so a new hold.

use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::json;
use trimtab_config::spec::HOLD_ANNOTATION;

use crate::fault::Fault;
use crate::holds::{Holds, Order};
use crate::io::clock;
use crate::kubernetes::Cluster;
use crate::kubernetes::api::Queue;
use crate::kubernetes::autoscaler::{self, Autoscaler};
use crate::kubernetes::watch::Key;

/// An annotation as it was first seen.
pub struct Seen {
    text: String,
    order: Order,
    lacks_end: bool,
}

pub fn follow(seen: &mut Option<Box<Seen>>, key: &Key, object: &Autoscaler, cluster: &Arc<Cluster>, holds: &Holds) {
    let name = format!("{}/{}", key.0, key.1);
    if seen.as_ref().map(|seen| &seen.text) != object.hold.as_ref() {
        *seen = object.hold.clone().map(|text| {
            let (order, lacks_end) = Order::read(&text, clock::unix_ms());
            Seen { text, order, lacks_end }.into()
        });
        holds.set(&name, seen.as_ref().map(|seen| seen.order.clone()));
    }
    let Some(order) = seen.as_ref().filter(|seen| seen.lacks_end).map(|seen| seen.order.clone()) else { return };
    let patch = json!({"metadata": {"annotations": {HOLD_ANNOTATION: order.hold.map(|hold| hold.to_string())}}});
    let (cluster, holds) = (cluster.clone(), holds.clone());
    let (path, version) = (autoscaler::path(&key.0, &key.1), object.version.clone());
    // A failure is tried again when the object next changes, as it has if there is a conflict.
    tokio::spawn(async move {
        let permit = cluster.api.permit(Queue::Status).await;
        if cluster.term.check().is_ok()
            && let Err(failure) = permit.patch::<IgnoredAny>(&path, &version, patch).await
            && !failure.is_conflict()
            && holds.get(&name) == order
        {
            let why =
                format!("its end cannot be written, so a new leader would begin it again: {}", failure.fault.summary());
            holds.set(&name, Some(Order { fault: Some(Fault::new(why)), ..order }));
        }
    });
}
