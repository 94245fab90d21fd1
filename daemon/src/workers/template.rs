//! What each worker runs, and how it is probed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use trimtab_config::spec::{self, Http, Processes, Words};
use trimtab_config::{Error, Under};

use super::leftovers::INDEX;
use crate::fault::Fault;
use crate::fleet::Place;
use crate::io::Pools;
use crate::io::command::Program;
use crate::io::http::Endpoint;
use crate::io::user::User;

pub const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_PROBE_BYTES: usize = 1 << 20;

/// One daemon hands it to the next.
#[derive(Clone, Deserialize, Serialize)]
pub struct Template {
    pub(super) spec: Processes,
    folder: PathBuf,
    user: Option<User>,
    /// Whether a front door or proxies send its workers requests.
    pub(super) is_served: bool,
    #[serde(skip)]
    generation: OnceLock<u64>,
}

impl Template {
    /// `folder` is the file's.
    pub fn new(spec: Processes, folder: &Path, is_served: bool) -> Result<Self, Error> {
        let folder = spec.folder.as_ref().map_or(folder.into(), |own| folder.join(own));
        let user = spec.user.as_deref().map(User::find).transpose().map_err(Error::new).under("user")?;
        let template = Self { spec, folder, user, is_served, generation: OnceLock::new() };
        let any = Place { index: 0, port: Some(1) };
        for (key, probe) in [("ready", &template.spec.ready), ("busy", &template.spec.busy)] {
            probe.as_ref().map(|probe| template.probe(probe, any)).transpose().under(key)?;
        }
        Ok(template)
    }

    /// Says whether a worker could be started, without starting one.
    pub fn check(&self) -> Result<(), Fault> {
        self.check_setting()?;
        self.program(&self.spec.command, Place { index: 0, port: None }).find()
    }

    /// The system's own errors for these would blame the program.
    pub(super) fn check_setting(&self) -> Result<(), Fault> {
        match &self.user {
            Some(user) if !user.is_within_reach() => Err(Fault::new("user: only a daemon run as root can change it")),
            _ if self.spec.folder.is_some() && !self.folder.is_dir() => {
                Err(Fault::new("folder: there is no such folder"))
            }
            _ => Ok(()),
        }
    }

    /// Whether a worker of the one is as good as a worker of the other.
    pub(super) fn runs_like(&self, other: &Self) -> bool {
        self.generation() == other.generation()
    }

    fn generation(&self) -> u64 {
        *self.generation.get_or_init(|| {
            let Processes { command, env, user, first_port, ready, .. } = &self.spec;
            let mut hasher = DefaultHasher::new();
            format!("{:?}", (command, env, user, first_port, ready, &self.folder, self.is_served)).hash(&mut hasher);
            hasher.finish()
        })
    }

    pub(super) const fn is_probed(&self) -> bool {
        self.is_served || self.spec.ready.is_some()
    }

    pub(super) fn stop_signal(&self) -> Signal {
        match self.spec.stop_signal {
            spec::Signal::Term => Signal::TERM,
            spec::Signal::Int => Signal::INT,
            spec::Signal::Quit => Signal::QUIT,
            spec::Signal::Hup => Signal::HUP,
            spec::Signal::Usr1 => Signal::USR1,
            spec::Signal::Usr2 => Signal::USR2,
            spec::Signal::Winch => Signal::WINCH,
        }
    }

    pub(super) fn program(&self, Words(name, arguments): &Words, place: Place) -> Program {
        let mut environment = self.spec.env.clone();
        environment.values_mut().for_each(|text| *text = place.fill(text));
        environment.insert(INDEX.into(), place.index.to_string());
        environment.extend(place.port.map(|port| ("PORT".into(), port.to_string())));
        if let Some(User { name, home, .. }) = &self.user {
            for (key, value) in [("HOME", &*home.to_string_lossy()), ("USER", name), ("LOGNAME", name)] {
                environment.entry(key.into()).or_insert_with(|| value.into());
            }
        }
        let (arguments, folder) = (arguments.iter().map(|text| place.fill(text)).collect(), Arc::from(&*self.folder));
        Program { name: name.clone(), arguments, environment, folder, user: self.user.clone().map(Box::new) }
    }

    pub(super) fn probe(&self, probe: &spec::Probe, place: Place) -> Result<Probe, Error> {
        Ok(match probe {
            spec::Probe::Http(url) => {
                let http = Http { url: place.fill(url), ..Http::default() };
                Probe::Http(Endpoint::new(&http, &Arc::from(&*self.folder), PROBE_TIMEOUT, &mut Pools::default())?)
            }
            spec::Probe::Tcp(address) => {
                let wrong = |_| Error::new("must be like 127.0.0.1:{port}").under("tcp");
                Probe::Tcp(place.fill(address).parse().map_err(wrong)?)
            }
            spec::Probe::Command(words) => Probe::Command(self.program(words, place)),
        })
    }
}

/// One worker's probe.
pub enum Probe {
    Http(Endpoint),
    Tcp(SocketAddr),
    Command(Program),
}

impl Probe {
    pub async fn passes(&self) -> Result<(), Fault> {
        match self {
            Self::Http(endpoint) => endpoint.stream("*/*", MAX_PROBE_BYTES, |_| Ok(())).await,
            Self::Tcp(address) => {
                let connected = timeout(PROBE_TIMEOUT, tokio::net::TcpStream::connect(address)).await;
                connected
                    .unwrap_or_else(|late| Err(late.into()))
                    .map(drop)
                    .map_err(|error| Fault::caused(address, &error))
            }
            Self::Command(program) => program.succeeds(PROBE_TIMEOUT).await,
        }
    }
}
