//! The workloads of a cluster: one for each Autoscaler, while this daemon is the leader.

mod controller;
mod report;
mod reporter;

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use controller::Controller;
use trimtab_config::Under;
use trimtab_config::spec::{self, Operator, Scope, Settings};

use super::connect::Connector;
use super::document::Document;
use super::{Host, Provider};
use crate::io::journal;
use crate::kubernetes::Cluster;
use crate::kubernetes::api::{self, Api};
use crate::kubernetes::lease::Election;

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

    async fn run(mut self, Host { settings, folder, mut registry, mut signals, .. }: Host) -> Result<(), String> {
        let api = Api::connect().await?;
        let mut election = Election::new(api.clone(), &self.operator.lease, self.operator.lease_duration);
        let namespace = (self.operator.scope == Scope::Namespace).then(|| api.client.default_namespace());
        let refuse = async || journal::note("on Kubernetes, the configuration changes only with a restart");
        let mut stop = pin!(signals.until_stopped(refuse));
        loop {
            let term = tokio::select! {
                term = election.win() => term,
                () = &mut stop => return Ok(()),
            };
            let cluster =
                Cluster::new(api.clone(), term.clone(), self.operator.clone(), settings.limits.snapshot_every);
            let cluster = Arc::new(cluster);
            let controller =
                RefCell::new(Controller::new(cluster.clone(), &mut self.connector, folder.clone(), &mut registry));
            let is_stopping = tokio::select! {
                () = election.keep(&term) => false,
                () = controller::follow(&controller, &cluster, namespace) => false,
                () = &mut stop => true,
            };
            // Each workload saves its snapshot through the controller's reporter, if the term still lasts.
            let controller = controller.into_inner();
            controller.registry.retain(|_| false);
            let stopped = tokio::time::timeout(STOP_TIMEOUT, controller.registry.stop());
            if is_stopping {
                // The last snapshots can be written only while the Lease is held.
                tokio::select! {
                    _ = stopped => {}
                    () = election.keep(&term) => {}
                }
                election.resign(&term).await;
                return Ok(());
            }
            journal::note("no longer the leader");
            let _ = stopped.await;
        }
    }
}
