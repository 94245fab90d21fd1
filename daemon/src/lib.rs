//! Watches metrics and scales workloads. Every decision is the core's; this crate observes and acts.
//!
//! A provider yields each workload's plain spec, and has it connected to sources and a target. The [`workload`] then
//! takes turns by itself. docs/architecture.md has the layers.

pub mod account;
pub mod cli;
pub mod fault;
pub mod fleet;
mod front_door;
pub mod holds;
pub mod io;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod providers;
mod proxies;
mod server;
pub mod sources;
pub mod stores;
pub mod targets;
mod upgrade;
mod workers;
pub mod workload;
