//! The daemon's file, as it is written.

mod shorthand;
mod sources;
mod traffic;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;
use sources::{SharedServer, WrittenSource};
use traffic::WrittenTraffic;

use super::autoscaler::API_VERSION;
use super::settings::{Access, DEFAULT_LISTEN, EVERY_NAMESPACE, Expose, Limits, Operator, Scope, Settings};
use super::target::{Commands, Processes, Target};
use super::traffic::Traffic;
use super::values::Period;
use super::workload::{Aim, Mode, Workload};
use super::{door, objective};
use crate::deserialize::Input;
use crate::error::{Error, Under, require};
use crate::node::{Node, Value};

const DEFAULT_STATE: &str = "state";
const DEFAULT_LOG_BYTES: u64 = 32 << 20;
/// Each of the log's two files then holds a segment of the largest usual policy, and many decisions.
const MIN_LOG_BYTES: u64 = 64 << 10;

/// Gives the content of the policy file that a workload names.
pub type ReadPolicy<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>, Error>;

/// The file of a daemon that has its own workloads, or of one that runs Autoscalers. Paths start from its folder.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    listen: Option<String>,
    expose: Option<Expose>,
    hosts: Option<Vec<String>>,
    state: Option<PathBuf>,
    log_size: Option<String>,
    #[serde(default = "Period::seconds::<300>")]
    snapshot_every: Period,
    workloads: Option<BTreeMap<String, WrittenWorkload>>,
    scope: Option<Scope>,
    lease: Option<String>,
    lease_duration: Option<Period>,
    prometheus: Option<BTreeMap<String, SharedServer>>,
}

impl File {
    /// The one mapping that such a file has.
    pub fn only(mappings: &[Node]) -> Result<&Node, Error> {
        match (mappings, mappings.iter().find_map(|mapping| mapping.get("kind"))) {
            (_, Some(kind)) => Err(Error::new(format!(
                "this is a manifest, and not the daemon's own file. An Autoscaler of {API_VERSION} is applied with \
                 kubectl, and checked with `check --offline` or `check --prometheus URL`"
            ))
            .at(kind.line)),
            ([only], _) => Ok(only),
            ([], _) => Err(Error::new("the file is empty, or has no keys and values")),
            ([_, second, ..], _) => Err(Error::new("a second document begins; keep one in the file").at(second.line)),
        }
    }

    /// Reads a file that has `workloads`. Any fault refuses it whole, and [`Node::locate`] gives the line.
    pub fn workloads(document: &Node, read_policy: ReadPolicy) -> Result<(Settings, Vec<(String, Workload)>), Error> {
        let (mut file, mut settings) = Self::read(document, Expose::All)?;
        for key in ["scope", "lease", "lease_duration", "prometheus"] {
            require(document.child(key).value == Value::Null, key, "is only for `run --kubernetes`")?;
        }
        require(file.workloads.is_some(), "workloads", "is required")?;
        settings.listen.get_or_insert(DEFAULT_LISTEN.into());
        settings.state.get_or_insert(DEFAULT_STATE.into());
        let entries = document.child("workloads").entries().iter();
        let nodes: BTreeMap<_, _> = entries.map(|entry| (&entry.key, &entry.node)).collect();
        let workloads = file.workloads.take().into_iter().flatten().map(|(name, written)| {
            let workload = written.check(nodes[&name].child("policy"), read_policy);
            workload.under(&format!("workloads.{name}")).map(|workload| (name, workload))
        });
        let mut workloads: Vec<_> = workloads.collect::<Result<_, _>>()?;
        keep_apart(&mut workloads);
        Ok((settings, workloads))
    }

    /// Only the state folder, and the names of the workloads if there are any. It takes a file with faults elsewhere.
    pub fn outline(document: &Node) -> Result<(Settings, Option<Vec<String>>), Error> {
        let state = document.entries().iter().filter(|entry| entry.key == "state").cloned();
        let (_, mut settings) = Self::read(&Value::Map(state.collect()).into(), Expose::All)?;
        let names = document.get("workloads").map(|all| all.node.entries().iter().map(|it| it.key.clone()).collect());
        settings.state = settings.state.or(names.as_ref().map(|_| DEFAULT_STATE.into()));
        Ok((settings, names))
    }

    /// Reads the file of `run --kubernetes`.
    pub fn operator(document: &Node) -> Result<(Settings, Operator), Error> {
        // A pod's address is open to every tenant of the cluster.
        let (file, settings) = Self::read(document, Expose::Metrics)?;
        require(file.workloads.is_none(), "workloads", "on Kubernetes, each workload is an Autoscaler")?;
        let lease = file.lease.unwrap_or_else(|| "trimtabd".into());
        require(is_name(&lease), "lease", "must be a name of small letters, digits and hyphens")?;
        // The default is client-go's.
        let Period(lease_duration) = file.lease_duration.unwrap_or(Period::seconds::<15>());
        let is_whole = lease_duration.subsec_nanos() == 0 && lease_duration.as_secs() <= 3600;
        require(is_whole, "lease_duration", "must be whole seconds, up to an hour")?;
        let servers = file.prometheus.into_iter().flatten().map(|(name, server)| {
            let http = server.http(&server.url).under(&format!("prometheus.{name}"))?;
            let are_names = server.namespaces.iter().flatten().all(|it| is_name(it) || it == EVERY_NAMESPACE);
            let problem = format!("must be whole names of namespaces, or \"{EVERY_NAMESPACE}\" for all");
            require(are_names, "namespaces", problem).under(&format!("prometheus.{name}"))?;
            Ok((name, (http, server.namespaces)))
        });
        let prometheus = servers.collect::<Result<_, Error>>()?;
        Ok((settings, Operator { scope: file.scope.unwrap_or_default(), lease, lease_duration, prometheus }))
    }

