//! One worker's task: it probes the worker while that is wanted, and then sees it out.

use std::future::pending;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{FusedFuture, join_all};
use rustix::process::{Signal, kill_process_group};
use tokio::time::{Instant, sleep};
use trimtab_config::HumanDuration;
use trimtab_door::Route;

use super::crew::Crew;
use super::leftovers::{self, GRACE};
use super::roster::Ending;
use super::template::{PROBE_TIMEOUT, Probe};
use super::worker::{Exit, Worker};
use crate::fault::Fault;
use crate::io::blocking::lock;
use crate::io::command::ending;
use crate::io::group::Group;
use crate::io::{clock, journal};

/// While a request may be waiting for the worker.
const PROBE_IN_HASTE: Duration = Duration::from_millis(10);
const PROBE_WHILE_STARTING: Duration = Duration::from_millis(250);
const PROBE_WHILE_READY: Duration = Duration::from_secs(2);
/// Kubernetes' default `failureThreshold`.
const FAILURES_UNTIL_UNREADY: u32 = 3;
const POLL: Duration = Duration::from_millis(50);

pub async fn live(crew: Arc<Crew>, worker: Arc<Worker>, exit: Exit) {
    let (index, mut exit) = (worker.place.index, pin!(exit.wait().fuse()));
    let ending = tokio::select! {
        biased;
        () = worker.dismissed.notified() => None,
        status = &mut exit => {
            let fail = |what| Ending::Failed(worker.template.program(&worker.template.spec.command, worker.place).fault(what, ""));
            Some(match status {
                Ok(status) if !status.success() => fail(ending(status)),
                Ok(_) if worker.template.is_served && lock(&worker.held).address.is_none() => {
                    fail("ended before its port accepted".into())
                }
                // If it ended in mid-upgrade, its status is lost.
                Ok(_) | Err(_) => Ending::Finished,
            })
        }
        fault = probe(&crew, &worker) => Some(Ending::Failed(fault)),
    };
    if let Some(ending) = ending {
        lock(&worker.held).has_failed = matches!(ending, Ending::Failed(_));
        crew.change(|roster, now| roster.ended(now, index, ending));
    }
    let routes = std::mem::take(&mut lock(&worker.held).routes);
    let is_running = !exit.is_terminated();
    let drained = async {
        join_all(routes.into_iter().map(Route::drain)).await;
        while !lock(&worker.held).loans.is_empty() || !crew.is_drained(&worker) {
            sleep(POLL).await;
        }
    };
    tokio::select! {
        biased;
        () = std::future::ready(()), if !is_running => {}
        () = drained => {}
        _ = &mut exit => {}
        time = patience(&crew, &worker) => crew.complain(format!("worker {index} still had requests after {time}, and is stopped")),
    }
    let leader = lock(&worker.held).group.as_ref().and_then(Group::leader);
    let mut groups = if is_running { leftovers::strays(crew.fleet(), index, leader).await } else { Vec::new() };
    groups.extend(leader);
    let signal = |signal| groups.iter().for_each(|&group| _ = kill_process_group(group, signal));
    if !std::mem::replace(&mut lock(&worker.held).is_signalled, true) {
        signal(worker.template.stop_signal());
    }
    let stopped = async {
        if !exit.is_terminated() {
            let _ = exit.await;
        }
        // A wrapper script may end at once, while the program that it started finishes its work.
        leftovers::emptied(&groups).await;
    };
    let mention = async {
        sleep(GRACE).await;
        journal::note(format_args!("{}: worker {index} is still finishing its work", crew.name));
        pending().await
    };
    tokio::select! {
        biased;
        () = stopped => {}
        time = patience(&crew, &worker) => {
            signal(Signal::KILL);
            crew.complain(format!("worker {index} had not stopped after {time}, and was killed"));
        }
        () = mention => {}
    }
    lock(&worker.held).group.take().into_iter().for_each(Group::release);
    crew.forget(index);
}

/// Ends once the worker has had all the time that it may. A reload may change that.
async fn patience(crew: &Crew, worker: &Worker) -> HumanDuration {
    let mut waited = Duration::ZERO;
    loop {
        let limit = crew.stop_timeout(&worker.template).or(lock(&worker.held).has_failed.then_some(GRACE));
        let step = match limit {
            Some(limit) if waited >= limit => return HumanDuration(limit),
            limit => limit.map_or(Duration::MAX, |limit| limit - waited).min(Duration::from_secs(1)),
        };
        clock::sleep_while_running(step).await;
        waited += step;
    }
}

/// Keeps the worker's readiness up to date, and returns only if it has been unready for too long.
async fn probe(crew: &Crew, worker: &Worker) -> Fault {
    let template = &worker.template;
    let stated = match template.spec.ready.as_ref().map(|probe| template.probe(probe, worker.place)).transpose() {
        Ok(stated) => stated,
        Err(error) => return Fault::new(error.to_string()),
    };
    if !template.is_probed() {
        crew.set_ready(worker, true);
        return pending().await;
    }
    let (patience, mut was_ready) = (template.spec.ready_timeout.0, crew.is_ready(worker));
    let (mut probed_at, mut unready_for) = (Instant::now(), Duration::ZERO);
    let mut failures = if was_ready { 0 } else { FAILURES_UNTIL_UNREADY };
    loop {
        let outcome = passes(crew, worker, stated.as_ref()).await;
        // Any longer, and the daemon itself was stopped.
        unready_for +=
            std::mem::replace(&mut probed_at, Instant::now()).elapsed().min(PROBE_WHILE_READY + PROBE_TIMEOUT);
        match outcome {
            Ok(()) => (unready_for, failures) = (Duration::ZERO, 0),
            Err(fault) if unready_for > patience && failures >= FAILURES_UNTIL_UNREADY => {
                return fault.at(format_args!("not ready within {}", HumanDuration(patience)));
            }
            Err(_) => failures = failures.saturating_add(1),
        }
        let is_ready = failures < FAILURES_UNTIL_UNREADY;
        if std::mem::replace(&mut was_ready, is_ready) != is_ready {
            crew.set_ready(worker, is_ready);
        }
        let is_unopened = template.is_served && lock(&worker.held).address.is_none();
        let is_awaited = crew.holds_requests() && !matches!(stated, Some(Probe::Command(_)));
        sleep(match () {
            () if is_ready => PROBE_WHILE_READY,
            () if is_unopened || is_awaited => PROBE_IN_HASTE,
            () => PROBE_WHILE_STARTING,
        })
        .await;
    }
}

/// Behind a door, the port must accept first. That also shows which loopback address the worker has bound.
async fn passes(crew: &Crew, worker: &Worker, stated: Option<&Probe>) -> Result<(), Fault> {
    let known = lock(&worker.held).address;
    if let (None, true, Some(port)) = (known, worker.template.is_served, worker.place.port) {
        let [usual, other] = [SocketAddr::from((Ipv4Addr::LOCALHOST, port)), (Ipv6Addr::LOCALHOST, port).into()];
        let address = match Probe::Tcp(usual).passes().await {
            Ok(()) => usual,
            Err(fault) => Probe::Tcp(other).passes().await.map(|()| other).or(Err(fault))?,
        };
        crew.attach(worker, address);
    }
    match (stated, known) {
        (Some(stated), _) => stated.passes().await,
        (None, Some(address)) => Probe::Tcp(address).passes().await,
        (None, None) => Ok(()),
    }
}
