//! What a workload's definition asks of its proxies.

use std::net::{SocketAddr, TcpListener};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use trimtab_config::spec::{self, Mode, ProxyKind, Target};
use trimtab_config::{Error, Under};

use crate::io::http::Endpoint;
use crate::io::listeners;

/// Often enough that a held request wakes the fleet well within a second.
const POLL: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(2);

pub struct Setup {
    pub(super) plan: Arc<Plan>,
    /// One for each of the URLs.
    pub(super) endpoints: Vec<Endpoint>,
    pub agent: Option<Agent>,
}

/// Where HAProxy's agent checks are answered.
pub struct Agent {
    pub address: SocketAddr,
    /// There is none while a configuration is only checked.
    pub listener: Option<TcpListener>,
}

pub(super) struct Plan {
    pub spec: spec::Proxies,
    pub threshold: Option<Duration>,
    pub interval: Duration,
    pub poll: Duration,
    pub is_shadow: bool,
    /// Whether a count of zero is known to be true.
    pub knows_fleet: bool,
    pub runs_workers: bool,
    /// Those of the workers, if they are fixed.
    pub ports: Range<u32>,
}

impl Setup {
    pub fn new(
        workload: &spec::Workload,
        spec: &spec::Proxies,
        mut endpoint: impl FnMut(&spec::Http, Duration) -> Result<Endpoint, Error>,
    ) -> Result<Self, Error> {
        let (suffix, agent) = match &spec.kind {
            ProxyKind::Haproxy { agent, .. } => (";csv", agent.as_deref()),
            ProxyKind::Sync { .. } => ("", None),
        };
        let endpoints = spec
            .urls
            .iter()
            .map(|http| endpoint(&spec::Http { url: format!("{}{suffix}", http.url.trim()), ..http.clone() }, TIMEOUT));
        let agent = agent.map(|text| {
            let wrong = || Error::new("must be an address and a port, such as 127.0.0.1:9465");
            listeners::address(text).filter(|address| address.port() > 0).ok_or_else(wrong).under("agent")
        });
        let processes = if let Target::Processes(processes) = &workload.target { Some(processes) } else { None };
        let ports = processes.and_then(|it| it.first_port.map(u32::from).map(|first| first..first + it.room.max));
        let plan = Plan {
            spec: spec.clone(),
            threshold: workload.objective.as_ref().map(|objective| objective.latency),
            interval: workload.interval,
            poll: POLL.min(workload.interval / 4),
            is_shadow: workload.mode == Mode::Shadow,
            knows_fleet: !matches!(&workload.target, Target::Publish(counts) if counts[0].is_none()),
            runs_workers: processes.is_some(),
            ports: ports.unwrap_or_default(),
        };
        Ok(Self {
            plan: plan.into(),
            endpoints: endpoints.collect::<Result<_, _>>()?,
            agent: agent.transpose()?.map(|address| Agent { address, listener: None }),
        })
    }
}
