//! A fluid model of a fleet, closed around the real controller.
//!
//! Work is a continuous quantity: in each tick, `backlog = max(0, backlog + dt * (arrivals - capacity * ready))`.
//! That explains backlog, lost work and cost. [`Queueing`] adds slow requests and requests in flight.

mod cohorts;
mod fleet;
mod handover;
mod queue;
mod queueing;
mod recorded;
mod replicas;
mod sensors;
#[cfg(feature = "shadow")]
mod shadow;
mod summary;

pub use fleet::Fleet;
pub use queueing::{Queueing, Routing};
pub use sensors::{Feed, Signal};
#[cfg(feature = "shadow")]
pub use shadow::Shadow;
pub use summary::{Summary, Tick};

use queue::Queue;
use queueing::Latency;
use replicas::Replicas;
use sensors::Sensors;

use crate::error::{Error, ErrorKind};
use crate::model::Plan;
use crate::number::{MAX_COUNT, ceil_count};
use crate::{Controller, Decision, Memory, Observation};

/// More work a second than this is refused, so that no sum overflows.
const MOST_RATE: f64 = 1e100;

/// A fleet and its controller, advanced one tick at a time. `S` is scratch memory, such as `[f64; 64]`.
///
/// ```
/// use trimtab::sim::{Feed, Fleet, Signal, Simulation};
/// use trimtab::{Controller, Policy, set};
///
/// let settings = [set::max(50), set::total(), set::metric("requests"), set::per_replica(10.0)];
/// let controller = Controller::new(&Policy::new(&settings)?)?;
/// let mut fleet = Fleet::new(10.0, 5_000);
/// (fleet.initial, fleet.startup_ms) = (Some(4), 5_000);
///
/// let mut simulation = Simulation::new(controller, fleet, &[Feed::total(Signal::Rate)], [0.0; 64])?;
/// simulation.run([70.0; 12], |_tick, _decision| ())?;
/// // It takes 15 s to decide and 5 s to start. Seven replicas then keep up, but never catch up.
/// assert_eq!((simulation.summary().peak_replicas, simulation.summary().final_backlog), (7, 600.0));
/// # Ok::<(), trimtab::Error>(())
/// ```
pub struct Simulation<M, S> {
    controller: Controller<M>,
    fleet: Fleet,
    scratch: S,
    replicas: Replicas<256>,
    queue: Queue,
    latency: Option<Latency>,
    sensors: Sensors,
    summary: Summary,
    /// Since the summary began: the work that kept replicas busy, and what would have kept them all busy.
    usage: (f64, f64),
    elapsed_ms: i64,
    decides_at_ms: i64,
    admit: f64,
}

impl<M, S> core::fmt::Debug for Simulation<M, S> {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let mut fields = formatter.debug_struct("Simulation");
        fields.field("fleet", &self.fleet).field("summary", &self.summary).finish_non_exhaustive()
    }
}

impl Fleet {
    /// How many numbers of scratch memory a simulation of this fleet needs.
    pub fn scratch_len<M: Memory>(&self, controller: &Controller<M>, feeds: &[Feed]) -> usize {
        Queue::scratch_len(self).saturating_add(Sensors::scratch_len(self, controller.interval_ms(), feeds))
    }
}

impl<M: Memory, S: AsMut<[f64]>> Simulation<M, S> {
    /// `feeds` has one entry for each of the policy's metrics, in their order.
    pub fn new(controller: Controller<M>, fleet: Fleet, feeds: &[Feed], mut scratch: S) -> Result<Self, Error> {
        let interval_ms = controller.interval_ms();
        fleet.check(interval_ms)?;
        let sensors = Sensors::new(&fleet, interval_ms, feeds, controller.metrics().count())?;
        let needed = fleet.scratch_len(&controller, feeds);
        let too_small = Error::new(ErrorKind::TooSmall, "scratch: the length must be at least");
        scratch.as_mut().get_mut(..needed).ok_or_else(|| too_small.with(needed))?.fill(0.0);
        Ok(Self {
            replicas: Replicas::default(),
            queue: Queue::new(&fleet),
            latency: fleet.queueing.map(|settings| Latency::new(&fleet, settings)),
            summary: Summary::default(),
            usage: (0.0, 0.0),
            elapsed_ms: 0,
            decides_at_ms: interval_ms.into(),
            admit: 1.0,
            controller,
            fleet,
            scratch,
            sensors,
        })
    }

