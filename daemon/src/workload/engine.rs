//! A workload's controller, and the bytes that it leaves. `turn.rs` has the rules by which it is stepped.

use trimtab::log::{self, Event};
use trimtab::sim::Shadow;
use trimtab::{Controller, Decision, Error, Heap, Observation, Reading, Resume};
use trimtab_config::spec::{self, Mode};

use crate::fleet::Fleet;
use crate::io::clock::Now;
use crate::sources::{Answer, Readings};
use crate::stores::{Record, Saved, State};

pub struct Engine {
    pub(super) controller: Controller<Heap>,
    pub(super) shadow: Option<Box<Shadow>>,
    /// The count that was last set or resumed, for a target that has no memory outside the daemon.
    pub commanded: u32,
    /// Log entries that wait for the next record.
    events: Vec<u8>,
    /// The latest count that was commanded, until it is ready.
    awaited: Option<u32>,
    begins_segment: bool,
    /// Whether the controller has been stepped on this fleet.
    knows_fleet: bool,
}

impl Engine {
    pub(super) fn new(now: Now, spec: &spec::Workload, saved: Option<&Saved>) -> Result<Self, Error> {
        let mut controller = Controller::on_heap(&spec.policy.policy.as_policy())?;
        let mut shadow = (spec.mode == Mode::Shadow).then(|| Box::new(Shadow::new(&controller)));
        let (mut commanded, mut knows_fleet) = (controller.settings().min, false);
        if let Some(Saved { state, is_latest }) = saved {
            let resume = match is_latest {
                true => Resume::SameClock,
                false => Resume::Calendar { now_ms: now.steady_ms, unix_ms: now.unix_ms },
            };
            controller.restore(&state.controller, resume)?;
            commanded = controller.last_desired().unwrap_or(commanded);
            let is_same_fleet = match (&mut shadow, &state.shadow) {
                (Some(shadow), Some(stored)) => shadow.restore(stored, resume).is_ok(),
                (shadow, stored) => shadow.is_none() && stored.is_none(),
            };
            knows_fleet = is_same_fleet && controller.last_desired().is_some();
            if !is_same_fleet {
                controller.forget_fleet();
            }
        }
        let (events, awaited) = (Vec::new(), None);
        Ok(Self { controller, shadow, commanded, events, awaited, begins_segment: true, knows_fleet })
    }

    /// The engine for an edited spec, with all of this one's history that still applies.
    pub(super) fn edited(&self, now: Now, spec: &spec::Workload) -> Result<Self, Error> {
        let engine = Self::new(now, spec, Some(&Saved { state: self.state(), is_latest: true }))?;
        let (knows_fleet, events) = (self.knows_fleet && engine.knows_fleet, self.events.clone());
        let commanded = self.controller.last_desired().unwrap_or(self.commanded);
        Ok(Self { events, awaited: self.awaited, knows_fleet, commanded, ..engine })
    }

    pub(super) fn decide(&mut self, now: Now, answers: &Readings, fleet: &Fleet) -> Result<(Decision, Record), Error> {
        let reading = |metric| answers.get(metric).map_or(Reading::MISSING, Answer::reading);
        let readings: Vec<_> = self.controller.metrics().map(reading).collect();
        let mut observation = Observation::new(now.steady_ms, fleet.requested, &readings).ready(fleet.ready);
        observation.pods = fleet.pods.as_deref();
        observation.unix_ms = Some(now.unix_ms);
        if let Some(count) = self.awaited.take_if(|&mut count| count == fleet.ready) {
            self.log_event(now, Event::Activated, count);
        }

        let mut modelled = readings.clone();
        if let Some(shadow) = &mut self.shadow {
            observation = shadow.observe(&observation, &mut modelled)?;
        }

        if !std::mem::replace(&mut self.knows_fleet, true) && fleet.requested == 0 && fleet.zero_is_deliberate {
            self.controller.found_at_zero();
        }
        let before = self.controller.clone();
        let decision = self.controller.step(&observation)?;
        if let Some(shadow) = &mut self.shadow {
            shadow.apply(&decision);
        }
        self.events
            .extend(stored(log::step_len(&observation, &decision), |room| log::step(&observation, &decision, room)));
        Ok((decision, self.record(before, self.shadow.is_none() && decision.desired < decision.replicas)))
    }

    pub(super) fn command(&mut self, now: Now, count: u32) {
        (self.commanded, self.awaited) = (count, Some(count));
        self.log_event(now, Event::Commanded, count);
    }

    /// What is left to keep when the workload stops.
    pub fn last_record(&mut self) -> Record {
        self.record(self.controller.clone(), false)
    }

    fn record(&mut self, before: Controller<Heap>, shrinks: bool) -> Record {
        let segment = Box::new(move || stored(log::segment_len(&before), |room| log::segment(&before, room)));
        let (begins_segment, entries) = (std::mem::take(&mut self.begins_segment), std::mem::take(&mut self.events));
        Record { segment, begins_segment, entries, state: self.state(), shrinks }
    }

    fn log_event(&mut self, now: Now, event: Event, count: u32) {
        self.events.extend(stored(log::event_len(), |room| log::event(event, now.steady_ms, count, room)));
    }

    fn state(&self) -> State {
        let controller = stored(self.controller.snapshot_len(), |room| self.controller.snapshot(room));
        let shadow = self.shadow.as_ref().map(|shadow| stored(shadow.snapshot_len(), |room| shadow.snapshot(room)));
        State { controller, shadow }
    }
}

fn stored(length: usize, write: impl FnOnce(&mut [u8]) -> Result<usize, Error>) -> Vec<u8> {
    let mut bytes = vec![0; length];
    write(&mut bytes).expect("the core refuses only less room than it asked for");
    bytes
}
