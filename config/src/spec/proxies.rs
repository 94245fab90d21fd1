//! `traffic.proxies` and `traffic.haproxy`: proxies that count a workload's requests, and follow its fleet.

use std::net::IpAddr;
use std::time::Duration;

use super::door::usual_wait;
use super::source::Http;
use super::target::Target;
use crate::error::{Error, require};

/// With its spare indices, such a fleet fits the room that a proxy has.
const MAX_WORKERS: u32 = 1000;

#[derive(Clone, Debug, PartialEq)]
pub struct Proxies {
    pub urls: Vec<Http>,
    pub kind: ProxyKind,
    /// One that has not answered for this long no longer keeps the fleet from shrinking.
    pub retire_after: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ProxyKind {
    /// They serve trimtab's page, and take its orders.
    Sync {
        /// Once the workload has been checked, there is one.
        max_wait: Option<Duration>,
        max_held: u32,
        /// Where they reach the daemon's workers, if not at the address that the daemon reaches them from.
        advertise: Option<IpAddr>,
    },
    /// They serve HAProxy's statistics, and ask at `agent` how each worker stands.
    Haproxy { backend: String, agent: Option<String> },
}

impl Proxies {
    pub const fn key(&self) -> &'static str {
        if matches!(self.kind, ProxyKind::Sync { .. }) { "proxies" } else { "haproxy" }
    }

    /// `target` has been checked.
    pub(super) fn fit(
        &mut self,
        target: &mut Target,
        startup_ms: u32,
        wake_budget_ms: Option<u32>,
    ) -> Result<(), Error> {
        let processes = if let Target::Processes(processes) = target { Some(processes) } else { None };
        match (&mut self.kind, processes) {
            (ProxyKind::Sync { max_wait, .. }, processes) => {
                max_wait.get_or_insert(usual_wait(startup_ms, wake_budget_ms));
                let problem = format!("can be at most {MAX_WORKERS} for workers behind proxies");
                require(processes.is_none_or(|it| it.room.max <= MAX_WORKERS), "policy.max", problem)
            }
            (ProxyKind::Haproxy { agent, .. }, Some(processes)) => {
                // HAProxy knows only the ports that its own file lists.
                processes.room.spare = 0;
                let problem = "is required behind HAProxy, which lists each worker's port";
                require(processes.first_port.is_some(), "target.processes.first_port", problem)?;
                let problem = "is required with a processes target: the address at which HAProxy's agent checks ask";
                require(agent.is_some(), "traffic.haproxy.agent", problem)
            }
            (ProxyKind::Haproxy { agent, .. }, None) => {
                require(agent.is_none(), "traffic.haproxy.agent", "needs a processes target, whose workers it tells of")
            }
        }
    }
}
