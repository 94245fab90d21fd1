//! The workloads of a cluster: one for each Autoscaler, while this daemon is the leader.

mod controller;
mod hold;
mod leaderless;
mod past;
mod report;
mod reporter;
mod status_store;

use std::cell::RefCell;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use controller::Controller;
use futures_util::future::OptionFuture;
use trimtab_config::Under;
use trimtab_config::spec::{self, Operator, Scope, Settings};

use super::connect::Connector;
use super::document::Document;
use super::{Host, Provider};
use crate::holds::Holds;
use crate::io::blocking::lock;
use crate::io::journal;
use crate::kubernetes::Cluster;
use crate::kubernetes::api::{self, Api};
use crate::kubernetes::lease::{Election, Sight};
use crate::server::{Leadership, Role};
use crate::stores::Folder;
use crate::upgrade::Upgrade;

/// For how long the last snapshots may take. A pod has 30 s to end by default.
const STOP_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Kubernetes {
    operator: Operator,
    connector: Connector,
}

impl Provider for Kubernetes {
    fn load(document: Document) -> Result<(Settings, Self), String> {
        document.read(|node| {
            let (settings, operator) = spec::File::operator(node)?;
            let mut connector = Connector::new(document.folder.clone());
            // This reads the certificates too, so that no Autoscaler waits for a file.
            for (name, (http, _)) in &operator.prometheus {
                connector.endpoint(http, api::TIMEOUT).map(drop).under(&format!("prometheus.{name}"))?;
            }
            Ok((settings, Self { operator, connector }))
        })
    }

    async fn run(mut self, host: Host) -> Result<Option<Upgrade>, String> {
        let Host { settings, folder, mut registry, view, mut signals, .. } = host;
        let (sight, latest) = (Sight::default(), Arc::new(Mutex::new(Weak::new())));
        view.leadership.get_or_init(|| {
            let (sight, latest) = (sight.clone(), latest.clone());
            Box::new(move || leadership(&sight, lock(&latest).upgrade().as_deref()))
        });
        for name in self.operator.closed_servers() {
            journal::note(format_args!(
                "prometheus.{name}: it has no `namespaces`, so it serves `traffic`, and no Autoscaler's own query"
            ));
        }
        let api = Api::connect().await?;
        let mut election =
            Election::new(api.clone(), &self.operator.lease, self.operator.lease_duration, sight.clone());
        let namespace = (self.operator.scope == Scope::Namespace).then(|| api.client.default_namespace());
        tokio::spawn(leaderless::mark(api.clone(), namespace.map(Into::into), sight, self.operator.lease_duration / 2));
        let refuse = async |_| {
            journal::note("on Kubernetes, the program and its configuration change only with a restart");
            false
        };
        let mut stop = pin!(async {
            tokio::select! {
                _ = signals.until_stopped(refuse) => Ok(None),
                Some(lost) = OptionFuture::from(folder.as_deref().map(Folder::keep)) => Err(lost),
            }
        });
        loop {
            let term = tokio::select! {
                term = election.win() => term,
                outcome = &mut stop => return outcome,
            };
            let cluster =
                Cluster::new(api.clone(), term.clone(), self.operator.clone(), settings.limits.snapshot_every);
            let cluster = Arc::new(cluster);
            *lock(&latest) = Arc::downgrade(&cluster);
            let controller =
                RefCell::new(Controller::new(cluster.clone(), &mut self.connector, folder.clone(), &mut registry));
            let ending = tokio::select! {
                () = election.keep(&term) => None,
                () = controller::follow(&controller, &cluster, namespace) => None,
                outcome = &mut stop => Some(outcome),
            };
            cluster.keda.end();
            // Each workload saves its snapshot through the controller's reporter, if the term still lasts.
            let controller = controller.into_inner();
            controller.registry.retain(|_| false);
            controller.registry.holds = Holds::default();
            let stopped = tokio::time::timeout(STOP_TIMEOUT, controller.registry.stop());
            if let Some(outcome) = ending {
                // The last snapshots can be written only while the Lease is held.
                tokio::select! {
                    _ = stopped => {}
                    () = election.keep(&term) => {}
                }
                election.resign(&term).await;
                return outcome;
            }
            journal::note("no longer the leader");
            let _ = stopped.await;
        }
    }
}

/// `cluster` is that of the latest term.
fn leadership(sight: &Sight, cluster: Option<&Cluster>) -> Leadership {
    let (role, problem) = match (sight.leader(), cluster.filter(|cluster| cluster.term.check().is_ok())) {
        (Err(why), _) => (Role::Leaderless, Some(why)),
        (Ok(_), Some(cluster)) => (Role::Leader, cluster.check().err().map(|fault| fault.summary().into())),
        (Ok(_), None) => (Role::Standby, None),
    };
    Leadership { role, leader: sight.leader().ok(), problem }
}
