//! Closes a controller's loop around a modelled fleet, while a real one serves the load.

mod demand;
mod evidence;
mod meanings;
mod model;
mod snapshot;
mod translate;

use core::fmt;

use heapless::Deque;

use demand::Demand;
use evidence::Evidence;
use meanings::{Meanings, bit, indices};
use model::Model;

use super::Summary;
use crate::error::{Error, ErrorKind};
use crate::history::Entry;
use crate::model::{Ballot, Context, Moment, Plan, State};
use crate::number::MAX_COUNT;
use crate::settings::Source;
use crate::signal::fleet;
use crate::stages::clock;
use crate::{Controller, Decision, Memory, Observation, Reading, Workload};

/// As many changes of the ready count as a controller in the default memory pairs late readings with.
const READY_COUNTS: usize = 48;
/// The longest time between two steps that is modelled, even for a host that always calls seldom. It bounds a step's work.
const MOST_INTERVALS: i64 = 100;

/// Shows a controller what it would have seen had its decisions been carried out, and totals what they would have cost.
///
/// A controller that is given the real fleet's counts, with no say in them, learns the wrong things: beside a large
/// fleet, that it needs no headroom. `docs/guide/shadow.md` describes the model and its limits.
///
/// ```
/// use trimtab::sim::Shadow;
/// use trimtab::{Controller, Observation, Policy, Reading, set};
///
/// let settings = [set::max(50), set::target(), set::metric("cpu"), set::value(0.6)];
/// let mut controller = Controller::new(&Policy::new(&settings)?)?;
/// let mut shadow = Shadow::new(&controller);
///
/// // For a day, 20 real replicas are 15% busy.
/// for t_ms in (0..=86_400_000).step_by(15_000) {
///     let (measured, mut modelled) = ([Reading::value(0.15)], [Reading::MISSING]);
///     let seen = shadow.observe(&Observation::new(t_ms, 20, &measured), &mut modelled)?;
///     shadow.apply(&controller.step(&seen)?); // a log takes `seen`, so that it replays
/// }
/// let share = shadow.summary().replica_seconds / shadow.real_replica_seconds();
/// assert_eq!(format!("{share:.2}"), "0.25");
/// # Ok::<(), trimtab::Error>(())
/// ```
pub struct Shadow {
    plan: Plan,
    meanings: Meanings,
    /// Only its clock is used, so that time passes as it does for a controller.
    clock: State,
    /// Until then, the next observation gives the model its counts.
    begun: bool,
    model: Model,
    demand: Demand,
    /// The real fleet's and the model's.
    ready_counts: [Deque<Entry, READY_COUNTS>; 2],
    real_replicas: u32,
    real_replica_seconds: f64,
    seconds: f64,
    saturated_seconds: f64,
    evidence: Evidence,
    /// What more it would have cost to stay within the evidence.
    doubtful_replica_seconds: f64,
}

impl fmt::Debug for Shadow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Shadow").field("summary", self.summary()).finish_non_exhaustive()
    }
}

impl Shadow {
    /// A model for `controller`'s policy. It starts as the real fleet is at the first observation.
    pub fn new<M: Memory>(controller: &Controller<M>) -> Self {
        let parts = controller.memory.parts();
        let plan = parts.core.policy.plan;
        let meanings = Meanings::of(Source::Records(parts.source()), &plan);
        Self {
            model: Model::new(&plan, meanings.work.and_then(|work| work.max_wait_ms)),
            clock: State::default(),
            begun: false,
            demand: Demand::default(),
            ready_counts: [Deque::new(), Deque::new()],
            real_replicas: 0,
            real_replica_seconds: 0.0,
            seconds: 0.0,
            saturated_seconds: 0.0,
            evidence: Evidence::default(),
            doubtful_replica_seconds: 0.0,
            plan,
            meanings,
        }
    }

