//! Wakes a workload's turns, and does their I/O. Each workload has a task of its own, so none waits for another.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use trimtab::Error;

use super::definition::{Definition, Lasting, TargetKind};
use super::engine::Engine;
use super::inbox::{Edit, Inbox};
use super::status::{Part, Status};
use crate::fault::Fault;
use crate::fleet::Fleet;
use crate::holds::Holds;
use crate::io::blocking::lock;
use crate::io::clock::{self, Clock};
use crate::io::journal;
use crate::sources::Readings;
use crate::stores::{Change, Record, Store};
use crate::workers::Workers;

/// For how long an action that is under way may go on once the workload is told to stop.
const ACTION_GRACE: Duration = Duration::from_secs(5);
/// The least time from a turn to one that a demand wakes, however many demands there are.
const DEMAND_GAP: Duration = Duration::from_millis(100);

pub struct Task {
    definition: Definition,
    engine: Engine,
    lasting: Lasting,
    store: Box<dyn Store>,
    status: Arc<Mutex<Status>>,
    holds: Holds,
    /// The slot of the history that was being filled when that was last stored.
    history_slot: Option<i64>,
    clock: Clock,
}

impl Task {
    pub async fn start(
        mut definition: Definition,
        mut store: Box<dyn Store>,
        status: Arc<Mutex<Status>>,
        workers: Workers,
        holds: Holds,
        clock: Clock,
    ) -> Result<Box<Self>, Error> {
        definition.prepare().await;
        let saved = store.load().await;
        let (engine, damage) = Engine::start(clock(), &definition.spec, saved, &mut lock(&status))?;
        let lasting = Lasting { workers, ..Lasting::default() };
        let mut task = Box::new(Self { definition, engine, lasting, store, status, holds, history_slot: None, clock });
        let (history, changes) = (task.store.history().await, task.store.changes());
        lock(&task.status).recall(&history, changes);
        task.set_aside(damage).await;
        task.store.last_logged().await.inspect(|logged| task.engine.recall(logged));
        task.connect().await;
        Ok(task)
    }

    /// Tries again to read a state that could not be read.
    async fn resume(&mut self) {
        let (saved, now, spec) = (self.store.load().await, (self.clock)(), self.definition.spec.clone());
        let damage = self.with(|engine, status| engine.resume(now, &spec, saved, status));
        self.set_aside(damage).await;
        self.run_workers().await;
    }

    async fn set_aside(&mut self, damage: Option<Fault>) {
        if let Some(fault) = damage.map(|fault| fault.at("starting afresh, with the snapshot set aside")) {
            self.store.set_aside().await;
            self.with(|_, status| status.report(Part::State, Some(&fault)));
        }
    }

    /// A timer, an edit or a demand wakes a turn. Whatever it does is on the heap, so that waiting takes little room.
    pub async fn run(mut self: Box<Self>, mut due: Instant, inbox: &Inbox) {
        let (mut rested, mut was_interrupted) = (Instant::now(), false);
        while !inbox.is_closed() {
            if let Some(edit) = inbox.take() {
                due = edit.wake.map_or(due, |wake| wake.min(due).max(Instant::now()));
                Box::pin(self.edit(edit.definition)).await;
            }
            let woken = tokio::select! {
                biased;
                () = inbox.until(|_| true) => continue,
                () = sleep_until(due) => due,
                () = async { sleep_until(rested).await; inbox.demand.notified().await } => Instant::now(),
            };
            was_interrupted = !Box::pin(self.turn(inbox, was_interrupted, woken < due)).await;
            if !was_interrupted {
                // Turns keep their phase, and any whose time has passed is left out.
                let interval = self.definition.spec.interval;
                let passed = (woken.elapsed().as_millis() / interval.as_millis()) as u32;
                lock(&self.status).counters.turn_ended(woken.elapsed(), passed > 0);
                due += interval * (passed + u32::from(woken >= due));
                rested = Instant::now() + DEMAND_GAP;
            }
        }
        Box::pin(self.stop()).await;
    }

    async fn stop(&mut self) {
        let history = self.history_slot.map(|_| lock(&self.status).saved_history());
        let closed = self.store.close(Record { history, ..self.engine.last_record() }).await;
        self.with(|_, status| status.report(Part::State, closed.err().as_ref()));
        self.lasting.workers.stop();
    }

