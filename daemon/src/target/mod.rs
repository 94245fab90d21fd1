//! What carries out a decision.

mod command;
mod processes;
mod publish;
mod worker;

use std::any::Any;

pub use command::Command;
use futures_util::future::BoxFuture;
pub use processes::Processes;
pub use publish::Publish;
pub use worker::{Probe, Template};

use crate::fault::Fault;

/// The largest count that the core takes.
const MOST_REPLICAS: u32 = i32::MAX as u32;

pub struct Fleet {
    pub requested: u32,
    pub ready: u32,
    /// What is wrong with some replica, though the counts are true.
    pub trouble: Option<Fault>,
    /// Every replica's state, in the order in which sources give one number for each.
    pub pods: Option<Vec<trimtab::Pod>>,
    /// Whether a zero that the daemon finds is someone's doing, and not a fleet that has yet to be started.
    pub zero_is_deliberate: bool,
}

impl Fleet {
    pub fn new(requested: u32, ready: u32) -> Self {
        Self { requested, ready, trouble: None, pods: None, zero_is_deliberate: false }
    }
}

/// Each call ends within the target's own timeout.
pub trait Target: Any + Send + Sync {
    fn observe(&mut self) -> BoxFuture<'_, Result<Fleet, Fault>>;

    /// Requests an absolute count. It is called only if that differs from the count just observed.
    fn scale(&mut self, replicas: u32) -> BoxFuture<'_, Result<(), Fault>>;

    /// Whether sources read the pods that `observe` finds, and so must wait for it.
    fn lists_pods(&self) -> bool {
        false
    }

    /// Gives the count that was last asked for, to a target that has no memory outside the daemon.
    fn resume(&mut self, _replicas: u32) {}

    /// Starts the resumed count, if the replicas live only as long as the daemon.
    fn start(&mut self) {}

    /// Takes over from the workload's target before a reload, which is then stopped.
    fn succeed(&mut self, _earlier: &mut dyn Target) {}

    /// Ends such replicas.
    fn stop(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    /// Looks for what would keep `scale` from working, and changes nothing.
    fn verify(&self) -> Result<(), Fault> {
        Ok(())
    }
}
