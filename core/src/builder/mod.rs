//! A typed way to write a native policy.
//!
//! What a policy must have is an argument, a choice is an enum, and a time is a [`Duration`](core::time::Duration).
//! The order of the calls makes no difference, and a second call replaces the first. The result is checked as any
//! other policy is, and has the same stored bytes as the same policy in YAML.
//!
//! ```
//! use core::time::Duration;
//! use trimtab::builder::{Across, Limit, Target};
//! use trimtab::{Controller, Policy};
//!
//! let mut buffer = [0; 256];
//! let policy = Policy::builder(50, &[Target::new("cpu", 0.6).across(Across::Percentile(95.0)).into()])
//!     .min(2)
//!     .down_limits(&[Limit::replicas(4, Duration::from_secs(60))])
//!     .build_in(&mut buffer)?;
//! let controller = Controller::new(&policy)?;
//! assert_eq!(controller.metric_index("cpu"), Some(0));
//! # Ok::<(), trimtab::Error>(())
//! ```
//!
//! With the feature `alloc`, `build` gives an `OwnedPolicy` and needs no buffer.

mod choices;
mod field;
mod parts;
mod policy;
mod rules;

pub use choices::{Across, ForecastMode, Futile, History, Only, Select};
pub use parts::{Adjustment, Band, Fallback, FallbackMode, Limit};
pub use policy::PolicyBuilder;
pub use rules::{Auto, Concurrency, Forecast, Queue, Rule, Schedule, Slo, Step, Target, Total};
