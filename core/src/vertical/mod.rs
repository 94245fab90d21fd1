//! Vertical sizing: how much CPU and memory a container should request, by the method of Kubernetes' Vertical Pod
//! Autoscaler.
//!
//! Amounts are whole millicores and bytes. One [`Recommender`] pools the readings of one container name over all
//! the pods of a workload.
//!
//! ```
//! use trimtab::vertical::{Amounts, Config, Current, Recommender};
//!
//! let mut recommender = Recommender::new(&Config::new(&[])?);
//! for minute in 0..=24 * 60 {
//!     recommender.observe(minute * 60_000, 1, Amounts::cpu(500))?;
//! }
//! let sizing = recommender.recommend(&Current::new(Amounts::cpu(100), Amounts::cpu(300)));
//! let cpu = sizing.cpu.unwrap();
//! assert_eq!((cpu.lower, cpu.target, cpu.upper, cpu.limit), (585, 587, 1174, Some(1761)));
//! # Ok::<(), trimtab::Error>(())
//! ```

mod config;
mod histogram;
mod pool;
mod recommend;
mod simple;
#[cfg(feature = "stored")]
mod snapshot;
mod update;

pub use config::{Config, Setting, UpdateMode};
pub use pool::Slot;
pub use recommend::{Current, Recommendation, Sizing};
pub use simple::Simple;
pub use update::{Action, Cause, Pod, Resize, Update};

use crate::named::named;
use pool::Pool;

/// Amounts saturate here, as they do in Kubernetes. An upper bound of this size means that there is none.
pub const MAX_AMOUNT: u64 = 100_000_000_000_000;

named! {
    /// What a container requests.
    Resource {
        /// In millicores.
        Cpu = 0 "cpu",
        /// In bytes.
        Memory = 1 "memory",
    }
}

/// CPU and memory, either of which may be absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amounts {
    /// Millicores.
    pub cpu: Option<u64>,
    /// Bytes.
    pub memory: Option<u64>,
}

impl Amounts {
    /// CPU alone.
    pub const fn cpu(millicores: u64) -> Self {
        Self { cpu: Some(millicores), memory: None }
    }

    /// Memory alone.
    pub const fn memory(bytes: u64) -> Self {
        Self { cpu: None, memory: Some(bytes) }
    }

    const fn of(self, resource: Resource) -> Option<u64> {
        match resource {
            Resource::Cpu => self.cpu,
            Resource::Memory => self.memory,
        }
    }
}

/// Learns one container's usage and recommends its requests.
///
/// Each pod takes a [`Slot`] until it has been silent for an hour. `S` is any array or slice of them.
#[derive(Clone, Debug)]
#[repr(C)] // the C ABI puts a run-time number of slots at the end
pub struct Recommender<S: ?Sized = [Slot; 16]> {
    config: Config,
    pool: Pool,
    slots: S,
}

impl Recommender {
    /// A recommender with no history and room for 16 pods.
    pub fn new(config: &Config) -> Self {
        Self::with_slots(config, Default::default())
    }
}

impl<S: AsMut<[Slot]>> Recommender<S> {
    /// A recommender with no history and room for as many pods as there are `slots`.
    pub fn with_slots(config: &Config, mut slots: S) -> Self {
        slots.as_mut().fill(Slot::default());
        Self { config: *config, pool: Pool::EMPTY, slots }
    }
}

impl<S: ?Sized> Recommender<S> {
    /// The settings in use.
    pub const fn config(&self) -> &Config {
        &self.config
    }
}

/// Multiplies as Kubernetes does: truncating, and saturating at [`MAX_AMOUNT`].
#[inline(never)]
fn scale(amount: u64, factor: f64) -> u64 {
    ((amount as f64 * factor) as u64).min(MAX_AMOUNT)
}
