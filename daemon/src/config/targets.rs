//! The keys of each kind of target, and the target that they make.

use std::collections::BTreeMap;
use std::time::Duration;

use rustix::process::Signal;
use serde::Deserialize;

use super::values::{Period, Words};
use super::{Context, sources};
use crate::io::command::Program;
use crate::target::{self, Probe, Target, Template};
use crate::workload::Mode;

const SET_TIMEOUT: Duration = Duration::from_secs(60);
const READY_TIMEOUT: Duration = Duration::from_secs(300);
/// Kubernetes' default grace period.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);
/// Those that common servers and job runners take for a graceful stop.
const STOP_SIGNALS: [(&str, Signal); 7] = [
    ("TERM", Signal::TERM),
    ("INT", Signal::INT),
    ("QUIT", Signal::QUIT),
    ("HUP", Signal::HUP),
    ("USR1", Signal::USR1),
    ("USR2", Signal::USR2),
    ("WINCH", Signal::WINCH),
];

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Spec {
    Command(Box<Command>),
    Processes(Box<Processes>),
    Publish(Option<Publish>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    get: Words,
    set: Option<Words>,
    set_timeout: Option<Period>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Processes {
    command: Words,
    #[serde(default)]
    env: BTreeMap<String, String>,
    first_port: Option<u16>,
    ready: Option<Ready>,
    ready_timeout: Option<Period>,
    stop_signal: Option<String>,
    stop_timeout: Option<Period>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Ready {
    Http(String),
    Tcp(String),
    Command(Words),
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Publish {
    requested: Option<sources::Spec>,
    ready: Option<sources::Spec>,
}

impl Spec {
    /// `most` is the policy's maximum.
    pub fn build(self, mode: Mode, most: u32, context: &mut Context) -> Result<Box<dyn Target>, String> {
        match self {
            Self::Command(spec) if spec.set.is_none() && mode == Mode::Act => {
                Err("command.set: is required, unless the mode is shadow".into())
            }
            Self::Command(spec) => Ok(Box::new(target::Command {
                get: context.program(spec.get),
                get_timeout: context.timeout,
                set: spec.set.map(|words| context.program(words)),
                set_timeout: spec.set_timeout.map_or(SET_TIMEOUT, |period| period.0),
            })),
            Self::Processes(_) if mode == Mode::Shadow => {
                Err("processes: a shadow runs no workers, so it needs a command or publish target to count them".into())
            }
            Self::Processes(spec) => spec.build(most, context).map_err(|problem| format!("processes.{problem}")),
            Self::Publish(spec) => {
                let Publish { requested, ready } = spec.unwrap_or_default();
                let mut count = |key, spec: Option<sources::Spec>| {
                    spec.map(|spec| spec.build(context))
                        .transpose()
                        .map_err(|problem| format!("publish.{key}.{problem}"))
                };
                Ok(Box::new(target::Publish::new(count("requested", requested)?, count("ready", ready)?)))
            }
        }
    }
}

impl Processes {
    fn build(self, most: u32, context: &Context) -> Result<Box<dyn Target>, String> {
        let wanted = self.stop_signal.as_deref().unwrap_or("TERM").to_ascii_uppercase();
        let signal = STOP_SIGNALS.iter().find(|(name, _)| *name == wanted.trim_start_matches("SIG"));
        let unknown = || format!("stop_signal: must be one of {}", STOP_SIGNALS.map(|(name, _)| name).join(", "));
        let program = |words| Program { environment: self.env.clone(), ..context.program(words) };
        let template = Template {
            program: program(self.command),
            first_port: self.first_port,
            probe: self.ready.map(|ready| match ready {
                Ready::Http(url) => Probe::Http(url),
                Ready::Tcp(address) => Probe::Tcp(address),
                Ready::Command(words) => Probe::Command(program(words)),
            }),
            ready_timeout: self.ready_timeout.map_or(READY_TIMEOUT, |period| period.0),
            stop_signal: signal.ok_or_else(unknown)?.1,
            stop_timeout: self.stop_timeout.map_or(STOP_TIMEOUT, |period| period.0),
        };
        template.check(most)?;
        Ok(Box::new(target::Processes::new(template)))
    }
}
