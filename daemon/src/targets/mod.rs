//! What carries out a decision.

mod command;
mod processes;
mod publish;
#[cfg(feature = "kubernetes")]
mod subresource;

pub use command::Command;
use futures_util::future::BoxFuture;
pub use publish::Publish;
#[cfg(feature = "kubernetes")]
pub(crate) use subresource::Subresource;

use crate::fault::Fault;
use crate::fleet::Fleet;
use crate::sources::Round;

/// The largest count that the core takes.
const MAX_REPLICAS: u32 = i32::MAX as u32;

/// Each call ends within the target's own timeout.
pub trait Target: Send + Sync {
    fn observe<'a>(&'a mut self, round: &'a Round) -> BoxFuture<'a, Result<Fleet, Fault>>;

    /// Requests an absolute count. It is called only if that differs from the count just observed.
    fn scale(&mut self, replicas: u32) -> BoxFuture<'_, Result<(), Fault>>;
}