    fn read(document: &Node, expose: Expose) -> Result<(Self, Settings), Error> {
        let mut file = Self::deserialize(Input::lenient(document))?;
        let log_bytes = file.log_size.as_ref().map_or(Ok(DEFAULT_LOG_BYTES), parse_size::parse_size);
        let log_bytes = log_bytes.map_err(|_| Error::new("expected a size such as 16MiB").under("log_size"))?;
        require(log_bytes >= MIN_LOG_BYTES, "log_size", format_args!("must be at least {}KiB", MIN_LOG_BYTES >> 10))?;
        let (listen, state, Period(snapshot_every)) = (file.listen.take(), file.state.take(), file.snapshot_every);
        let mut hosts = file.hosts.take().unwrap_or_default();
        let are_names = hosts.iter().all(|host| is_name(&host.to_lowercase().replace('_', "-")));
        require(are_names, "hosts", "must be whole names such as scaler.example.com, with no scheme or port")?;
        hosts.extend(listen.as_ref().and_then(|listen| Some(listen.rsplit_once(':')?.0.to_owned())));
        let access = Access { expose: file.expose.unwrap_or(expose), hosts };
        Ok((file, Settings { listen, access, state, limits: Limits { log_bytes, snapshot_every } }))
    }
}

/// A proxy would send one workload's requests to another's worker that had strayed onto its ports.
fn keep_apart(workloads: &mut [(String, Workload)]) {
    let ranges = workloads.iter_mut().filter_map(|(_, workload)| match &mut workload.target {
        Target::Processes(Processes { first_port: Some(first), room, .. }) => Some((u32::from(*first), room)),
        _ => None,
    });
    let mut ranges: Vec<_> = ranges.collect();
    let firsts: BTreeSet<_> = ranges.iter().map(|&(first, _)| first).chain([1 << 16]).collect();
    for (first, room) in &mut ranges {
        let gap = firsts.range(*first + 1..).next().map_or(0, |next| next - *first);
        room.spare = room.spare.min(gap.saturating_sub(room.max));
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '-' | '.'))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenWorkload {
    #[serde(default)]
    mode: Mode,
    /// It is translated from the tree, which has its lines.
    #[serde(rename = "policy")]
    _policy: IgnoredAny,
    objective: Option<objective::Written>,
    traffic: Option<WrittenTraffic>,
    timeout: Option<Period>,
    #[serde(default)]
    metrics: BTreeMap<String, WrittenSource>,
    target: WrittenTarget,
}

impl WrittenWorkload {
    fn check(self, policy: &Node, read_policy: ReadPolicy) -> Result<Workload, Error> {
        let in_file = |error| Error::new(format!("{}: {error}", policy.as_text().unwrap_or_default())).under("policy");
        let traffic = self.traffic.map(WrittenTraffic::check).transpose().under("traffic")?;
        let (is_fronted, has_objective) = (traffic.as_ref().is_some_and(Traffic::is_fronted), self.objective.is_some());
        let runs_workers = matches!(self.target, WrittenTarget::Processes(_));
        let aim_at = |policy: &Node| match is_fronted {
            true => Aim::new(&door::policy(policy, has_objective, runs_workers), self.objective),
            false => Aim::new(policy, self.objective),
        };
        let aim = match policy.as_text().map(read_policy).transpose().map_err(in_file)? {
            None => aim_at(policy)?,
            Some(content) if has_objective => {
                let aim = aim_at(&crate::file::document(&content).map_err(in_file)?)?;
                if let Aim::Objective(objective) = &aim {
                    // Here a refusal is given its own file, to which its line belongs.
                    crate::translate(&objective.policy(objective::Findings::default())).map_err(in_file)?;
                }
                aim
            }
            Some(content) => Aim::Policy(match crate::file::document(&content) {
                Ok(document) if is_fronted => {
                    crate::translate(&door::policy(&document, false, runs_workers)).map_err(in_file)?
                }
                _ => crate::read(&content).map_err(in_file)?,
            }),
        };
        let target = match self.target {
            WrittenTarget::Command(commands) => Target::Command(*commands),
            WrittenTarget::Processes(processes) => Target::Processes(*processes),
            WrittenTarget::Publish(Publish { requested, ready }) => {
                let count =
                    |source: Option<WrittenSource>, field| source.map(WrittenSource::check).transpose().under(field);
                let counts = [count(requested, "target.publish.requested")?, count(ready, "target.publish.ready")?];
                Target::Publish(counts.into())
            }
        };
        let workload = Workload::new(self.mode, aim, traffic, self.metrics, WrittenSource::check, target)?;
        Ok(Workload { timeout: self.timeout.map_or(workload.timeout, |period| period.0), ..workload })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum WrittenTarget {
    Command(Box<Commands>),
    Processes(Box<Processes>),
    Publish(Publish),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Publish {
    requested: Option<WrittenSource>,
    ready: Option<WrittenSource>,
}