    /// Brings the model to the time of `real`, and gives the observation to step the controller on.
    ///
    /// `readings` is room for one reading for each metric. An observation that is refused changes nothing.
    pub fn observe<'a>(
        &mut self,
        real: &Observation<'a>,
        readings: &'a mut [Reading<'a>],
    ) -> Result<Observation<'a>, Error> {
        let metrics = usize::from(self.plan.metrics);
        real.check(metrics)?;
        let too_few = Error::new(ErrorKind::TooSmall, "readings: the length must be at least").with(metrics);
        let readings = readings.get_mut(..metrics).ok_or(too_few)?;

        let moment = clock::advance(&self.plan, &mut self.clock, real);
        let before_s = self.seconds;
        self.advance(real, moment);
        for (index, reading) in readings.iter_mut().enumerate() {
            *reading = real.reading(index);
        }
        let (elapsed_s, mut evidence, replicas) = (self.seconds - before_s, self.evidence, &self.model.replicas);
        if self.translate(real, moment, readings, &mut evidence) {
            self.saturated_seconds += elapsed_s;
        }
        let modelled = f64::from(replicas.requested);
        let enough = evidence.enough(modelled).min(self.plan.max.into());
        self.doubtful_replica_seconds += (enough - modelled).max(0.0) * elapsed_s;
        self.evidence = evidence;
        let mut seen = Observation::new(real.t_ms, replicas.requested, readings).ready(replicas.ready);
        seen.unix_ms = real.unix_ms;
        Ok(seen)
    }

    /// Has the modelled fleet follow the decision on the latest observation.
    pub fn apply(&mut self, decision: &Decision) {
        let (model, desired) = (&mut self.model, decision.desired.min(MAX_COUNT));
        model.summary.add_decision(model.replicas.requested, desired);
        if desired != model.replicas.requested {
            model.replicas.resize(&model.fleet, desired, self.clock.at.now);
        }
        // Only a person ends a pause, and does so on the real fleet.
        self.begun &= decision.state != Workload::Paused;
    }

    /// The modelled fleet's totals. Amounts of work stay 0 unless the policy describes a queue.
    pub const fn summary(&self) -> &Summary {
        &self.model.summary
    }

    /// What the real fleet cost over the same time as the summary's `replica_seconds`.
    pub const fn real_replica_seconds(&self) -> f64 {
        self.real_replica_seconds
    }

    /// The time that the totals cover. An outage between two steps is left out of them all.
    pub const fn seconds(&self) -> f64 {
        self.seconds
    }

    /// The part of [`seconds`](Self::seconds) in which a per-replica reading showed the real fleet to be full. It may
    /// have hidden demand then, so unless this is 0, show the model's cost only as a lower bound.
    pub const fn saturated_seconds(&self) -> f64 {
        self.saturated_seconds
    }

    /// The cost if `slo`'s replicas bear no more than real ones have been seen to. Show it beside the summary's, which
    /// takes them to be full at a utilization of 1.
    pub const fn most_replica_seconds(&self) -> f64 {
        self.model.summary.replica_seconds + self.doubtful_replica_seconds
    }

    /// The indices of the metrics that depend on the fleet in a way that the policy does not give, such as a backlog
    /// without its arrivals. The controller sees the real fleet's readings of those, so its answers may mislead.
    ///
    /// A fleet-wide metric that may be a queue's length is one of them, unless it is [a rate](Self::note_rate).
    pub fn unmodelled(&self) -> impl Iterator<Item = usize> + use<> {
        indices(self.meanings.unmodelled | (self.meanings.totals & !self.meanings.rates))
    }

    /// Says that the metric at `index` counts events a second, so that it is no queue's length.
    pub fn note_rate(&mut self, index: usize) {
        self.meanings.rates |= bit(index);
    }

    fn advance(&mut self, real: &Observation, moment: Moment) {
        let [real_counts, modelled_counts] = &mut self.ready_counts;
        let (plan, model, ballot) = (&self.plan, &mut self.model, &mut Ballot::new(&self.plan));
        fleet::record(plan, real_counts, &moment, real.ready, ballot);
        if let Some(work) = &self.meanings.work {
            self.demand.read(work, &Context::new(plan, &self.clock, real, moment, real_counts));
        }
        if !core::mem::replace(&mut self.begun, true) {
            model.begin(real.ready.min(real.replicas), self.demand.real_backlog.unwrap_or(0.0));
            model.replicas.resize(&model.fleet, real.replicas, moment.now);
            model.served_rate = self.demand.rate.min(self.demand.capacity * f64::from(model.replicas.ready));
        } else if moment.elapsed_ms > moment.gap_ms.min(MOST_INTERVALS * i64::from(plan.interval_ms)) {
            model.replicas.advance(&model.fleet, moment.now);
        } else if moment.elapsed_ms > 0 {
            model.advance(&moment, &self.demand, plan.max);
            let elapsed_s = moment.elapsed_ms as f64 / 1000.0;
            self.seconds += elapsed_s;
            // The count changed at some time between the two steps.
            self.real_replica_seconds += f64::from(self.real_replicas).midpoint(real.replicas.into()) * elapsed_s;
        }
        self.real_replicas = real.replicas;
        fleet::record(plan, modelled_counts, &moment, model.replicas.ready, ballot);
    }
}
