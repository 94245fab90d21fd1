//! Reads the configuration into workloads that are ready to start. Any fault refuses the whole file.

#[cfg(feature = "kubernetes")]
pub mod kubernetes;
mod sources;
mod targets;
mod values;
mod yaml;

use std::collections::BTreeMap;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_saphyr::Spanned;
use trimtab::Controller;
use trimtab_config::{Node, Translation};
use values::{Period, Size, Words};

use crate::io::command::Program;
use crate::io::{Pools, file};
use crate::store::{Folder, Limits};
use crate::workload::{Definition, Mode};

pub const DEFAULT_LISTEN: &str = "127.0.0.1:9464";
const DEFAULT_LOG_BYTES: u64 = 32 << 20;
/// Each of the log's two files then holds a segment of the largest usual policy, and many decisions.
const LEAST_LOG_BYTES: u64 = 64 << 10;
const DEFAULT_SNAPSHOT_EVERY: Duration = Duration::from_secs(300);
const MOST_FILE_BYTES: usize = 16 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    listen: Option<Spanned<String>>,
    state: Option<PathBuf>,
    log_size: Option<Spanned<Size>>,
    snapshot_every: Option<Period>,
    workloads: BTreeMap<String, Spanned<Box<Workload>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Workload {
    #[serde(default)]
    mode: Mode,
    policy: Node,
    timeout: Option<Period>,
    #[serde(default)]
    metrics: BTreeMap<String, Spanned<sources::Spec>>,
    target: Spanned<targets::Spec>,
}

pub struct Config {
    pub listen: SocketAddr,
    pub state: PathBuf,
    pub limits: Limits,
    /// Each with the stem of its files' names.
    pub workloads: Vec<(String, Definition)>,
    pub warnings: Vec<String>,
}

/// What a source or a target is built with.
struct Context<'a> {
    /// The configuration's own, from which paths are taken.
    folder: &'a Arc<Path>,
    pools: &'a mut Pools,
    timeout: Duration,
}

impl Context<'_> {
    fn program(&self, Words(name, arguments): Words) -> Program {
        Program { name, arguments, environment: BTreeMap::new(), folder: self.folder.clone() }
    }
}

/// Reads files, so it blocks. It reaches no source or target, and writes nothing.
pub fn load(path: &Path) -> Result<Config, String> {
    read(path, File::build)
}

/// `build` is given the file and its folder.
fn read<F: DeserializeOwned, C>(path: &Path, build: fn(F, Arc<Path>) -> Result<C, String>) -> Result<C, String> {
    let read = || {
        let bytes = file::read(path, MOST_FILE_BYTES).map_err(|error| error.to_string())?;
        let absolute = std::path::absolute(path).map_err(|error| error.to_string())?;
        build(yaml::parse(&bytes)?, absolute.parent().unwrap_or(&absolute).into())
    };
    read().map_err(|problem| format!("{}: {problem}", path.display()))
}

pub fn read_policy(path: &Path) -> Result<Translation, String> {
    let read = || Ok(trimtab_config::read(&file::read(path, MOST_FILE_BYTES)?)?);
    read().map_err(|error: Box<dyn std::error::Error>| format!("{}: {error}", path.display()))
}

fn line<T>(spanned: &Spanned<T>) -> u64 {
    spanned.defined.line()
}

fn address(listen: Option<&Spanned<String>>) -> Result<SocketAddr, String> {
    let addresses = listen.map_or(DEFAULT_LISTEN, |listen| &listen.value).to_socket_addrs();
    addresses.ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6)).ok_or_else(|| {
        format!("line {}: listen: must be an address and a port, such as {DEFAULT_LISTEN}", listen.map_or(1, line))
    })
}

fn limits(log_size: Option<Spanned<Size>>, snapshot_every: Option<Period>) -> Result<Limits, String> {
    if let Some(size) = log_size.as_ref().filter(|size| size.value.0 < LEAST_LOG_BYTES) {
        return Err(format!("line {}: log_size: must be at least {}KiB", line(size), LEAST_LOG_BYTES >> 10));
    }
    Ok(Limits {
        log_bytes: log_size.map_or(DEFAULT_LOG_BYTES, |size| size.value.0),
        snapshot_every: snapshot_every.map_or(DEFAULT_SNAPSHOT_EVERY, |period| period.0),
    })
}

impl File {
    fn build(self, folder: Arc<Path>) -> Result<Config, String> {
        let (listen, limits) = (address(self.listen.as_ref())?, limits(self.log_size, self.snapshot_every)?);
        let state = folder.join(self.state.as_deref().unwrap_or(Path::new("state")));
        let mut config = Config { listen, state, limits, workloads: Vec::new(), warnings: Vec::new() };
        let mut pools = Pools::default();
        for (name, workload) in self.workloads {
            let start = line(&workload);
            let stem = Folder::stem(&name).map_err(|problem| format!("line {start}: workloads: {problem}"))?;
            let built = workload.value.build(&name, start, &folder, &mut pools, &mut config.warnings);
            let definition = built.map_err(|(line, problem)| format!("line {line}: workloads.{name}.{problem}"))?;
            config.workloads.push((stem, definition));
        }
        Ok(config)
    }
}

impl Workload {
    /// An error has its line, and begins with its field.
    fn build(
        self,
        name: &str,
        start: u64,
        folder: &Arc<Path>,
        pools: &mut Pools,
        warnings: &mut Vec<String>,
    ) -> Result<Definition, (u64, String)> {
        let policy_line = self.policy.line.map_or(start, u64::from);
        let translation = match self.policy.as_text() {
            Some(path) => {
                read_policy(&folder.join(path)).map_err(|problem| (policy_line, format!("policy: {problem}")))?
            }
            None => trimtab_config::translate(&self.policy).map_err(|error| {
                let field = error.field().map(|field| format!(".{field}")).unwrap_or_default();
                (error.line().map_or(policy_line, u64::from), format!("policy{field}: {}", error.problem()))
            })?,
        };
        warnings.extend(
            translation.warnings(SystemTime::now()).iter().map(|warning| format!("{name}: warning: {warning}")),
        );
        let policy = translation.policy;
        if let Some(lacking) = policy.as_policy().metrics().find(|&metric| !self.metrics.contains_key(metric)) {
            return Err((start, format!("metrics.{lacking}: is required, since the policy reads it")));
        }
        let controller =
            Controller::on_heap(&policy.as_policy()).map_err(|error| (policy_line, format!("policy: {error}")))?;
        let settings = controller.settings();

        let timeout = self.timeout.map_or_else(|| default_timeout(settings.interval_ms), |period| period.0);
        let context = &mut Context { folder, pools, timeout };
        let mut metrics = Vec::with_capacity(self.metrics.len());
        for (metric, spec) in self.metrics {
            let line = line(&spec);
            let source = spec.value.build(context).map_err(|problem| (line, format!("metrics.{metric}.{problem}")))?;
            metrics.push((metric, source));
        }
        let line = line(&self.target);
        let target = self.target.value.build(self.mode, settings.max, context);
        let target = target.map_err(|problem| (line, format!("target.{problem}")))?;
        Ok(Definition { name: name.into(), mode: self.mode, policy, metrics, target })
    }
}

/// Two thirds of the interval, as Prometheus' defaults have it, but long enough to start an interpreter.
pub fn default_timeout(interval_ms: u32) -> Duration {
    (Duration::from_millis(interval_ms.into()) * 2 / 3).clamp(Duration::from_secs(2), Duration::from_secs(30))
}
