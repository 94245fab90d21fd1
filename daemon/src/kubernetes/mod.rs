//! The `Autoscaler` resource. Each one is a workload in the daemon's own loop, with its sources, its target and its
//! store in the cluster.

mod api;
mod autoscaler;
mod cluster;
mod controller;
mod events;
mod lease;
mod pods;
mod quantity;
mod reference;
mod report;
mod scale;
mod selector;
mod snapshots;
mod sources;
mod spec;
mod watch;

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use api::Api;
use cluster::Cluster;
use controller::Controller;
use lease::Election;

use crate::config::kubernetes::{Config, Scope};
use crate::io::journal;
use crate::store::Folder;
use crate::workload::{Board, Registry};

pub const CRD: &str = include_str!("../../../deploy/helm/trimtab/crds/autoscalers.yaml");

/// For how long the last snapshots may take. A pod has 30 s to end by default.
const STOP_TIMEOUT: Duration = Duration::from_secs(15);

/// Leads whenever it is elected, until `stop` ends.
pub async fn run(config: Config, board: Board, verbose: bool, stop: impl Future<Output = ()>) -> Result<(), String> {
    let folder = config.state.as_ref().map(|state| Folder::claim(state, config.limits)).transpose()?;
    let api = Api::connect().await?;
    let mut election = Election::new(api.clone(), &config.lease);
    let namespace = (config.scope == Scope::Namespace).then(|| api.client.default_namespace());
    let mut stop = pin!(stop);
    loop {
        let term = tokio::select! {
            term = election.win() => term,
            () = &mut stop => return Ok(()),
        };
        let cluster = Arc::new(Cluster::new(api.clone(), term.clone(), board.clone(), config.limits.snapshot_every));
        let registry = Registry::new(board.clone(), verbose);
        let controller = RefCell::new(Controller::new(cluster.clone(), &config.prometheus, folder.clone(), registry));
        let is_stopping = tokio::select! {
            () = election.keep(&term) => false,
            () = controller::follow(&controller, &cluster, namespace) => false,
            () = &mut stop => true,
        };
        let stopped = tokio::time::timeout(STOP_TIMEOUT, controller.into_inner().stop());
        if is_stopping {
            let renewed = async {
                election.keep(&term).await;
                std::future::pending::<()>().await;
            };
            tokio::select! {
                _ = stopped => {}
                () = renewed => {}
            }
            election.resign(&term).await;
            return Ok(());
        }
        journal::note("no longer the leader");
        let _ = stopped.await;
    }
}
