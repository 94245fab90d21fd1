//! Keeps one worker process running while it is wanted: starts, probes, restarts and stops it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::Signal;
use tokio::process::{Child, Command};
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep, timeout};
use trimtab_config::HumanDuration;

use super::template::Template;
use crate::fault::Fault;
use crate::io::blocking::lock;
use crate::io::command::{Group, ending};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// A worker that has run this long is not in a crash loop. Docker's restart policies use the same time.
const SETTLED: Duration = Duration::from_secs(10);
const PROBE_WHILE_STARTING: Duration = Duration::from_millis(250);
const PROBE_WHILE_READY: Duration = Duration::from_secs(2);
/// Kubernetes' default `failureThreshold`.
const FAILURES_UNTIL_UNREADY: u32 = 3;

#[derive(Clone)]
pub struct Orders {
    pub template: Arc<Template>,
    pub count: u32,
}

#[derive(Default)]
pub struct Health {
    pub ready: bool,
    /// Why it last failed, until it has settled.
    pub trouble: Option<Fault>,
}

/// Runs the worker whenever `index` is below the count, until the orders are dropped.
pub async fn supervise(index: u32, mut orders: Receiver<Orders>, health: Arc<Mutex<Health>>) {
    let mut backoff = FIRST_BACKOFF;
    while orders.wait_for(|orders| index < orders.count).await.is_ok() && orders.has_changed().is_ok() {
        let (template, started) = (orders.borrow().template.clone(), Instant::now());
        if !live(&template, index, &mut orders, &health).await {
            (*lock(&health), backoff) = (Health::default(), FIRST_BACKOFF);
            continue;
        }
        if started.elapsed() >= SETTLED {
            backoff = FIRST_BACKOFF;
        }
        // A reload may have put the cause right.
        let _ = timeout(backoff, orders.wait_for(|orders| !Arc::ptr_eq(&orders.template, &template))).await;
        backoff = (backoff * 2).min(LONGEST_BACKOFF);
    }
}

/// One process from start to end. Gives whether it failed.
async fn live(template: &Template, index: u32, orders: &mut Receiver<Orders>, health: &Mutex<Health>) -> bool {
    let report = |fault: Option<Fault>| {
        let trouble = fault.map(|fault| fault.at(format_args!("worker {index}")));
        let failed = trouble.is_some();
        *lock(health) = Health { ready: false, trouble };
        failed
    };
    let program = template.program(&template.spec.command, index);
    let (mut child, group) = match program.start(|command| stop_on(command, template.stop_signal())) {
        Ok(started) => started,
        Err(fault) => return report(Some(fault)),
    };
    let started = Instant::now();
    let failed = report(tokio::select! {
        status = child.wait() => match status {
            // Some workers retire after so many jobs, and expect to be replaced.
            Ok(status) if status.success() && started.elapsed() >= SETTLED => None,
            _ => Some(program.fault(status.map_or_else(|error| error.to_string(), ending), "")),
        },
        fault = probe(template, index, health) => Some(fault),
        _ = orders.wait_for(|orders| index >= orders.count) => None,
    });
    stop(template, child, group).await;
    failed
}

/// Keeps `health` up to date, and returns only if the worker has been unready for too long.
async fn probe(template: &Template, index: u32, health: &Mutex<Health>) -> Fault {
    let check = match template.probe(index) {
        Ok(check) => check,
        Err(error) => return Fault::new(error.to_string()),
    };
    let started = Instant::now();
    let (mut passed_at, mut failures) = (started, FAILURES_UNTIL_UNREADY);
    loop {
        match check.passes().await {
            Ok(()) => (passed_at, failures) = (Instant::now(), 0),
            Err(fault) if passed_at.elapsed() > template.spec.ready_timeout.0 => {
                return fault.at(format_args!("not ready within {}", HumanDuration(template.spec.ready_timeout.0)));
            }
            Err(_) => failures = failures.saturating_add(1),
        }
        let ready = failures < FAILURES_UNTIL_UNREADY;
        lock(health).ready = ready;
        if ready && started.elapsed() >= SETTLED {
            lock(health).trouble = None;
        }
        sleep(if ready { PROBE_WHILE_READY } else { PROBE_WHILE_STARTING }).await;
    }
}

async fn stop(template: &Template, mut child: Child, group: Group) {
    const POLL: Duration = Duration::from_millis(50);
    group.signal(template.stop_signal());
    let ended = async {
        let _ = child.wait().await;
        // A wrapper script may end at once, while the program that it started finishes its work.
        while group.is_alive() {
            sleep(POLL).await;
        }
    };
    match timeout(template.spec.stop_timeout.0, ended).await {
        Ok(()) => group.release(),
        Err(_) => drop(group),
    }
}

/// Lets `signal` stop the worker. On Linux the kernel also sends it if the daemon is killed, so that the next daemon
/// does not run a second fleet.
#[expect(unsafe_code)]
fn stop_on(command: &mut Command, signal: Signal) {
    #[cfg(target_os = "linux")]
    let daemon = rustix::process::getpid();
    let ask = move || {
        // A shell's background jobs ignore SIGINT and SIGQUIT, `nohup` ignores SIGHUP, and children inherit that.
        // SAFETY: the default action installs no handler.
        unsafe { libc::signal(signal.as_raw(), libc::SIG_DFL) };
        #[cfg(target_os = "linux")]
        {
            rustix::process::set_parent_process_death_signal(Some(signal))?;
            if rustix::process::getppid() != Some(daemon) {
                return Err(rustix::io::Errno::SRCH.into());
            }
        }
        Ok(())
    };
    // SAFETY: between fork and exec, the closure only makes system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(ask) };
}
