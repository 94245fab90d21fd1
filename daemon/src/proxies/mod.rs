//! A workload's proxies: the daemon polls each for its totals, and tells it what to admit and where the workers are.
//!
//! They belong to no definition, so what they have counted outlives an edit.

mod agent;
mod exchange;
mod haproxy;
mod poll;
mod setup;
mod state;
mod tally;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crc::{CRC_64_XZ, Crc, NoTable};
pub use setup::Setup;
pub use state::Shown;
pub use tally::Traffic;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use trimtab::proxy::Worker;

use crate::fault::Fault;
use crate::io::blocking::lock;
use poll::Shared;
use state::State;

/// How long a fleet that is going to zero waits for its proxies to begin holding, and to finish what they have.
const HOLD_PATIENCE: Duration = Duration::from_secs(2);

/// Dropping it ends the polling.
pub struct Proxies {
    shared: Arc<Shared>,
    tasks: Mutex<JoinSet<()>>,
}

impl Proxies {
    /// `fleet` tells the workload from any other. Without `demand`, which wakes its turn, they are only watched.
    pub fn start(setup: &Setup, fleet: &str, demand: Option<Arc<Notify>>) -> Arc<Self> {
        let sender = Crc::<u64, NoTable>::new(&CRC_64_XZ).checksum(fleet.as_bytes());
        let state = State::new(setup.plan.clone(), demand.is_some().then_some(sender)).into();
        let proxies =
            Self { shared: Shared { state, changed: Default::default(), demand }.into(), tasks: Mutex::default() };
        proxies.configure(setup);
        proxies.into()
    }

    pub fn configure(&self, Setup { plan, endpoints, agent }: &Setup) {
        let mut tasks = JoinSet::new();
        lock(&self.shared.state).configure(plan.clone(), Instant::now());
        for (http, endpoint) in plan.spec.urls.iter().zip(endpoints) {
            tasks.spawn(poll::name(self.shared.clone(), http.url.clone(), endpoint.clone()));
        }
        if let Some(listener) = agent.as_ref().and_then(|agent| agent.listener.as_ref()?.try_clone().ok()) {
            tasks.spawn(agent::serve(self.shared.clone(), listener));
        }
        *lock(&self.tasks) = tasks;
    }

    /// The traffic since the last whole reading, if any proxy has shown some, and what is wrong.
    pub fn read(&self, min_window: Duration, is_early: bool) -> (Option<Traffic>, Option<Fault>) {
        lock(&self.shared.state).read(Instant::now(), min_window, is_early)
    }

    /// There is one if any request has been refused since the call before.
    pub fn refusal(&self) -> Option<Fault> {
        lock(&self.shared.state).has_refused().then(|| Fault::new("the proxies are refusing requests"))
    }

    /// Passes on a turn's admission, and whether the fleet has no replica, if that is known.
    pub fn follow(&self, admission: (f64, Option<u32>), is_at_zero: Option<bool>) {
        self.shared.change(|state| state.follow(admission, is_at_zero));
    }

    /// Comes before the last replica of a fleet that the daemon does not run is stopped.
    pub async fn hold(&self) {
        self.follow((1.0, None), Some(true));
        let began = Instant::now();
        while began.elapsed() < HOLD_PATIENCE && !lock(&self.shared.state).is_idle(Instant::now()) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Names the ready workers. Once it is the `last` time that any will be, another workload may have the proxies.
    pub fn route(&self, workers: Vec<Worker>, is_last: bool) {
        self.shared.change(|state| state.route(workers, is_last));
    }

    /// Whether no proxy has a request at this worker, or will send it another.
    pub fn is_drained(&self, index: u32) -> bool {
        lock(&self.shared.state).is_drained(index, Instant::now())
    }

    pub fn in_flight(&self, index: u32) -> u32 {
        lock(&self.shared.state).in_flight(index)
    }

    pub fn shown(&self) -> Shown {
        lock(&self.shared.state).shown(Instant::now())
    }
}
