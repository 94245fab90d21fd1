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
}

/// Each call ends within the target's own timeout.
pub trait Target: Any + Send + Sync {
    fn observe(&mut self) -> BoxFuture<'_, Result<Fleet, Fault>>;

    /// Requests an absolute count. It is called only if that differs from the count just observed.
    fn scale(&mut self, replicas: u32) -> BoxFuture<'_, Result<(), Fault>>;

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
