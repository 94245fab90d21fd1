//! Policies, snapshots and logs as bytes. `docs/reference/formats.md` specifies them.

#[cfg(feature = "stored")]
pub(crate) mod frame;
#[cfg(feature = "stored")]
pub mod log;
#[cfg(feature = "stored")]
mod policy;
pub(crate) mod record;
#[cfg(feature = "stored")]
pub(crate) mod snapshot;
