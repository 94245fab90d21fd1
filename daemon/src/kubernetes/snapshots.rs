//! The store that keeps a workload's state in its Autoscaler's status.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::api;
use super::autoscaler::Autoscaler;
use crate::fault::Fault;
use crate::store::{Record, Saved, Store};

pub struct Snapshots {
    pub autoscaler: Arc<Autoscaler>,
    /// Files for the decision log, if the daemon has a folder. Their snapshot may be an earlier term's, and is not used.
    pub files: Option<Box<dyn Store>>,
}

impl Snapshots {
    fn remember(&self, record: &Record) {
        let mut shared = self.autoscaler.shared();
        (shared.state, shared.is_saved) = (Some(record.state.clone()), false);
    }
}

impl Store for Snapshots {
    fn load(&mut self) -> BoxFuture<'_, Result<Option<Saved>, Fault>> {
        let state = self.autoscaler.shared().state.clone();
        Box::pin(async { Ok(state.map(|state| Saved { state, is_latest: false })) })
    }

    /// A status has no room for a second snapshot.
    fn set_aside(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    fn record(&mut self, record: Record) -> BoxFuture<'_, Result<(), Fault>> {
        self.remember(&record);
        Box::pin(async move {
            // Any other change is saved with the status that reports it.
            let saved = if record.shrinks { api::within(api::TIMEOUT, self.autoscaler.write()).await } else { Ok(()) };
            if let Some(files) = &mut self.files {
                files.record(record).await?;
            }
            Ok(saved?)
        })
    }

    fn turn_ended(&mut self) {
        self.autoscaler.report();
    }

    fn close(&mut self, record: Record) -> BoxFuture<'_, Result<(), Fault>> {
        self.remember(&record);
        Box::pin(async move {
            let is_leading = self.autoscaler.cluster.term.check().is_ok();
            let saved = if is_leading { self.autoscaler.write().await } else { Ok(()) };
            if let Some(files) = &mut self.files {
                files.close(record).await?;
            }
            Ok(saved?)
        })
    }
}
