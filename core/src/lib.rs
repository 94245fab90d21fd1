//! A deterministic, allocation-free autoscaling controller.
//!
//! A [`Policy`] says what the workload needs. A [`Controller`] turns each [`Observation`] into a [`Decision`]
//! through one pipeline: read signals, propose, combine, stabilize, limit, bound, decide. The same inputs give the
//! same bytes on every platform, and a step never allocates, panics, locks or reads a clock.
//!
//! Write a policy with the [`builder`], or open one that `trimtab export` stored. With the feature `alloc`,
//! `Controller::on_heap` sizes a controller for any policy. Without it, see [`Controller::new`].
//!
//! Cargo features drop code. Without any, the crate holds the pipeline and the `hpa` rule.
#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]
#![cfg_attr(not(test), warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic))]
// A few things that only some features use are in every build. A build with every feature checks that all are used.
#![cfg_attr(not(feature = "full"), allow(dead_code, unused_imports))]

#[cfg(feature = "alloc")]
extern crate alloc;

// The layers, from the bottom. A module uses none from a later group.
mod named;
mod number;
mod text;

mod history;
mod keys;

mod error;
mod record;

mod calendar;
mod settings;

mod model;

mod estimate;
mod signal;

mod rules;

mod peers;

mod stages;

mod policy;

mod controller;

#[cfg(feature = "meter")]
pub mod meter;
#[cfg(feature = "alloc")]
mod owned;
#[cfg(feature = "sim")]
pub mod sim;
#[cfg(feature = "stored")]
mod stored;
#[cfg(feature = "vertical")]
pub mod vertical;

pub mod builder;
#[cfg(feature = "meter")]
pub mod proxy;

#[cfg(feature = "forecast")]
pub use controller::Forecast;
pub use controller::memory::{Inline, Memory};
pub use controller::{Controller, Explanation};
pub use error::{Error, ErrorKind};
pub use keys::{Setting, set};
pub use model::{
    Alert, Alerts, Basis, Condition, ConditionReason, Conditions, Decision, Hold, Observation, Phase, Pod, Reading,
    Reason, Workload,
};
#[cfg(feature = "alloc")]
pub use owned::{Heap, OwnedPolicy};
pub use policy::Policy;
pub use rules::Proposal;
#[cfg(feature = "stored")]
pub use stored::{log, snapshot::Resume};

/// What trimtab's own bindings are built on. It is not part of the API, and may change in any release.
#[doc(hidden)]
pub mod host {
    pub use crate::controller::memory::{Core, Parts, PartsMut};
    pub use crate::history::{Entry, RING_SIZES, Ring};
    pub use crate::keys::{KEYS, KeyInfo, Kind};
    pub use crate::model::ForeignReadings;
    pub use crate::policy::Needs;
    #[cfg(feature = "alloc")]
    pub use crate::policy::uses::Use;
    pub use crate::rules::Rule;
    pub use crate::settings::ForeignSettings;
}

#[cfg(all(doctest, feature = "full", feature = "alloc"))]
#[doc = include_str!("../README.md")]
struct Readme;
