//! Works out, from the real fleet's readings, the demand that any fleet would have met.

use super::meanings::{Pace, Work};
use crate::model::Context;
use crate::number::finite;
use crate::signal::{Across, Signal};
use crate::sim::MOST_RATE;

/// Where a reading is missing, the figure from before stands.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    /// Arrivals a second.
    pub rate: f64,
    /// What one replica serves in a second.
    pub capacity: f64,
    /// How long serving a request takes, in seconds, if the pace is given in slots.
    pub duration_s: f64,
    /// The work waiting for the real fleet, if the latest step read it.
    pub real_backlog: Option<f64>,
}

impl Demand {
    pub fn read(&mut self, work: &Work, real: &Context) {
        let total = |signal: Option<Signal>| signal?.total(real).ok().map(|sample| sample.value.min(MOST_RATE));
        let (mut served, mut backlog) = (total(work.served), total(work.backlog));
        match work.pace {
            Pace::PerSecond(capacity) => self.capacity = capacity.min(MOST_RATE),
            Pace::Slots { count, latency, duration_s } => {
                let latency = latency.and_then(|latency| latency.per_replica(real, Across::Mean).ok());
                let measured_s = latency.map(|read| read.sample.value).filter(|&seconds| seconds > 0.0);
                self.duration_s = measured_s.or(duration_s).unwrap_or(self.duration_s).min(MOST_RATE);
                if self.duration_s <= 0.0 {
                    return;
                }
                self.capacity = (count / self.duration_s).min(MOST_RATE);
                if let Some(in_flight) = total(work.in_flight) {
                    // Requests beyond the ready replicas' slots are not running, however the host counts them.
                    let running = in_flight.min(f64::from(real.observation.ready) * count);
                    served = Some(finite(running / self.duration_s));
                    backlog = Some(backlog.unwrap_or(0.0) + (in_flight - running));
                }
            }
        }
        let before = core::mem::replace(&mut self.real_backlog, backlog);
        let elapsed_s = real.moment.elapsed_ms as f64 / 1000.0;
        let growth =
            before.zip(backlog).filter(|_| elapsed_s > 0.0).map_or(0.0, |(then, now)| (now - then) / elapsed_s);
        // A `rate` includes what was shed, and what the real fleet took in does not.
        let inferred = served.map(|served| real.unshed(served + growth, f64::INFINITY));
        self.rate = total(work.rate).or(inferred).unwrap_or(self.rate).clamp(0.0, MOST_RATE);
    }
}
