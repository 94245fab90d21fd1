//! A workload's store in its Autoscaler's status, by way of the reporter.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use super::reporter::{Handle, Message};
use crate::account::Changes;
use crate::fault::Fault;
use crate::io::blocking::lock;
use crate::kubernetes::Place;
use crate::kubernetes::api::{self, Failure};
use crate::stores::{Change, Record, Recorded, Saved, Store};

pub struct StatusStore {
    pub reporter: Handle,
    pub place: Place,
    /// Files for the decision log, if the daemon has a folder. Their snapshot may be an earlier term's, and is not used.
    pub files: Option<Box<dyn Store>>,
}

impl StatusStore {
    /// A reporter that has ended had nothing left to write to.
    async fn save(&mut self, record: &mut Record, at_once: bool) -> Result<(), Failure> {
        record.account.take().into_iter().for_each(|account| lock(&self.reporter.past).add(*account));
        record.history.take().into_iter().for_each(|history| lock(&self.reporter.past).set_history(history));
        let (reply, saved) = at_once.then(oneshot::channel).unzip();
        drop(self.reporter.messages.send(Message::Keep(record.state.clone().into(), reply)));
        match saved {
            Some(saved) => saved.await.unwrap_or(Ok(())),
            None => Ok(()),
        }
    }
}

impl Store for StatusStore {
    fn load(&mut self) -> BoxFuture<'_, Result<Option<Saved>, Fault>> {
        let (reply, state) = oneshot::channel();
        drop(self.reporter.messages.send(Message::Load(reply)));
        Box::pin(async { Ok(state.await.ok().flatten().map(|state| Saved { state, is_latest: false })) })
    }

    fn history(&mut self) -> BoxFuture<'_, Vec<u8>> {
        Box::pin(async { lock(&self.reporter.past).take_history() })
    }

    fn changes(&self) -> Option<Changes> {
        let past = self.reporter.past.clone();
        Some(Arc::new(move || lock(&past).changes()))
    }

    fn record(&mut self, mut record: Record) -> BoxFuture<'_, Recorded> {
        Box::pin(async move {
            let shrinks = record.shrinks;
            let saved = api::within(api::TIMEOUT, self.save(&mut record, shrinks)).await;
            let logged = match &mut self.files {
                Some(files) => files.record(record).await.fault,
                None => None,
            };
            Recorded { may_shrink: saved.is_ok(), fault: logged.or(saved.err().map(Into::into)) }
        })
    }

    fn turn_ended(&mut self, change: Option<Change>) {
        drop(self.reporter.messages.send(Message::TurnEnded(change.map(Box::new))));
    }

    fn close(&mut self, mut record: Record) -> BoxFuture<'_, Result<(), Fault>> {
        Box::pin(async move {
            if self.place.admission.borrow().is_deleted {
                return match &mut self.files {
                    Some(files) => files.discard().await,
                    None => Ok(()),
                };
            }
            let is_leading = self.place.cluster.term.check().is_ok();
            let saved = self.save(&mut record, is_leading).await;
            if let Some(files) = &mut self.files {
                files.close(record).await?;
            }
            Ok(saved?)
        })
    }
}
