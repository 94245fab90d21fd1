//! The daemon's own settings, beside its workloads.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::source::Http;
use crate::error::{Error, require};
use crate::suggest::suggest;

/// What the daemon needs wherever its workloads come from.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub listen: Option<String>,
    pub state: Option<PathBuf>,
    pub limits: Limits,
}

/// For each workload's files.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub log_bytes: u64,
    pub snapshot_every: Duration,
}

/// Where a daemon with a file of workloads listens by default.
pub const DEFAULT_LISTEN: &str = "127.0.0.1:9464";

/// What the daemon needs to run Autoscalers.
#[derive(Clone, Debug)]
pub struct Operator {
    pub scope: Scope,
    pub lease: String,
    pub lease_duration: Duration,
    /// The Prometheus servers that Autoscalers may ask, each with the namespaces that it is kept for, if any.
    pub prometheus: BTreeMap<String, (Http, Option<Vec<String>>)>,
}

/// Where Autoscalers are looked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    #[default]
    Cluster,
    /// In the daemon's own.
    Namespace,
}

impl Operator {
    /// The server of that name. Without one, it is the only one that `namespace` may use, or the one called `default`.
    pub fn server(&self, name: Option<&str>, namespace: &str) -> Result<&Http, Error> {
        let is_open = |listed: &Vec<String>| listed.iter().any(|name| name == namespace);
        let open = self.prometheus.iter().filter(|(_, (_, namespaces))| namespaces.as_ref().is_none_or(is_open));
        let names: Vec<_> = open.map(|(name, _)| name.as_str()).collect();
        require(!names.is_empty(), "server", "the daemon's configuration has no Prometheus for this namespace")?;
        let name = name.unwrap_or(if let [only] = names[..] { only } else { "default" });
        let problem = format!("must be a name in the daemon's configuration; {}", suggest(name, &names));
        require(names.contains(&name), "server", problem)?;
        Ok(&self.prometheus[name].0)
    }
}
