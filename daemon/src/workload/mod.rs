//! One workload's loop: read, decide, record, act. It knows its sources, target and store only by their traits.
//!
//! [`Engine`] holds the rules of a turn, and reads no clock and does no I/O. The task around it does both.

mod attainment;
mod decided;
mod definition;
mod dry_run;
mod engine;
mod history;
mod inbox;
mod latest;
mod registry;
mod status;
mod status_map;
mod task;
mod turn;
mod uptake;

pub use attainment::Attainment;
pub use decided::Decided;
pub use definition::{Definition, TargetKind};
pub use dry_run::dry_run;
pub use engine::Engine;
pub use registry::Registry;
pub use status::{Part, Shadowed, Status};
pub use status_map::StatusMap;
pub use turn::Pending;
