//! All that the server can see.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;

use crate::io::blocking::{Limiter, lock};
use crate::io::clock;
use crate::workload::{Status, StatusMap};

pub struct View {
    pub statuses: StatusMap,
    /// Whether the file was refused at the latest reload, so that an earlier one is running.
    pub reload_failed: AtomicBool,
    pub stopping: AtomicBool,
    /// Set where replicas elect a leader. It is asked at each request, since a term ends by itself.
    pub leadership: OnceLock<Box<dyn Fn() -> Leadership + Send + Sync>>,
    pub(super) started_unix_ms: i64,
    /// Reading a workload's changes may replay its whole log, so one is read at a time.
    pub(super) replays: Limiter,
}

#[derive(Serialize)]
pub struct Leadership {
    pub role: Role,
    /// Who holds the Lease, unless nobody is seen to.
    pub leader: Option<String>,
    /// Why this replica neither scales nor stands by for one that does.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(not(feature = "kubernetes"), expect(dead_code, reason = "only a cluster has a Lease"))]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Leader,
    /// It sees another renew the Lease.
    Standby,
    Leaderless,
}

impl Default for View {
    fn default() -> Self {
        let (statuses, reload_failed, stopping, leadership) = Default::default();
        Self {
            statuses,
            reload_failed,
            stopping,
            leadership,
            started_unix_ms: clock::unix_ms(),
            replays: Limiter::new(1),
        }
    }
}

impl View {
    pub(super) fn has_refused_reload(&self) -> bool {
        self.reload_failed.load(Ordering::Relaxed)
    }

    pub(super) fn leadership_now(&self) -> Option<Leadership> {
        self.leadership.get().map(|now| now())
    }

    /// A turn that failed counts: one workload's fault must not make the daemon unready for all.
    pub(super) fn why_unready(&self) -> Option<&'static str> {
        let is_starting = |status: &Status| status.counters.turns == 0 && status.problems.is_empty();
        match self.leadership_now() {
            _ if self.stopping.load(Ordering::Relaxed) => Some("stopping\n"),
            Some(Leadership { role: Role::Leaderless, .. }) => Some("it neither leads nor sees a leader\n"),
            Some(Leadership { problem: Some(_), .. }) => Some("it leads, but cannot watch the cluster\n"),
            // Otherwise each new Autoscaler would make the leader unready.
            Some(_) => None,
            None => self.statuses.all().iter().any(|status| is_starting(&lock(status))).then_some("starting\n"),
        }
    }
}
