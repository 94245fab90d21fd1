//! The running workloads: starts, edits and stops their tasks.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::Definition;
use super::status::Status;
use super::task::Task;
use crate::io::blocking::lock;
use crate::io::journal;
use crate::store::Store;

/// Workloads that start together take turns evenly through their interval, but a few need not wait for that.
const WIDEST_SPACING: Duration = Duration::from_millis(20);
/// This many take their turns together. Waking up costs as much as deciding, and they share it.
const GROUP: u32 = 32;

/// Every workload's status, by name.
#[derive(Clone, Default)]
pub struct Board(Arc<Mutex<BTreeMap<String, Arc<Mutex<Status>>>>>);

impl Board {
    pub fn all(&self) -> Vec<Arc<Mutex<Status>>> {
        lock(&self.0).values().cloned().collect()
    }

    pub fn get(&self, name: &str) -> Option<Arc<Mutex<Status>>> {
        lock(&self.0).get(name).cloned()
    }
}

struct Handle {
    /// `None` once the workload has been told to stop.
    edits: Option<UnboundedSender<Definition>>,
    task: JoinHandle<()>,
}

pub struct Registry {
    handles: BTreeMap<String, Handle>,
    board: Board,
    verbose: bool,
}

impl Registry {
    pub fn new(board: Board, verbose: bool) -> Self {
        Self { handles: BTreeMap::new(), board, verbose }
    }

    /// Edits the workload of this name, or starts it as the `place`th of `among`.
    pub fn apply(&mut self, definition: Definition, store: Box<dyn Store>, place: u32, among: u32) {
        let name = definition.name.clone();
        let definition = match self.handles.get(&name).and_then(|handle| handle.edits.as_ref()) {
            Some(edits) => match edits.send(definition) {
                Ok(()) => return,
                // Its task has panicked.
                Err(unsent) => unsent.0,
            },
            None => definition,
        };
        let (earlier, verbose) = (self.handles.remove(&name), self.verbose);
        let (edits, receiver) = mpsc::unbounded_channel();
        let (status, board, applied) = (Arc::new(Mutex::new(Status::new(&name))), self.board.clone(), Instant::now());
        lock(&board.0).insert(name.clone(), status.clone());
        let task = tokio::spawn(async move {
            // One that was removed a moment ago may still be using the same files and ports.
            if let Some(earlier) = earlier {
                let _ = earlier.task.await;
            }
            let name = definition.name.clone();
            match Task::start(definition, store, status, receiver, verbose).await {
                Ok(task) => {
                    let spacing = (task.interval() / among).min(WIDEST_SPACING);
                    task.run(Instant::now().max(applied + spacing * (place - place % GROUP))).await;
                }
                Err(error) => journal::note(format_args!("{name}: error: cannot start: {error}")),
            }
        });
        self.handles.insert(name, Handle { edits: Some(edits), task });
    }

    /// Tells every workload that is not wanted to stop. Its count and its files stay as they are.
    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        lock(&self.board.0).retain(|name, _| is_wanted(name));
        self.handles.retain(|name, handle| {
            handle.edits.take_if(|_| !is_wanted(name));
            !handle.task.is_finished()
        });
    }

    /// Stops every workload, and waits for them.
    pub async fn stop(self) {
        let tasks: Vec<_> = self.handles.into_values().map(|handle| handle.task).collect();
        futures_util::future::join_all(tasks).await;
    }
}
