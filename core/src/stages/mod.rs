//! The stages of a step, in their order: observe, propose, combine, stabilize, limit, bound, hold, decide.

mod alerts;
pub(crate) mod bound;
pub(crate) mod clock;
pub(crate) mod combine;
pub(crate) mod decide;
pub(crate) mod events;
pub(crate) mod hold;
pub(crate) mod limit;
#[cfg(feature = "schedule")]
mod multiple;
pub(crate) mod observe;
pub(crate) mod propose;
pub(crate) mod stabilize;
mod startup;
pub(crate) mod zero;
