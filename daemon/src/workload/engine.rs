//! A workload's controller, and the bytes that it leaves. `turn.rs` has the rules by which it is stepped.

use trimtab::log::{self, Event};
use trimtab::meter::Patience;
use trimtab::sim::Shadow;
use trimtab::{Alert, Controller, Decision, Error, Heap, Hold, Observation, Reading, Resume, Workload};
use trimtab_config::spec::{self, Mode, Target};

use super::uptake::Uptake;
use crate::account::{Account, Sieve};
use crate::fault::Fault;
use crate::fleet::Fleet;
use crate::io::clock::Now;
use crate::sources::gives_rate;
use crate::sources::{Answer, Readings, Value};
use crate::stores::{Record, Saved, State};

/// Who knows the fleet's count.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keeper {
    Target,
    /// Something that follows the published count, in its own time.
    Follower,
    /// The daemon alone, as it runs the workers.
    Daemon,
    /// Nobody, so the fleet is taken to have the published count.
    Nobody,
}

pub struct Engine {
    pub(super) controller: Controller<Heap>,
    pub(super) shadow: Option<Box<Shadow>>,
    pub(super) keeper: Keeper,
    /// The count that was last set or resumed, for a target that has no memory outside the daemon.
    pub commanded: u32,
    /// False while that is only the policy's minimum, for want of any other.
    pub(super) has_commanded: bool,
    pub(super) uptake: Uptake,
    /// The share and the concurrency that a front door or the proxies are to let in.
    pub admission: (f64, Option<u32>),
    /// There is none if nothing follows the admission.
    patience: Option<Patience>,
    /// Why the stored state has yet to be read.
    pub unread: Option<Fault>,
    /// The operator's hold at this turn.
    pub(super) hold: Option<Hold>,
    /// The most that a hold may pin. The daemon's own workers have ports for no more than the policy's maximum.
    pub(super) room: u32,
    sieve: Sieve,
    /// Log entries that wait for the next record.
    events: Vec<u8>,
    /// The latest count that was commanded, until it is ready.
    awaited: Option<u32>,
    begins_segment: bool,
    /// Whether the controller has been stepped on this fleet.
    knows_fleet: bool,
}

fn shadow_of(controller: &Controller<Heap>, spec: &spec::Workload) -> Box<Shadow> {
    let mut shadow = Box::new(Shadow::new(controller));
    for (index, metric) in controller.metrics().enumerate() {
        if spec.metrics.iter().any(|(name, source)| name == metric && gives_rate(source)) {
            shadow.note_rate(index);
        }
    }
    shadow
}

impl Engine {
    pub(super) fn new(now: Now, spec: &spec::Workload, saved: Option<&Saved>) -> Result<Self, Error> {
        let mut controller = Controller::on_heap(&spec.policy.policy.as_policy())?;
        let mut shadow = (spec.mode == Mode::Shadow).then(|| shadow_of(&controller, spec));
        let (mut commanded, mut knows_fleet) = (None, false);
        if let Some(Saved { state, is_latest }) = saved {
            let resume = match is_latest {
                true => Resume::SameClock,
                false => Resume::Calendar { now_ms: now.steady_ms, unix_ms: now.unix_ms },
            };
            controller.restore(&state.controller, resume)?;
            // A snapshot from a simulation has a zero in place of a count.
            commanded = controller.last_desired().filter(|&count| count > 0 || *is_latest);
            let is_same_fleet = match (&mut shadow, &state.shadow) {
                (Some(shadow), Some(stored)) => shadow.restore(stored, resume).is_ok(),
                (shadow, stored) => shadow.is_none() && stored.is_none(),
            };
            knows_fleet = is_same_fleet && controller.last_desired().is_some();
            if !is_same_fleet {
                controller.forget_fleet();
            }
        }
        let keeper = match &spec.target {
            Target::Processes(_) => Keeper::Daemon,
            Target::Publish(counts) if counts[0].is_none() => Keeper::Nobody,
            Target::Publish(_) => Keeper::Follower,
            _ => Keeper::Target,
        };
        let (settings, (uptake, unread, events, awaited)) = (controller.settings(), Default::default());
        let (has_commanded, commanded) = (commanded.is_some(), commanded.unwrap_or(settings.min).min(settings.max));
        let room = if keeper == Keeper::Daemon { settings.max } else { u32::MAX };
        Ok(Self {
            controller,
            shadow,
            keeper,
            commanded,
            has_commanded,
            uptake,
            admission: (1.0, None),
            patience: spec.sheds().then(Patience::default),
            unread,
            hold: None,
            room,
            sieve: Sieve::default(),
            events,
            awaited,
            begins_segment: true,
            knows_fleet,
        })
    }

    /// The engine for an edited spec, with all of this one's history that still applies.
    pub(super) fn edited(&self, now: Now, spec: &spec::Workload) -> Result<Self, Error> {
        let mut engine = Self::new(now, spec, Some(&Saved { state: self.state(), is_latest: true }))?;
        engine.follow(self);
        engine.knows_fleet &= self.knows_fleet;
        Ok(engine)
    }

