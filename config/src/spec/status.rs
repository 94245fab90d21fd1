//! An Autoscaler's `status`. The comments on its types and fields are the descriptions in its definition.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::workload::Mode;

/// The latest decision. It is written only when it changes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub observed_generation: i64,
    /// The target's kind and name.
    pub target: Option<String>,
    /// The mode in effect. It is shadow while another controls the target.
    pub mode: Option<Mode>,
    pub min_replicas: Option<u32>,
    pub max_replicas: Option<u32>,
    /// The count that the target requests.
    pub current_replicas: Option<u32>,
    /// The target's pods that are ready.
    pub ready_replicas: Option<u32>,
    /// The count decided on. In shadow, it is what would run.
    pub desired_replicas: Option<u32>,
    /// The stage that settled the count.
    pub reason: Option<String>,
    /// Which rule asked for what, and what changed it.
    pub explanation: Option<String>,
    pub alerts: Vec<String>,
    /// The hold that is in force, from the annotation trimtab.dev/hold.
    pub hold: Option<String>,
    pub objective: Option<Objective>,
    /// What the modelled fleet and the real one have cost since the Autoscaler went into shadow.
    pub shadow: Option<Shadow>,
    /// When the Autoscaler last changed the count.
    #[schemars(extend("format" = "date-time"))]
    pub last_scale_time: Option<String>,
    /// When a leader last wrote this. While it decides, that is at least once in each snapshot_every.
    #[schemars(extend("format" = "date-time"))]
    pub last_update_time: Option<String>,
    /// Accepted, Acting and Ready.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The last good spec, the snapshots and the recent past, from which a new leader goes on.
    pub saved: Saved,
}

/// How the objective has been met over about the last week. In shadow, that is by the modelled fleet.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Objective {
    /// Such as 99% under 250ms.
    pub stated: String,
    /// The share of requests that succeeded in time.
    pub achieved: Option<String>,
    /// The share of the budget that is left. It is negative once that is overspent.
    pub budget_left: Option<String>,
    /// Says so if the histogram makes the objective stricter.
    pub note: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Shadow {
    /// The time in shadow.
    pub seconds: u64,
    /// What would have run.
    pub replica_seconds: u64,
    /// What would have run if a replica bears no more than real ones have been seen to.
    pub most_replica_seconds: u64,
    /// What ran.
    pub real_replica_seconds: u64,
    /// For how long the real fleet was full, and so hid some of the demand.
    pub saturated_seconds: u64,
    /// How often the modelled count changed.
    pub changes: u64,
    /// The metrics that are read from the real fleet, though they depend on the count.
    pub unmodelled: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["type", "status"]))]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub observed_generation: i64,
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Saved {
    /// The last good spec, as JSON.
    pub spec: Option<String>,
    /// The controller's snapshot.
    #[schemars(extend("format" = "byte"))]
    pub controller: Option<String>,
    /// The modelled fleet's.
    #[schemars(extend("format" = "byte"))]
    pub shadow: Option<String>,
    /// The last 50 changes with their explanations, as JSON in zlib's format. `trimtabd why` reads them.
    #[schemars(extend("format" = "byte"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<String>,
    /// A day of counts and readings, for the page.
    #[schemars(extend("format" = "byte"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<String>,
}
