//! Turns the real fleet's readings into those of the modelled one.

use core::ops::Add;

use super::Shadow;
use super::evidence::Evidence;
use super::meanings::{Objective, Shared, indices};
use crate::model::{Context, Moment};
use crate::number::{finite, usable};
use crate::{Observation, Reading};

/// A saturated replica's utilization reads a little under full, since it has overheads. This share is a guess.
const NEARLY_FULL: f64 = 0.95;

impl Shadow {
    /// Replaces the readings that depend on the fleet. One that is missing or stale for the real fleet stays missing.
    ///
    /// Returns whether the real fleet is saturated.
    pub(super) fn translate(
        &self,
        real: &Observation,
        moment: Moment,
        readings: &mut [Reading],
        evidence: &mut Evidence,
    ) -> bool {
        let [real_counts, _] = &self.ready_counts;
        let context = Context::new(&self.plan, &self.clock, real, moment, real_counts);
        let mut replace = |index: usize, value: f64| {
            if let Some(reading) = readings.get_mut(index) {
                *reading = Reading { value, each: None, requests: &[], ..*reading };
            }
        };
        for index in indices(self.meanings.unmodelled_in_flight) {
            // The model sheds nothing, so what the real fleet shed would have been in flight.
            let Reading { value, each, .. } = real.reading(index);
            let total =
                each.map_or(Some(value), |each| each.iter().copied().filter(|&one| usable(one)).reduce(f64::add));
            replace(index, total.map_or(f64::NAN, |total| context.unshed(total, f64::INFINITY)));
        }
        // Where two rules read one metric, the first has its way.
        let mut saturated = false;
        let mut is_highest = false;
        for (shared, plateau) in self.meanings.shared.iter().zip(&mut evidence.plateaus).rev() {
            let (measured, modelled) = self.rescale(shared, &context).unwrap_or((f64::NAN, f64::NAN));
            saturated |= (NEARLY_FULL * shared.full..=shared.most).contains(&measured);
            // A fleet that is short by the policy's account may be full at any reading that stops rising.
            saturated |= plateau.watch(measured, moment.now) && modelled < NEARLY_FULL * measured;
            is_highest |= plateau.is_near(measured, NEARLY_FULL);
            replace(shared.signal.metric.into(), modelled);
        }
        if let Some(Objective { rate, slow, utilization, budget }) = &self.meanings.objective
            && let Some((measured, modelled)) = self.rescale(utilization, &context)
            && let (Ok(rate), Ok(real_slow)) = (rate.total(&context), slow.total(&context))
        {
            // A replica is taken to be full at 1, or at what the real ones show if that is more.
            let full = measured.max(1.0);
            let relieved = measured >= NEARLY_FULL && modelled < NEARLY_FULL;
            let otherwise = if relieved { 0.0 } else { real_slow.value };
            saturated |= is_highest && real_slow.value > rate.value / 2.0;
            evidence.note(measured, real_slow.value <= budget * rate.value, modelled.min(full));
            replace(slow.metric.into(), if modelled > full { rate.value } else { otherwise });
            replace(utilization.signal.metric.into(), modelled.min(full));
        }
        let Some(work) = &self.meanings.work else { return saturated };
        let (served, backlog) = (self.model.served_rate, self.model.queue.backlog);
        let in_flight = served * self.demand.duration_s + if work.backlog.is_some() { 0.0 } else { backlog };
        for (signal, value) in [(work.served, served), (work.backlog, backlog), (work.in_flight, in_flight)] {
            if let Some(signal) = signal {
                replace(signal.metric.into(), signal.total(&context).map_or(f64::NAN, |_| finite(value)));
            }
        }
        saturated
    }

    /// A per-replica reading as one number, and its load divided among the modelled replicas of when it was taken.
    fn rescale(&self, shared: &Shared, real: &Context) -> Option<(f64, f64)> {
        let [real_counts, modelled_counts] = &self.ready_counts;
        let reading = real.observation.reading(shared.signal.metric.into());
        let read = |reading: Reading, like: Observation, counts| {
            let readings = [reading];
            let mut alone = Observation::new(like.t_ms, like.replicas, &readings).ready(like.ready);
            alone.pods = like.pods;
            let context = Context::new(&self.plan, &self.clock, &alone, real.moment, counts);
            shared.signal.of(0).per_replica(&context, shared.across).ok()
        };
        let requests = if shared.of_request { reading.requests } else { &[] };
        let measured = read(reading.requests(requests), *real.observation, real_counts)?;
        let replicas = &self.model.replicas;
        let modelled = Observation::new(real.observation.t_ms, replicas.requested, &[]).ready(replicas.ready);
        let sharers = read(Reading { value: 0.0, each: None, ..reading }, modelled, modelled_counts)?.fleet;
        let load = real.unshed(measured.sample.value, f64::INFINITY) * measured.fleet;
        Some((measured.sample.value, if sharers > 0.0 { finite(load / sharers) } else { f64::NAN }))
    }
}
