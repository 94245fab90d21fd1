//! The one reader of the documents that the daemon and Python share: policies, and the workloads and Autoscalers of
//! [`spec`]. It does no I/O and reads no clock.
//!
//! Of a policy it checks names and types, and translates durations, shares and time zones. The core checks the rest.
//!
//! ```
//! let text = "max: 50\nrules:\n  - total: {metric: jobs, per_replica: 30}\n";
//! let policy = trimtab_config::read(text.as_bytes())?.policy;
//! assert!(policy.as_policy().metrics().eq(["jobs"]));
//!
//! let error = trimtab_config::read(text.replace("metric", "metrc").as_bytes()).unwrap_err();
//! assert_eq!(error.to_string(), "line 3: rules[0].total.metrc: unknown key; did you mean metric?");
//! # Ok::<(), trimtab_config::Error>(())
//! ```
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod crd;
mod deserialize;
mod duration;
mod error;
mod file;
mod header;
mod node;
mod scalars;
pub mod spec;
mod suggest;
mod translate;
mod yaml;
mod zone;

pub use crd::crd;
pub use duration::HumanDuration;
pub use error::{Error, Under};
pub use file::read;
pub use header::c_header;
pub use node::{Allowance, Entry, Node, Value};
pub use suggest::suggest;
pub use translate::{Translation, translate};

/// The manual's Rust examples run here, since the core's package cannot reach the page.
#[cfg(doctest)]
#[doc = include_str!("../../docs/reference/rust.md")]
struct Manual;
