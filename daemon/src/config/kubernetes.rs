//! The configuration of `run --kubernetes`, whose workloads come from the cluster.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_saphyr::Spanned;
use trimtab_config::suggest;

use super::sources::Server;
use super::values::{Period, Size};
use super::{Context, address, limits, line, read};
use crate::io::Pools;
use crate::source::Source;
use crate::store::Limits;

/// client-go's default.
const DEFAULT_LEASE: Duration = Duration::from_secs(15);
const DEFAULT_SERVER: &str = "default";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    listen: Option<Spanned<String>>,
    state: Option<PathBuf>,
    log_size: Option<Spanned<Size>>,
    snapshot_every: Option<Period>,
    scope: Scope,
    lease: Option<Spanned<String>>,
    lease_duration: Option<Spanned<Period>>,
    prometheus: BTreeMap<String, Spanned<Server>>,
}

/// Where Autoscalers are looked for.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    #[default]
    Cluster,
    /// The daemon's own.
    Namespace,
}

pub struct Config {
    pub listen: Option<SocketAddr>,
    /// A folder for decision logs.
    pub state: Option<PathBuf>,
    pub limits: Limits,
    pub scope: Scope,
    pub lease: Lease,
    pub prometheus: Servers,
}

pub struct Lease {
    pub name: String,
    pub duration: Duration,
}

/// The Prometheus servers that Autoscalers may ask, by name.
pub struct Servers {
    by_name: BTreeMap<String, Server>,
    folder: Arc<Path>,
    pools: RefCell<Pools>,
}

pub fn load(path: Option<&Path>) -> Result<Config, String> {
    match path {
        Some(path) => read(path, File::build),
        None => File::default().build(Path::new("").into()),
    }
}

impl File {
    fn build(self, folder: Arc<Path>) -> Result<Config, String> {
        let duration = match self.lease_duration {
            Some(given) if given.value.0.subsec_nanos() > 0 || given.value.0.as_secs() > 3600 => {
                return Err(format!("line {}: lease_duration: must be whole seconds, up to an hour", line(&given)));
            }
            given => given.map_or(DEFAULT_LEASE, |given| given.value.0),
        };
        let mut prometheus = Servers { by_name: BTreeMap::new(), folder: folder.clone(), pools: RefCell::default() };
        for (name, server) in self.prometheus {
            // This reads the certificates too, so that no Autoscaler waits for a file.
            let tried = prometheus.ask(&server.value, "up", DEFAULT_LEASE);
            tried.map_err(|problem| format!("line {}: prometheus.{name}.{problem}", line(&server)))?;
            prometheus.by_name.insert(name, server.value);
        }
        Ok(Config {
            listen: self.listen.map(|listen| address(Some(&listen))).transpose()?,
            state: self.state.map(|state| folder.join(state)),
            limits: limits(self.log_size, self.snapshot_every)?,
            scope: self.scope,
            lease: Lease { name: lease_name(self.lease)?, duration },
            prometheus,
        })
    }
}

fn lease_name(name: Option<Spanned<String>>) -> Result<String, String> {
    let is_plain = |character| matches!(character, 'a'..='z' | '0'..='9' | '-' | '.');
    match name {
        Some(name) if name.value.is_empty() || !name.value.chars().all(is_plain) => {
            Err(format!("line {}: lease: must be a name of small letters, digits and hyphens", line(&name)))
        }
        name => Ok(name.map_or_else(|| "trimtabd".into(), |name| name.value)),
    }
}

impl Servers {
    /// Without a `name`, it asks the only server that `namespace` may use, or the one called `default`.
    pub fn source(
        &self,
        name: Option<&str>,
        namespace: &str,
        query: &str,
        timeout: Duration,
    ) -> Result<Box<dyn Source>, String> {
        let open = self.by_name.iter().filter(|(_, server)| server.is_open_to(namespace));
        let names: Vec<_> = open.map(|(name, _)| name.as_str()).collect();
        let name = match (name, &names[..]) {
            (_, []) => return Err("server: the daemon's configuration has no Prometheus for this namespace".into()),
            (Some(name), _) | (None, &[name]) => name,
            (None, _) => DEFAULT_SERVER,
        };
        if !names.contains(&name) {
            return Err(format!("server: must be a name in the daemon's configuration; {}", suggest(name, &names)));
        }
        self.ask(&self.by_name[name], query, timeout)
    }

    fn ask(&self, server: &Server, query: &str, timeout: Duration) -> Result<Box<dyn Source>, String> {
        server.ask(query, &mut Context { folder: &self.folder, pools: &mut self.pools.borrow_mut(), timeout })
    }
}
