//! A deterministic, allocation-free autoscaling controller.
//!
//! A [`Policy`] says what the workload needs. A [`Controller`] turns each [`Observation`] into a [`Decision`]
//! through one pipeline: read signals, propose, combine, stabilize, limit, bound, decide. The same inputs give the
//! same bytes on every platform, and nothing here allocates, panics, locks or reads a clock.
//!
//! Cargo features drop code. Without any, the crate holds the pipeline and the `hpa` rule.
#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_docs)]
#![cfg_attr(not(test), warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic))]
// The stages keep a few things that only some features' rules use. A build with every feature checks them all.
#![cfg_attr(not(feature = "full"), allow(dead_code, unused_imports))]

#[cfg(feature = "alloc")]
extern crate alloc;

mod bound;
mod calendar;
mod combine;
mod controller;
mod decide;
mod decision;
mod error;
#[cfg(feature = "auto")]
mod estimate;
mod explain;
mod history;
mod limit;
#[cfg(feature = "meter")]
pub mod meter;
mod named;
mod number;
mod observation;
#[cfg(feature = "alloc")]
mod owned;
mod policy;
mod propose;
mod signal;
#[cfg(feature = "sim")]
pub mod sim;
mod stabilize;
mod stored;
mod text;
#[cfg(feature = "vertical")]
pub mod vertical;

pub use controller::Controller;
pub use controller::memory::{Inline, Memory};
pub use decide::{Alert, Alerts, Condition, ConditionReason, Conditions};
pub use decision::{Basis, Decision, Proposal, Reason, Workload};
pub use error::{Error, ErrorKind};
pub use observation::{Observation, Phase, Pod, Reading};
#[cfg(feature = "alloc")]
pub use owned::{Heap, OwnedPolicy};
pub use policy::{Policy, Setting, set};
#[cfg(feature = "forecast")]
pub use propose::forecast::Forecast;
#[cfg(feature = "stored")]
pub use stored::{log, snapshot::Resume};

/// What trimtab's own bindings are built on. It is not part of the API, and may change in any release.
#[doc(hidden)]
pub mod host {
    pub use crate::controller::memory::{Core, Parts, PartsMut};
    pub use crate::explain::{Explanation, Settings};
    pub use crate::history::{Entry, RING_SIZES, Ring};
    pub use crate::observation::ForeignReadings;
    pub use crate::policy::{ForeignSettings, KEY_DOCS, KEYS, KeyInfo, Kind, Needs};
    pub use crate::propose::Rule;
}

/// Tells the compiler to keep the branch that calls it out of the usual step's way.
#[cold]
#[inline(always)]
const fn rarely() {}

#[cfg(all(doctest, feature = "full"))]
#[doc = include_str!("../../docs/reference/rust.md")]
struct Manual;
