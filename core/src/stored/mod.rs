//! Policies, snapshots and logs as bytes. `docs/reference/formats.md` specifies them.

pub(crate) mod frame;
pub mod log;
pub(crate) mod policy;
pub(crate) mod snapshot;
