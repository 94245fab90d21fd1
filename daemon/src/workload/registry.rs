//! The running workloads: starts, edits and stops their tasks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::Instant;
use trimtab_config::spec;

use super::definition::Definition;
use super::inbox::{Edit, Inbox, Sender};
use super::status::Status;
use super::status_map::StatusMap;
use super::task::Task;
use crate::holds::Holds;
use crate::io::clock::Clock;
use crate::io::journal;
use crate::stores::Store;
use crate::workers::{Crews, Workers};

/// Workloads that start together take turns evenly through their interval, but a few need not wait for that.
const WIDEST_SPACING: Duration = Duration::from_millis(20);
/// This many take their turns together. Waking up costs as much as deciding, and they share it. But each of
/// their reads needs a connection, which takes twice the memory of a workload.
const GROUP: u32 = 16;

struct Handle {
    spec: Arc<spec::Workload>,
    /// `None` once the workload has been told to stop.
    edits: Option<Sender>,
    task: JoinHandle<()>,
}

pub struct Registry {
    handles: BTreeMap<String, Handle>,
    pub statuses: StatusMap,
    pub holds: Holds,
    pub(crate) crews: Arc<Crews>,
    clock: Clock,
    verbose: bool,
}

impl Registry {
    pub fn new(statuses: StatusMap, clock: Clock, verbose: bool) -> Self {
        Self { handles: BTreeMap::new(), statuses, holds: Holds::default(), crews: Arc::default(), clock, verbose }
    }

    /// Starts each workload, or edits the one of its name. Each that is new or has a new spec soon takes a turn.
    pub fn apply(&mut self, workloads: Vec<(Definition, Box<dyn Store>)>) {
        let (now, among) = (Instant::now(), workloads.len() as u32);
        for (place, (definition, store)) in (0..).zip(workloads) {
            let wake = now + (definition.spec.interval / among).min(WIDEST_SPACING) * (place - place % GROUP);
            match self.handles.get_mut(&definition.name) {
                // A task that has ended by itself has panicked.
                Some(Handle { spec, edits: Some(edits), task }) if !task.is_finished() => {
                    let has_changed = std::mem::replace(spec, definition.spec.clone()) != definition.spec;
                    edits.send(Edit { definition, wake: has_changed.then_some(wake) });
                }
                _ => self.start(definition, store, wake),
            }
        }
    }

    fn start(&mut self, definition: Definition, store: Box<dyn Store>, wake: Instant) {
        let (name, spec, clock) = (definition.name.clone(), definition.spec.clone(), self.clock);
        let (earlier, inbox) = (self.handles.remove(&name).map(|earlier| earlier.task), Arc::<Inbox>::default());
        let (status, edits) = (self.statuses.insert(Status::new(&name, self.verbose)), Some(Sender(inbox.clone())));
        let workers = Workers::new(self.crews.clone(), inbox.demand.clone());
        let holds = self.holds.clone();
        holds.follow(&name, &inbox.demand);
        let starting = Box::pin(async move {
            // One that was removed a moment ago may still be using the same files.
            if let Some(earlier) = earlier {
                let _ = earlier.await;
            }
            let name = definition.name.clone();
            let task = Task::start(definition, store, status, workers, holds, clock).await;
            task.inspect_err(|error| journal::note(format_args!("{name}: error: cannot start: {error}")))
        });
        let task = tokio::spawn(async move {
            let Ok(task) = starting.await else { return };
            task.run(wake.max(Instant::now()), &inbox).await;
        });
        self.handles.insert(name, Handle { spec, edits, task });
    }

    /// Tells every workload that is not wanted to stop. Its count and its files stay as they are.
    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.statuses.retain(&is_wanted);
        self.holds.retain_followers(&is_wanted);
        self.handles.retain(|name, handle| {
            handle.edits.take_if(|_| !is_wanted(name));
            !handle.task.is_finished()
        });
    }

    /// Stops every workload, and waits for them.
    pub async fn stop(&mut self) {
        let tasks: Vec<_> = std::mem::take(&mut self.handles).into_values().map(|handle| handle.task).collect();
        futures_util::future::join_all(tasks).await;
    }
}
