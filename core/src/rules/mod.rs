//! The rules. Each turns its readings into a count, and knows nothing of the others.

#[cfg(feature = "auto")]
mod auto;
#[cfg(feature = "aws")]
pub(crate) mod aws;
#[cfg(feature = "concurrency")]
mod concurrency;
#[cfg(feature = "peers")]
mod cron;
mod fallback;
mod flow;
#[cfg(feature = "forecast")]
pub(crate) mod forecast;
mod futility;
mod hpa;
mod interface;
mod kind;
#[cfg(feature = "peers")]
mod knative;
mod proposal;
#[cfg(feature = "native")]
mod queue;
mod rule;
#[cfg(feature = "schedule")]
mod schedule;
#[cfg(feature = "slo")]
mod slo;
#[cfg(feature = "step")]
mod step;
#[cfg(feature = "native")]
mod target;
#[cfg(feature = "native")]
mod total;

pub(crate) use fallback::Outage;
pub(crate) use interface::Ask;
pub use interface::Timing;
pub(crate) use kind::{AnyDetails, Kind};
pub use proposal::Proposal;
pub use rule::Rule;
