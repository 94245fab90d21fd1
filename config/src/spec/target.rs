//! What holds a workload's count.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};

use super::source::Source;
use super::values::{Period, Words};
use crate::error::{Error, Under, require};

const MAX_WORKERS: u32 = 4096;

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Command(Commands),
    Processes(Processes),
    /// Something else scales the fleet. These are the sources of its requested and its ready count.
    Publish(Box<[Option<Source>; 2]>),
    Scale(Reference),
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Commands {
    /// Prints the requested count and, optionally, the ready one.
    pub get: Words,
    /// Is given the count. A shadow needs none.
    pub set: Option<Words>,
    #[serde(default = "Period::seconds::<60>")]
    pub set_timeout: Period,
}

/// How to run a worker. Arguments, variables and the probes may hold `{port}` and `{index}`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Processes {
    pub command: Words,
    /// Added to the daemon's own.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    pub user: Option<String>,
    pub folder: Option<PathBuf>,
    pub first_port: Option<u16>,
    /// Without this, a worker is ready once it has started or, behind a door, once its port accepts.
    pub ready: Option<Probe>,
    /// Passes while a worker has a job.
    pub busy: Option<Probe>,
    /// A worker that has not been ready for this long is replaced.
    #[serde(default = "Period::seconds::<300>")]
    pub ready_timeout: Period,
    #[serde(default, deserialize_with = "signal")]
    pub stop_signal: Signal,
    /// Without this, a worker is never killed for taking its time.
    pub stop_timeout: Option<Period>,
    #[serde(skip)]
    pub room: Room,
}

/// Which indices workers may have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Room {
    /// The policy's.
    pub max: u32,
    /// Those beyond, for while others are stopping or being replaced.
    pub spare: u32,
}

/// How to ask a worker.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Probe {
    Http(String),
    Tcp(String),
    Command(Words),
}

/// Those that common servers and job runners take for a graceful stop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Signal {
    #[default]
    Term,
    Int,
    Quit,
    Hup,
    Usr1,
    Usr2,
    Winch,
}

fn signal<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Signal, D::Error> {
    let name = String::deserialize(deserializer)?.to_ascii_uppercase();
    Signal::deserialize(name.trim_start_matches("SIG").into_deserializer())
}

/// An object with a scale subresource, in the Autoscaler's namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Reference {
    /// Such as apps/v1.
    pub api_version: String,
    /// Such as Deployment.
    pub kind: String,
    /// The object's name.
    pub name: String,
}

impl Target {
    /// `max` is the policy's.
    pub(super) fn check(&mut self, acts: bool, max: u32, is_fronted: bool) -> Result<(), Error> {
        match self {
            Self::Command(Commands { set, .. }) => {
                require(set.is_some() || !acts, "target.command.set", "is required, unless the mode is shadow")
            }
            Self::Processes(processes) => processes.check(acts, max, is_fronted).under("target.processes"),
            Self::Publish(_) => Ok(()),
            Self::Scale(reference) => reference.check().under("scaleTargetRef"),
        }
    }
}

impl Processes {
    fn check(&mut self, acts: bool, max: u32, is_fronted: bool) -> Result<(), Error> {
        require(acts, "", "a shadow runs no workers, so it needs a command or publish target to count them")?;
        let problem = format!("can be run by at most {MAX_WORKERS} workers, and the policy's max is {max}");
        require(max <= MAX_WORKERS, "command", problem)?;
        let has_room = self.first_port.is_none_or(|first| first > 0 && u32::from(first) + max <= 1 << 16);
        require(has_room, "first_port", format_args!("must leave room for {max} ports, from 1 to 65535"))?;
        let in_probes = self.ready.iter().chain(&self.busy).flat_map(|probe| match probe {
            Probe::Http(text) | Probe::Tcp(text) => std::slice::from_ref(text),
            Probe::Command(Words(_, arguments)) => arguments,
        });
        let has_port =
            self.command.1.iter().chain(self.env.values()).chain(in_probes).any(|text| text.contains("{port}"));
        self.room = Room { max, spare: max + 2 };
        require(self.first_port.is_some() || is_fronted || !has_port, "first_port", "is required with {port}")
    }
}

impl Reference {
    /// These become parts of a path, which must not lead out of the namespace.
    fn check(&self) -> Result<(), Error> {
        require(self.api_version.splitn(2, '/').all(is_name), "apiVersion", "must be like apps/v1")?;
        let is_word = !self.kind.is_empty() && self.kind.chars().all(|character| character.is_ascii_alphanumeric());
        require(is_word, "kind", "must be like Deployment")?;
        require(is_name(&self.name), "name", "must be the name of an object in the same namespace")
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.kind, self.name)
    }
}

/// Whether it has the form of a DNS name, in either case.
pub(super) fn is_name(text: &str) -> bool {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "-.".contains(character);
    text.len() <= 253 && text.starts_with(|first: char| first.is_ascii_alphanumeric()) && text.chars().all(is_plain)
}