    /// Gives whether it came to its end.
    async fn turn(&mut self, inbox: &Inbox, was_interrupted: bool, is_early: bool) -> bool {
        if self.engine.unread.is_some() {
            Box::pin(self.resume()).await;
        }
        let spec = self.definition.spec.clone();
        let (commanded, min_window_ms) = (self.engine.commanded, spec.interval.as_millis() as i64 / 2);
        // Reading changes nothing, so a new spec or a stop need not wait for a source that hangs. But edits that keep
        // coming must not starve the turns, so the second waits, unless this turn must not act at all.
        let interrupts = |Edit { definition: Definition { spec: edited, .. }, wake }: &Edit| {
            wake.is_some() && (!was_interrupted || (edited.mode, &edited.target) != (spec.mode, &spec.target))
        };
        let (readings, fleet) = tokio::select! {
            biased;
            () = inbox.until(interrupts) => return false,
            read = self.definition.read(&mut self.lasting, self.clock, commanded, min_window_ms, is_early) => read,
        };
        let change = self.decide_and_act(readings, fleet, inbox).await;
        self.lasting.baselines.turn_ended();
        self.store.turn_ended(change);
        true
    }

    /// Gives the change that was made.
    async fn decide_and_act(
        &mut self,
        readings: Readings,
        mut fleet: Result<Fleet, Fault>,
        inbox: &Inbox,
    ) -> Option<Change> {
        let now = (self.clock)();
        self.engine.adapt(now, &mut self.definition, &mut lock(&self.status));
        let door = fleet.as_ref().ok().and_then(|fleet| fleet.door.clone());
        let proxies = self.lasting.proxies.clone();
        if let Some((fleet, proxies)) = fleet.as_mut().ok().zip(proxies.as_ref()) {
            fleet.trouble = fleet.trouble.take().or(proxies.refusal());
        }
        let is_at_zero = fleet.as_ref().ok().map(|fleet| fleet.ready == 0 || fleet.requested == 0);
        let order = self.holds.get(&self.definition.name);
        let decided = self.with(move |engine, status| {
            engine.obey(now, order, status);
            engine.turn(now, &readings, &fleet, status)
        });
        proxies.iter().for_each(|proxies| proxies.follow(self.engine.admission, is_at_zero));
        lock(&self.status).proxies = proxies.as_ref().map(|proxies| proxies.shown().into());
        let (mut record, pending) = decided?;
        let slot = lock(&self.status).history.slot();
        if self.history_slot.replace(slot).is_some_and(|earlier| earlier != slot) {
            record.history = Some(lock(&self.status).saved_history());
        }
        door.into_iter().for_each(|door| door.admit(self.engine.admission));
        let recorded = self.store.record(record).await;
        let change = self.with(|engine, status| engine.recorded(pending, &recorded, status))?;
        if let Some(proxies) = proxies.filter(|_| change.to == 0) {
            proxies.hold().await;
        }
        let outcome = tokio::select! {
            outcome = self.definition.target.get(&mut self.lasting.workers).scale(change.to) => outcome,
            () = async { inbox.until(|_| false).await; clock::sleep_while_running(ACTION_GRACE).await } => {
                Err(Fault::new("it was cut short, as the workload is stopping"))
            }
        };
        let now = (self.clock)();
        self.with(|engine, status| engine.acted(now, &change, &outcome, status));
        outcome.ok().map(|()| change)
    }

    async fn edit(&mut self, mut definition: Definition) {
        definition.inherit(&self.definition.spec);
        let now = (self.clock)();
        match self.with(|engine, status| engine.edit(now, &definition.spec, status)) {
            Ok(()) => self.definition = definition,
            Err(error) => journal::note(format_args!("{}: error: the edit is refused: {error}", definition.name)),
        }
        self.connect().await;
    }

    async fn connect(&mut self) {
        let demand = self.lasting.workers.demand();
        self.lasting.follow_proxies(&self.definition, &self.store.id(), demand);
        self.run_workers().await;
    }

    async fn run_workers(&mut self) {
        let (Definition { name, target, .. }, Lasting { workers, proxies, .. }) =
            (&mut self.definition, &mut self.lasting);
        match target {
            TargetKind::Workers(orders) => {
                workers.run(name, self.store.id(), orders, proxies.clone(), self.engine.commanded).await
            }
            TargetKind::External(_) => workers.stop(),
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
