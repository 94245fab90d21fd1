//! The types that rules and stages share.

mod alert;
mod ballot;
mod build;
pub(crate) mod cell;
mod condition;
mod context;
mod decision;
mod observation;
mod plan;
mod quirks;
mod state;

pub use alert::{Alert, Alerts};
pub(crate) use ballot::{Ballot, Faults, Tally};
pub(crate) use build::{Build, Demands, Extent};
pub use condition::{Condition, ConditionReason, Conditions};
pub(crate) use context::Context;
pub use decision::{Basis, Decision, Reason, Workload};
pub use observation::{ForeignReadings, Hold, Observation, Phase, Pod, Reading};
pub(crate) use plan::{Direction, Idle, Limit, Plan, RingSizes, Select};
pub(crate) use quirks::Quirks;
pub(crate) use state::{Counts, END_OF_TIME, EPOCH, FLAPPING_DEAD_TIMES, Host, Moment, State, flag};
