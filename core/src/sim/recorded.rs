//! The fleet model without a controller, to fit it to a recorded history.

use super::queue::Queue;
use super::queueing::Latency;
use super::replicas::Replicas;
use super::{Fleet, MOST_RATE, Tick};
use crate::error::{Error, ErrorKind};

impl Fleet {
    /// Serves each tick's work a second with that tick's ready replicas. `scratch` is as long as a simulation's.
    #[doc(hidden)]
    pub fn serve_recorded(
        &self,
        ticks: impl IntoIterator<Item = (f64, u32)>,
        scratch: &mut [f64],
        mut watch: impl FnMut(&Tick),
    ) -> Result<(), Error> {
        self.check(self.tick_ms)?;
        let (mut queue, mut replicas) = (Queue::new(self), Replicas::<1>::default());
        let mut latency = self.queueing.map(|settings| Latency::new(self, settings));
        let too_small = Error::new(ErrorKind::TooSmall, "scratch: the length must be at least");
        let ring = scratch.get_mut(..queue.len).ok_or_else(|| too_small.with(queue.len))?;
        for (rate, ready) in ticks {
            if !(0.0..=MOST_RATE).contains(&rate) {
                return Err(Error::new(ErrorKind::Observation, "rate: must be from 0 to 1e100"));
            }
            (replicas.ready, replicas.strength, replicas.balanced) = (ready, ready.into(), 1.0);
            let mut tick = queue.serve(self, &replicas, rate * self.tick_s(), 1.0, ring);
            if let Some(latency) = &mut latency {
                tick = latency.follow(tick);
            }
            watch(&tick);
        }
        Ok(())
    }
}
