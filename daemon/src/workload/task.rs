//! Wakes a workload's turns, and does their I/O. Each workload has a task of its own, so none waits for another.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, sleep_until};
use trimtab::Error;

use super::definition::{Definition, Lasting, TargetKind};
use super::engine::Engine;
use super::status::{Part, Status};
use crate::fault::Fault;
use crate::fleet::Fleet;
use crate::io::blocking::lock;
use crate::io::clock::{self, Clock};
use crate::io::journal;
use crate::sources::{Answer, Readings};
use crate::stores::{Change, Recorded, Store};

/// For how long an action that is under way may go on once the workload is told to stop.
const ACTION_GRACE: Duration = Duration::from_secs(5);
/// The least time from a turn to one that a demand wakes, however many demands there are.
const DEMAND_GAP: Duration = Duration::from_millis(100);

pub struct Edit {
    pub definition: Definition,
    /// When to take a turn, if the spec has changed.
    pub wake: Option<Instant>,
}

/// The end of the channel is the order to stop.
pub struct Inbox {
    edits: UnboundedReceiver<Box<Edit>>,
    demand: Arc<Notify>,
    waiting: Option<Box<Edit>>,
    is_closed: bool,
}

impl Inbox {
    pub const fn new(edits: UnboundedReceiver<Box<Edit>>, demand: Arc<Notify>) -> Self {
        Self { edits, demand, waiting: None, is_closed: false }
    }

    /// Ends at the order to stop, or once an edit is waiting that `interrupts`. Only the latest edit is kept.
    async fn until(&mut self, interrupts: fn(&Edit) -> bool) {
        while !self.is_closed && !self.waiting.as_deref().is_some_and(interrupts) {
            match self.edits.recv().await {
                Some(mut edit) => {
                    edit.wake = self.waiting.take().and_then(|earlier| earlier.wake).or(edit.wake);
                    self.waiting = Some(edit);
                }
                None => self.is_closed = true,
            }
        }
    }
}

pub struct Task {
    definition: Definition,
    engine: Engine,
    lasting: Lasting,
    store: Box<dyn Store>,
    status: Arc<Mutex<Status>>,
    clock: Clock,
}

impl Task {
    pub async fn start(
        definition: Definition,
        mut store: Box<dyn Store>,
        status: Arc<Mutex<Status>>,
        clock: Clock,
    ) -> Result<Self, Error> {
        let saved = store.load().await;
        let (engine, fault) = Engine::start(clock(), &definition.spec, saved, &mut lock(&status))?;
        let mut task = Self { definition, engine, lasting: Lasting::default(), store, status, clock };
        if let Some(fault) = fault.map(|fault| fault.at("starting afresh, with the snapshot set aside")) {
            task.store.set_aside().await;
            task.with(|_, status| status.report(Part::State, Some(&fault)));
        }
        task.run_workers().await;
        Ok(task)
    }

    /// A timer, an edit or a demand wakes a turn.
    pub async fn run(mut self, mut due: Instant, mut inbox: Inbox) {
        let (demand, mut rested) = (inbox.demand.clone(), Instant::now());
        while !inbox.is_closed {
            if let Some(edit) = inbox.waiting.take() {
                due = edit.wake.map_or(due, |wake| wake.max(Instant::now()));
                self.edit(edit.definition).await;
            }
            let woken = tokio::select! {
                biased;
                () = inbox.until(|_| true) => continue,
                () = sleep_until(due) => due,
                () = async { sleep_until(rested).await; demand.notified().await } => Instant::now(),
            };
            let interval = self.definition.spec.interval;
            let (commanded, min_window_ms) = (self.engine.commanded, interval.as_millis() as i64 / 2);
            // Reading changes nothing, so a new spec or a stop need not wait for a source that hangs.
            let (readings, fleet) = tokio::select! {
                biased;
                () = inbox.until(|edit| edit.wake.is_some()) => continue,
                read = self.definition.read(&mut self.lasting, self.clock, commanded, min_window_ms) => read,
            };
            let change = self.turn(readings, fleet, &mut inbox).await;
            self.lasting.baselines.turn_ended();
            self.store.turn_ended(change);

            // Turns keep their phase, and any whose time has passed is left out.
            let passed = (woken.elapsed().as_millis() / interval.as_millis()) as u32;
            lock(&self.status).counters.turn_ended(woken.elapsed(), passed > 0);
            due += interval * (passed + u32::from(woken >= due));
            rested = Instant::now() + DEMAND_GAP;
        }
        let closed = self.store.close(self.engine.last_record()).await;
        self.with(|_, status| status.report(Part::State, closed.err().as_ref()));
        self.lasting.workers.stop().await;
    }

