//! Counts a proxy's requests, and answers "admit this one?" from the latest decision.
//!
//! Each thread or worker process writes to a [`Slot`] of its own, all of them read one [`Gate`], and at each tick a
//! [`Collector`] merges the slots into the [`Traffic`] since the tick before. Nothing waits or locks. The three types
//! are `#[repr(C)]`, hold no pointers and are ready for use when zeroed, so they can live in shared memory.
//!
//! ```
//! use trimtab::meter::{Collector, Gate, Outcome, Slot};
//!
//! static GATE: Gate = Gate::new();
//! static SLOTS: [Slot; 2] = [const { Slot::new() }; 2];
//! let mut collector = Collector::new();
//! collector.collect(&SLOTS, 0); // the first tick only starts the clock
//! GATE.publish(&SLOTS, 0.75, None);
//!
//! // One worker sees 100 requests in a second, each taking 8 ms.
//! let slot = &SLOTS[0];
//! for now_us in (0..1_000_000).step_by(10_000) {
//!     if GATE.try_start(slot, &SLOTS, now_us) {
//!         slot.finish(now_us, now_us + 8_000, Outcome::Served);
//!     }
//! }
//!
//! let traffic = collector.collect(&SLOTS, 1_000_000).unwrap();
//! assert_eq!((traffic.arrival_rate(), traffic.rejected_rate()), (100.0, 25.0));
//! assert_eq!(traffic.mean_duration, Some(0.008));
//! assert!((traffic.concurrency - 0.6).abs() < 0.01);
//! ```
//!
//! # Limits
//! - A slot has one writer at a time. Two lose counts, though nothing worse happens.
//! - Times are microseconds on one steady clock that the workers and the collector share.
//! - Between two ticks there are fewer than 2³² requests.
//! - A duration of over 71 minutes is recorded as 71 minutes. Concurrency counts all of it.
//! - A percentile is within an eighth of the truth. The mean is exact while the requests that end in one tick add up to
//!   less than 9 hours, and within an eighth beyond that.
//! - Concurrency rounds each start and end down to 256 µs, which evens out over many requests. It is right while the
//!   request time in a tick is within 152 hours of what the in-flight counts at its two ends imply: with a 15 s tick,
//!   a passing surge of 36,000 requests at once.
//! - Workers that admit at the same instant can pass the concurrency limit by one request each.

mod backlog;
mod collector;
mod gate;
mod histogram;
mod measure;
mod patience;
mod slot;

use crate::named::named;

pub use backlog::{Congestion, replicas_to_clear};
pub use collector::{Collector, Traffic};
pub use gate::Gate;
pub use measure::Measure;
pub use patience::Patience;
pub use slot::Slot;

named! {
    /// How a request that was admitted came to its end.
    Outcome {
        /// It was answered.
        Served = 0 "served",
        /// It timed out, met an error, or was given up before its answer.
        Failed = 1 "failed",
    }
}
