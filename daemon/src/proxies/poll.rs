//! The tasks that find a workload's proxies and poll them. Each proxy has its own, so none waits for another.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::exchange;
use super::state::State;
use crate::fault::Fault;
use crate::io::blocking::{Limiter, lock};
use crate::io::http::Endpoint;

const RESOLVE_EVERY: Duration = Duration::from_secs(2);
const MAX_ADDRESSES: usize = 1024;
/// However often the orders change.
const LEAST_GAP: Duration = Duration::from_millis(10);

pub struct Shared {
    pub state: Mutex<State>,
    /// The orders have changed.
    pub changed: watch::Sender<()>,
    pub demand: Option<Arc<Notify>>,
}

impl Shared {
    pub fn change(&self, change: impl FnOnce(&mut State) -> bool) {
        if change(&mut lock(&self.state)) {
            self.changed.send_replace(());
        }
    }
}

/// Keeps a task for each address that a URL's name has.
pub async fn name(shared: Arc<Shared>, url: String, endpoint: Endpoint) {
    let (resolver, mut tasks, mut polled) = (Limiter::new(1), JoinSet::new(), BTreeMap::new());
    loop {
        let found = endpoint.addresses(&resolver).await.and_then(one_family);
        let addresses = lock(&shared.state).resolved(&url, found, Instant::now());
        while tasks.try_join_next().is_some() {}
        polled.retain(|_, task: &mut tokio::task::AbortHandle| !task.is_finished());
        for at in addresses {
            polled
                .entry(at)
                .or_insert_with(|| tasks.spawn(address(shared.clone(), url.clone(), at, endpoint.pinned(at))));
        }
        sleep(RESOLVE_EVERY).await;
    }
}

/// A name with both families has each proxy twice, or as with `localhost`, has an address at which none listens.
fn one_family(mut addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Fault> {
    let has_ipv4 = addresses.iter().any(SocketAddr::is_ipv4);
    addresses.retain(|address| address.is_ipv4() == has_ipv4);
    match addresses.len() {
        1..=MAX_ADDRESSES => Ok(addresses),
        count => Err(Fault::new(format!("the name has {count} addresses, and may have 1 to {MAX_ADDRESSES}"))),
    }
}

async fn address(shared: Arc<Shared>, url: String, address: SocketAddr, endpoint: Endpoint) {
    let (key, mut changed) = ((url, Some(address)), shared.changed.subscribe());
    loop {
        changed.mark_unchanged();
        let (plan, (terms, version), workers, before) = {
            let state = lock(&shared.state);
            if !state.has(&key) {
                return;
            }
            (state.plan.clone(), state.terms(&key), state.workers.clone(), state.latest(&key))
        };
        match exchange::ask(&endpoint, address, &plan, terms, workers, before).await {
            Ok(answer) => {
                let wakes = lock(&shared.state).answered(&key, version, answer, Instant::now());
                shared.demand.iter().filter(|_| wakes).for_each(|demand| demand.notify_one());
            }
            Err(silence) => lock(&shared.state).failed(&key, silence),
        }
        sleep(LEAST_GAP).await;
        let _ = timeout(plan.poll.saturating_sub(LEAST_GAP), changed.changed()).await;
    }
}