    /// Takes over what `earlier` knew of the fleet, beside its controller.
    pub(super) fn follow(&mut self, earlier: &Self) {
        (self.events, self.awaited, self.unread) = (earlier.events.clone(), earlier.awaited, earlier.unread.clone());
        self.sieve = earlier.sieve;
        if (self.keeper, self.shadow.is_some()) == (earlier.keeper, earlier.shadow.is_some()) {
            (self.commanded, self.has_commanded) = (earlier.commanded, earlier.has_commanded);
            self.uptake = earlier.uptake.clone();
        } else if !earlier.has_commanded {
            (self.commanded, self.has_commanded) = (self.controller.settings().min, false);
        }
    }

    /// Takes what a log says of the fleet, beside a state that was lost, or may be older.
    pub fn recall(&mut self, logged: &Decision) {
        if logged.desired == 0 && logged.state != Workload::Paused && self.knows_fleet && self.shadow.is_none() {
            self.forget_fleet();
        }
        self.commanded = self.commanded.max(logged.desired).min(self.controller.settings().max);
        self.has_commanded = true;
    }

    /// After this, no zero that the controller finds is a pause.
    pub(super) fn forget_fleet(&mut self) {
        self.controller.forget_fleet();
        self.begins_segment = true;
    }

    /// What the rules ask of a fleet whose count nobody knows, if they have every reading. It changes nothing.
    pub(super) fn first_count(&self, now: Now, answers: &Readings, fleet: &Fleet) -> Option<u32> {
        if let Some(Hold { replicas: Some(pinned), .. }) = self.hold {
            return Some(pinned);
        }
        let listed = self.controller.metrics().filter_map(|metric| match &answers.get(metric)?.value {
            Value::Each(values) => Some(values.len() as u32),
            _ => None,
        });
        let (seen, readings) = (listed.fold(fleet.ready, u32::max), self.readings(answers));
        let mut observation = Observation::new(now.steady_ms, seen.max(1), &readings);
        observation.unix_ms = Some(now.unix_ms);
        let trial = self.controller.clone().step(&observation).ok()?;
        let is_blind = trial.alerts.contains(Alert::SignalMissing) || trial.alerts.contains(Alert::SignalStale);
        (!is_blind).then(|| trial.proposed.unwrap_or(0).max(seen).min(self.controller.settings().max))
    }

    fn readings<'a>(&self, answers: &'a Readings) -> Vec<Reading<'a>> {
        self.controller.metrics().map(|metric| answers.get(metric).map_or(Reading::MISSING, Answer::reading)).collect()
    }

    pub(super) fn decide(&mut self, now: Now, answers: &Readings, fleet: &Fleet) -> Result<(Decision, Record), Error> {
        let readings = self.readings(answers);
        let mut observation = Observation::new(now.steady_ms, fleet.requested, &readings).ready(fleet.ready);
        (observation.pods, observation.admitted) = (fleet.pods.as_deref(), self.admission.0);
        observation.unix_ms = Some(now.unix_ms);
        if let Some(count) = self.awaited.take_if(|&mut count| count == fleet.ready) {
            self.log_event(now, Event::Activated, count);
        }

        let mut modelled = readings.clone();
        if let Some(shadow) = &mut self.shadow {
            observation = shadow.observe(&observation, &mut modelled)?;
        }

        let hold = self.hold;
        observation.hold = hold.as_ref();

        if !std::mem::replace(&mut self.knows_fleet, true) && fleet.requested == 0 && fleet.zero_is_deliberate {
            self.controller.found_at_zero();
        }
        if self.begins_segment {
            self.controller.found_with(observation.replicas);
        }
        let before = self.controller.clone();
        let decision = self.controller.step(&observation)?;
        if let Some(shadow) = &mut self.shadow {
            shadow.apply(&decision);
        }
        if let Some(patience) = &mut self.patience {
            self.admission = patience.follow(&decision, fleet.ready);
        }
        self.events
            .extend(stored(log::step_len(&observation, &decision), |room| log::step(&observation, &decision, room)));
        if !std::mem::replace(&mut self.has_commanded, true) {
            self.commanded = fleet.requested;
        }
        let shrinks = self.shadow.is_none() && decision.desired < decision.replicas;
        let account =
            self.sieve.passes(&decision).then(|| Account::new(&self.controller, &observation, &decision).into());
        Ok((decision, Record { shrinks, idles: shrinks && decision.desired == 0, account, ..self.record(before) }))
    }

    pub(super) fn command(&mut self, now: Now, count: u32) {
        (self.commanded, self.awaited) = (count, Some(count));
        self.log_event(now, Event::Commanded, count);
    }

    /// What is left to keep when the workload stops.
    pub fn last_record(&mut self) -> Record {
        self.record(self.controller.clone())
    }

    fn record(&mut self, before: Controller<Heap>) -> Record {
        let segment = Box::new(move || stored(log::segment_len(&before), |room| log::segment(&before, room)));
        let (begins_segment, entries) = (std::mem::take(&mut self.begins_segment), std::mem::take(&mut self.events));
        Record {
            segment,
            begins_segment,
            entries,
            state: self.state(),
            shrinks: false,
            idles: false,
            account: None,
            history: None,
        }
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
