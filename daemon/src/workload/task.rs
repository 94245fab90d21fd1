//! The loop itself. Each workload has a task of its own, so none waits for another.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, sleep_until};
use trimtab::Error;

use super::engine::Engine;
use super::status::{Decided, Part, Shadowed, Status};
use super::{Definition, Mode};
use crate::fault::Fault;
use crate::io::blocking::lock;
use crate::io::journal;
use crate::source::Answer;
use crate::store::Store;
use crate::target::Fleet;

/// For how long an action that is under way may go on once the workload is told to stop.
const ACTION_GRACE: Duration = Duration::from_secs(5);

/// The end of the channel is the order to stop.
pub type Edits = UnboundedReceiver<Definition>;

pub struct Task {
    definition: Definition,
    engine: Engine,
    store: Box<dyn Store>,
    status: Arc<Mutex<Status>>,
    edits: Edits,
    /// An edit that came during an action.
    postponed: Option<Definition>,
    verbose: bool,
}

impl Task {
    pub async fn start(
        mut definition: Definition,
        mut store: Box<dyn Store>,
        status: Arc<Mutex<Status>>,
        edits: Edits,
        verbose: bool,
    ) -> Result<Self, Error> {
        let engine = match restored(&definition, &mut *store).await {
            Ok(engine) => engine,
            Err(fault) => {
                store.set_aside().await;
                lock(&status).report(Part::State, Some(&fault.at("starting afresh, with the snapshot set aside")));
                Engine::new(&definition, None)?
            }
        };
        lock(&status).define(&definition, &engine);
        definition.target.resume(engine.resumed_count);
        definition.target.start();
        Ok(Self { definition, engine, store, status, edits, postponed: None, verbose })
    }

    pub fn interval(&self) -> Duration {
        Duration::from_millis(self.engine.controller.interval_ms().into())
    }

    pub async fn run(mut self, mut due: Instant) {
        loop {
            if let Some(definition) = self.postponed.take() {
                self.edit(definition).await;
                due = due.min(Instant::now() + self.interval());
            }
            // Reading changes nothing, so an edit or a stop need not wait for a source that hangs.
            let (answers, fleet) = tokio::select! {
                biased;
                edit = self.edits.recv() => match edit {
                    Some(definition) => { self.postponed = Some(definition); continue }
                    None => break,
                },
                read = async { sleep_until(due).await; self.definition.read().await } => read,
            };
            self.turn(&answers, fleet).await;
            self.store.turn_ended();
            due = self.next_due(due);
        }
        let closed = self.store.close(self.engine.last_record()).await;
        lock(&self.status).report(Part::State, closed.err().as_ref());
        self.definition.target.stop().await;
    }

    async fn turn(&mut self, answers: &[Answer], fleet: Result<Fleet, Fault>) {
        // Without the fleet's count there is nothing to decide on, so the workload holds.
        let mut decided = None;
        let fleet = fleet.and_then(|fleet| {
            decided = Some(self.engine.decide(answers, &fleet).map_err(|error| Fault::new(error.to_string()))?);
            Ok(fleet)
        });
        lock(&self.status).observed(&self.definition, answers, &fleet);
        lock(&self.status).add_to_history(decided.as_ref().map(|(decision, _)| decision.desired));
        let Some((decision, record)) = decided else { return };

        // The record comes before anyone can act on the decision, so that a restart knows of whatever was done.
        let recorded = self.store.record(record).await;
        lock(&self.status).report(Part::State, recorded.err().as_ref());
        lock(&self.status).decided(&self.engine, &decision, self.verbose);
        let acts = self.definition.mode == Mode::Act && decision.desired != decision.replicas;
        // A decision is an absolute count, so the next one retries an action that has failed.
        let outcome = if acts { self.act(decision.desired).await } else { Ok(()) };
        lock(&self.status).report(Part::Action, outcome.err().as_ref());
    }

    async fn act(&mut self, count: u32) -> Result<(), Fault> {
        let stopped = async {
            while let Some(definition) = self.edits.recv().await {
                self.postponed = Some(definition);
            }
            sleep(ACTION_GRACE).await;
        };
        tokio::select! {
            outcome = self.definition.target.scale(count) => outcome?,
            () = stopped => return Err(Fault::new("it was cut short, as the workload is stopping")),
        }
        self.engine.commanded(count);
        lock(&self.status).counters.actions += 1;
        Ok(())
    }

    /// Turns keep their phase, and any whose time has passed is left out.
    fn next_due(&self, due: Instant) -> Instant {
        let (taken, interval) = (due.elapsed(), self.interval());
        let passed = (taken.as_millis() / interval.as_millis()) as u32;
        let counters = &mut lock(&self.status).counters;
        (counters.turns, counters.late, counters.turn_time) =
            (counters.turns + 1, counters.late + u64::from(passed > 0), taken);
        due + interval * (passed + 1)
    }

    async fn edit(&mut self, mut definition: Definition) {
        match self.engine.edited(&definition) {
            Ok(engine) => self.engine = engine,
            Err(error) => {
                return journal::note(format_args!("{}: error: the edit is refused: {error}", definition.name));
            }
        }
        for (name, source) in &mut definition.metrics {
            if let Some((_, earlier)) = self.definition.metrics.iter_mut().find(|(earlier, _)| earlier == name) {
                source.succeed(&mut **earlier);
            }
        }
        definition.target.resume(self.engine.resumed_count);
        definition.target.succeed(&mut *self.definition.target);
        self.definition.target.stop().await;
        definition.target.start();
        lock(&self.status).define(&definition, &self.engine);
        self.definition = definition;
    }
}

async fn restored(definition: &Definition, store: &mut dyn Store) -> Result<Engine, Fault> {
    Engine::new(definition, store.load().await?.as_ref()).map_err(|error| Fault::new(error.to_string()))
}

/// What one turn would see and decide.
pub struct Rehearsal {
    pub state: Result<(), Fault>,
    pub answers: Vec<Answer>,
    pub fleet: Result<Fleet, Fault>,
    pub decided: Option<Decided>,
    pub shadow: Option<Shadowed>,
}

/// Takes one turn that records nothing and changes nothing.
pub async fn rehearse(definition: &mut Definition, mut store: Box<dyn Store>) -> Result<Rehearsal, Error> {
    const BETWEEN_READS: Duration = Duration::from_secs(1);
    let (mut engine, state) = match restored(definition, &mut *store).await {
        Ok(engine) => (engine, Ok(())),
        Err(fault) => (Engine::new(definition, None)?, Err(fault)),
    };
    definition.target.resume(engine.resumed_count);
    let (mut answers, fleet) = definition.read().await;
    if answers.iter().any(Answer::awaits_second_read) {
        sleep(BETWEEN_READS).await;
    }
    for ((_, source), answer) in definition.metrics.iter_mut().zip(&mut answers) {
        if answer.awaits_second_read() {
            *answer = source.read().await;
        }
    }
    let decision = fleet.as_ref().ok().map(|fleet| engine.decide(&answers, fleet)).transpose()?;
    Ok(Rehearsal {
        shadow: Shadowed::of(&engine),
        state,
        answers,
        fleet,
        decided: decision.map(|(decision, _)| Decided::new(&engine, &decision)),
    })
}
