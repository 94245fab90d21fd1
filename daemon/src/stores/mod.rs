//! Where a workload's state and decisions are kept between runs.

mod claim;
mod file_store;
mod files;
mod folder;
mod hold_files;
mod latest;
mod log;

pub use folder::Folder;
use futures_util::future::BoxFuture;
pub use hold_files::HoldFiles;
use trimtab::Decision;

use crate::account::{Account, Changes};
use crate::fault::Fault;

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub controller: Vec<u8>,
    /// The modelled fleet, if the workload is in shadow.
    pub shadow: Option<Vec<u8>>,
}

pub struct Saved {
    pub state: State,
    /// Whether this is known to be the state after the very last decision, on the present steady clock.
    pub is_latest: bool,
}

/// What one decision leaves.
pub struct Record {
    /// Makes the start of a log segment, with the state before the decision. Few records need one.
    pub segment: Box<dyn Fn() -> Vec<u8> + Send>,
    /// Whether the controller has changed other than by a step, so that the log needs that segment.
    pub begins_segment: bool,
    /// The log's entries: any events since the previous decision, then this one.
    pub entries: Vec<u8>,
    /// The state after the decision.
    pub state: State,
    /// Whether the count is about to be lowered. A restart that did not know could lower it again too soon.
    pub shrinks: bool,
    /// Whether that is to zero, which such a restart would take for a person's pause.
    pub idles: bool,
    /// Of a decision that may change the count, or begin or end a hold. It is for a store that has no log.
    pub account: Option<Box<Account>>,
    /// The day of history, now and then.
    pub history: Option<Vec<u8>>,
}

/// How a record fared.
pub struct Recorded {
    pub fault: Option<Fault>,
    /// False if the store would have the count stay up until a record has been kept.
    pub may_shrink: bool,
}

/// For a store whose faults hold up nothing.
impl From<Result<(), Fault>> for Recorded {
    fn from(outcome: Result<(), Fault>) -> Self {
        Self { fault: outcome.err(), may_shrink: true }
    }
}

/// A change of the count.
#[derive(Debug)]
pub struct Change {
    pub from: u32,
    pub to: u32,
    pub explanation: String,
}

pub trait Store: Send {
    /// What tells the workload from any other on this machine, and is the same for the next daemon.
    fn id(&self) -> String {
        String::new()
    }

    /// After a fault, the stored state is not overwritten until a later call has read it.
    fn load(&mut self) -> BoxFuture<'_, Result<Option<Saved>, Fault>>;

    /// Keeps the stored state, which could not be used, from being overwritten, if there is room for that.
    fn set_aside(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    /// The last decision in the log, if what was loaded may be older or of another fleet.
    fn last_logged(&mut self) -> BoxFuture<'_, Option<Decision>> {
        Box::pin(async { None })
    }

    /// The latest day of history that a record had, or nothing.
    fn history(&mut self) -> BoxFuture<'_, Vec<u8>> {
        Box::pin(async { Vec::new() })
    }

    fn changes(&self) -> Option<Changes> {
        None
    }

    /// Returns soon even if the store is slow, since the decision waits on it.
    fn record(&mut self, record: Record) -> BoxFuture<'_, Recorded>;

    /// Called after each turn, whether or not it came to a decision, with the change that it made.
    fn turn_ended(&mut self, _change: Option<Change>) {}

    /// Makes the state last, as the workload stops. The record has no decision.
    fn close(&mut self, record: Record) -> BoxFuture<'_, Result<(), Fault>>;

    /// In place of `close`, removes all that was kept.
    fn discard(&mut self) -> BoxFuture<'_, Result<(), Fault>> {
        Box::pin(async { Ok(()) })
    }
}