    /// Advances one tick for each of `rates`, in work a second. The controller steps at the end of each of its
    /// intervals, and `watch` sees every tick with the decision that ended it, if there was one.
    ///
    /// Any amount of work wakes a fleet. To see what a cold start costs, give the first request whole, in one tick.
    pub fn run(
        &mut self,
        rates: impl IntoIterator<Item = f64>,
        mut watch: impl FnMut(&Tick, Option<&Decision>),
    ) -> Result<(), Error> {
        let (arrived, sensed) = self.scratch.as_mut().split_at_mut_checked(self.queue.len).unwrap_or_default();
        let &Plan { min, max, interval_ms, .. } = self.controller.settings();
        let (fleet, interval_ms) = (&self.fleet, i64::from(interval_ms));
        let (tick_ms, tick_s) = (i64::from(fleet.tick_ms), fleet.tick_s());
        for rate in rates {
            if !(0.0..=MOST_RATE).contains(&rate) {
                return Err(Error::new(ErrorKind::Observation, "rate: must be from 0 to 1e100"));
            }
            if self.elapsed_ms == 0 {
                let needed = ceil_count(rate / fleet.capacity).max(min).min(max);
                self.replicas.begin(fleet, fleet.initial.unwrap_or(needed).min(MAX_COUNT));
            }
            self.replicas.advance(fleet, self.elapsed_ms);
            let mut tick = self.queue.serve(fleet, &self.replicas, rate * tick_s, self.admit, arrived);
            if let Some(latency) = &mut self.latency {
                tick = latency.follow(tick);
                self.sensors.record_latency(&tick);
                self.summary.slow += tick.slow;
            }
            self.usage = (self.usage.0 + tick.busy, self.usage.1 + tick.full);
            self.sensors.record(&tick);
            self.summary.add(&tick, tick_s, max);
            self.elapsed_ms = self.elapsed_ms.saturating_add(tick_ms);
            if self.elapsed_ms < self.decides_at_ms {
                watch(&tick, None);
                continue;
            }

            self.decides_at_ms = self.elapsed_ms.saturating_add(interval_ms);
            let mut observation = Observation::new(self.elapsed_ms, tick.requested, &[]).ready(tick.ready);
            observation.unix_ms = fleet.start_unix_ms.map(|start| start.saturating_add(self.elapsed_ms));
            let readings = self.sensors.read(fleet, &tick, self.elapsed_ms, sensed);
            observation.admitted = readings.admitted;
            let decision = self.controller.step(&observation.with_foreign(&readings))?;
            self.summary.add_decision(tick.requested, decision.desired);
            self.replicas.request(fleet, &decision, self.elapsed_ms);
            if fleet.shed {
                self.admit = decision.admit;
            }
            watch(&tick, Some(&decision));
        }
        Ok(())
    }

    /// Begins or ends a time in which no metric can be read.
    pub fn set_outage(&mut self, outage: bool) {
        self.sensors.outage = outage;
    }

    /// Loses `count` ready replicas in the next tick. Their replacements start at once.
    pub fn fail(&mut self, count: u32) {
        self.replicas.failing = self.replicas.failing.saturating_add(count);
    }

    /// The totals so far.
    pub const fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Starts the totals again, to leave a time of learning out of them.
    pub fn reset_summary(&mut self) {
        (self.summary, self.usage) = (Summary::default(), (0.0, 0.0));
    }

    /// The mean utilization of a ready replica, over the time that the totals cover.
    pub fn utilization(&self) -> Option<f64> {
        let (busy, full) = self.usage;
        (full > 0.0).then(|| self.fleet.utilization((busy / full).min(1.0)))
    }

    /// The controller, to explain its latest decision.
    pub const fn controller(&self) -> &Controller<M> {
        &self.controller
    }
}
