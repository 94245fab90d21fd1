//! Workloads as plain data. A file of the daemon's and an Autoscaler are two ways to write one.
//!
//! Each way has its own written form, so an Autoscaler has no key for a command, a file or a URL. Both become a
//! [`Workload`] through the same checks.
//!
//! ```
//! let text = "
//! apiVersion: trimtab.dev/v1alpha1
//! kind: Autoscaler
//! metadata: {name: mailer}
//! spec:
//!   scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: mailer}
//!   policy: {max: banana}
//! ";
//! let documents = trimtab_config::spec::documents(text.as_bytes())?;
//! let error = trimtab_config::spec::Autoscaler::read(&documents[0]).unwrap_err();
//! assert_eq!(error.to_string(), "line 7: spec.policy.max: expected a number, got 'banana'");
//! # Ok::<(), trimtab_config::Error>(())
//! ```
#![expect(missing_docs, reason = "most fields are keys that the manual describes")]

pub(crate) mod autoscaler;
mod cursor;
mod door;
mod file;
mod hold;
mod objective;
mod proxies;
mod selector;
mod settings;
mod source;
pub mod status;
mod target;
pub mod traffic;
mod values;
mod workload;

pub use autoscaler::{API_VERSION, Autoscaler};
pub use cursor::Cursor;
pub use door::Door;
pub use file::{File, ReadPolicy};
pub use hold::{HOLD_ANNOTATION, Hold};
pub use objective::{CPU, Findings, Objective};
pub use proxies::{Proxies, ProxyKind};
pub use selector::{MAX_TESTED_BYTES, Selector};
pub use settings::{Access, DEFAULT_LISTEN, Expose, Limits, Operator, Scope, Settings};
pub use source::{
    Combine, Credentials, Exporters, Http, Measure, Port, Resource, Secret, Series, Server, Source, Usage,
};
pub use target::{Commands, Probe, Processes, Reference, Room, Signal, Target};
pub use traffic::Traffic;
pub use values::{Period, Words};
pub use workload::{Mode, Workload};

use crate::error::Error;
use crate::file::mappings;
use crate::node::{Allowance, Node};

/// Every mapping in a file of the daemon's or in manifests, with each item of a `List` such as `kubectl get` prints.
pub fn documents(content: &[u8]) -> Result<Vec<Node>, Error> {
    Ok(mappings(content, Allowance::WORKLOADS)?.into_iter().flat_map(autoscaler::items).collect())
}