    /// Gives the change that was made.
    async fn turn(&mut self, readings: Readings, fleet: Result<Fleet, Fault>, inbox: &mut Inbox) -> Option<Change> {
        let now = (self.clock)();
        let (record, pending) = self.with(move |engine, status| engine.turn(now, &readings, &fleet, status))?;
        let recorded = self.store.record(record).await;
        let change = self.with(|engine, status| engine.recorded(pending, &recorded, status))?;
        let outcome = tokio::select! {
            outcome = self.definition.target.get(&mut self.lasting.workers).scale(change.to) => outcome,
            () = async { inbox.until(|_| false).await; sleep(ACTION_GRACE).await } => {
                Err(Fault::new("it was cut short, as the workload is stopping"))
            }
        };
        let now = (self.clock)();
        self.with(|engine, status| engine.acted(now, &change, &outcome, status));
        outcome.ok().map(|()| change)
    }

    async fn edit(&mut self, definition: Definition) {
        let now = (self.clock)();
        match self.with(|engine, status| engine.edit(now, &definition.spec, status)) {
            Ok(()) => self.definition = definition,
            Err(error) => journal::note(format_args!("{}: error: the edit is refused: {error}", definition.name)),
        }
        self.run_workers().await;
    }

    async fn run_workers(&mut self) {
        match &self.definition.target {
            TargetKind::Workers(template) => self.lasting.workers.run(template.clone(), self.engine.commanded),
            TargetKind::External(_) => self.lasting.workers.stop().await,
        }
    }

    /// Makes one call of the engine, and writes the messages that it leaves.
    fn with<T>(&mut self, call: impl FnOnce(&mut Engine, &mut Status) -> T) -> T {
        let status = &mut *lock(&self.status);
        let outcome = call(&mut self.engine, status);
        std::mem::take(&mut status.messages).into_iter().for_each(journal::note);
        outcome
    }
}

/// What one turn would see and decide.
pub struct DryRun {
    /// Why the stored state cannot be used.
    pub state: Option<Fault>,
    pub readings: Readings,
    pub fleet: Result<Fleet, Fault>,
    pub status: Status,
}

/// Takes one turn that records nothing and changes nothing.
pub async fn dry_run(definition: &mut Definition, mut store: Box<dyn Store>) -> Result<DryRun, Error> {
    const BETWEEN_READS: Duration = Duration::from_secs(1);
    let (mut status, mut lasting) = (Status::new(&definition.name, false), Lasting::default());
    let (mut engine, state) = Engine::start(clock::now(), &definition.spec, store.load().await, &mut status)?;
    let (mut readings, mut fleet) = definition.read(&mut lasting, clock::now, engine.commanded, 0).await;
    if readings.values().any(Answer::awaits_second_read) {
        sleep(BETWEEN_READS).await;
        (readings, fleet) = definition.read(&mut lasting, clock::now, engine.commanded, 0).await;
    }
    if let Some((_, pending)) = engine.turn(clock::now(), &readings, &fleet, &mut status) {
        engine.recorded(pending, &Recorded::from(Ok(())), &mut status);
    }
    Ok(DryRun { state, readings, fleet, status })
}
