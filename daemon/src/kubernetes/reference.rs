//! A `scaleTargetRef`, ours or another autoscaler's.

use std::fmt;

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Reference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
}

/// Which object in a namespace is meant, whatever the version of its API.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Identity {
    group: String,
    kind: String,
    name: String,
}

impl Identity {
    pub fn new(api_version: &str, kind: &str, name: &str) -> Self {
        let group = match (api_version.rsplit_once('/').map_or("", |(group, _)| group), kind) {
            // An HPA may lack the version, or have one from before 1.16.
            ("" | "extensions", "Deployment" | "ReplicaSet" | "StatefulSet") => "apps",
            (group, _) => group,
        };
        Self { group: group.into(), kind: kind.into(), name: name.into() }
    }
}

impl Reference {
    pub fn identity(&self) -> Identity {
        Identity::new(&self.api_version, &self.kind, &self.name)
    }

    /// These become parts of a path, which must not lead out of the namespace.
    pub fn check(&self) -> Result<(), &'static str> {
        if !self.api_version.splitn(2, '/').all(is_name) {
            return Err("apiVersion: must be like apps/v1");
        }
        if self.kind.is_empty() || !self.kind.chars().all(|character| character.is_ascii_alphanumeric()) {
            return Err("kind: must be like Deployment");
        }
        if is_name(&self.name) { Ok(()) } else { Err("name: must be the name of an object in the same namespace") }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.kind, self.name)
    }
}

fn is_name(text: &str) -> bool {
    /// The length of a DNS name.
    const LONGEST: usize = 253;
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "-.".contains(character);
    text.len() <= LONGEST && text.starts_with(|first: char| first.is_ascii_alphanumeric()) && text.chars().all(is_plain)
}

/// The part of an HPA's or a ScaledObject's spec that says what it controls.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RivalSpec {
    scale_target_ref: Option<RivalReference>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RivalReference {
    api_version: String,
    kind: String,
    name: String,
}

impl RivalSpec {
    pub fn target(self) -> Option<Identity> {
        let RivalReference { api_version, kind, name } = self.scale_target_ref?;
        // The default is KEDA's.
        Some(Identity::new(&api_version, if kind.is_empty() { "Deployment" } else { &kind }, &name))
    }
}
