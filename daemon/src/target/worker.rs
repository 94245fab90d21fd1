//! Keeps one worker process running while it is wanted: starts, probes, restarts and stops it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::Signal;
use tokio::process::{Child, Command};
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep, timeout};
use trimtab_config::HumanDuration;

use crate::fault::Fault;
use crate::io::Pools;
use crate::io::blocking::lock;
use crate::io::command::{Group, Program, ending};
use crate::io::http::{Access, Endpoint};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// A worker that has run this long is not in a crash loop. Docker's restart policies use the same time.
const SETTLED: Duration = Duration::from_secs(10);
const PROBE_WHILE_STARTING: Duration = Duration::from_millis(250);
const PROBE_WHILE_READY: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// Kubernetes' default `failureThreshold`.
const FAILURES_UNTIL_UNREADY: u32 = 3;
const MOST_PROBE_BYTES: usize = 1 << 20;

/// How to tell that a worker is ready. Each may hold `{port}` and `{index}`.
pub enum Probe {
    Http(String),
    Tcp(String),
    Command(Program),
}

pub struct Template {
    pub program: Program,
    pub first_port: Option<u16>,
    pub probe: Option<Probe>,
    pub ready_timeout: Duration,
    pub stop_signal: Signal,
    pub stop_timeout: Duration,
}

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

impl Template {
    /// Refuses what could not work for each of `most` workers.
    pub fn check(&self, most: u32) -> Result<(), String> {
        const MOST_WORKERS: u32 = 4096;
        if most > MOST_WORKERS {
            return Err(format!(
                "command: can be run by at most {MOST_WORKERS} workers, and the policy's max is {most}"
            ));
        }
        if self.first_port.is_some_and(|first| first == 0 || u32::from(first) + most > 1 << 16) {
            return Err(format!("first_port: must leave room for {most} ports, from 1 to 65535"));
        }
        let mut texts: Vec<_> = self.program.arguments.iter().chain(self.program.environment.values()).collect();
        match &self.probe {
            Some(Probe::Http(text) | Probe::Tcp(text)) => texts.push(text),
            Some(Probe::Command(program)) => texts.extend(&program.arguments),
            None => {}
        }
        if self.first_port.is_none() && texts.iter().any(|text| text.contains("{port}")) {
            return Err("first_port: is required with {port}".into());
        }
        self.probe_for(0).map(drop).map_err(|problem| format!("ready.{problem}"))
    }

    fn port(&self, index: u32) -> Option<String> {
        self.first_port.map(|first| (u32::from(first) + index).to_string())
    }

    fn fill(&self, text: &str, index: u32) -> String {
        text.replace("{index}", &index.to_string()).replace("{port}", &self.port(index).unwrap_or_default())
    }

    fn instance(&self, program: &Program, index: u32) -> Program {
        let mut program = program.clone();
        program.environment.insert("TRIMTAB_INDEX".into(), index.to_string());
        program.environment.extend(self.port(index).map(|port| ("PORT".into(), port)));
        program
            .arguments
            .iter_mut()
            .chain(program.environment.values_mut())
            .for_each(|text| *text = self.fill(text, index));
        program
    }

    fn probe_for(&self, index: u32) -> Result<Check, String> {
        Ok(match &self.probe {
            None => Check::Running,
            Some(Probe::Http(url)) => Check::Http(Endpoint::new(
                &self.fill(url, index),
                Access::default(),
                PROBE_TIMEOUT,
                &mut Pools::default(),
            )?),
            Some(Probe::Tcp(address)) => {
                Check::Tcp(self.fill(address, index).parse().map_err(|_| "tcp: must be like 127.0.0.1:{port}")?)
            }
            Some(Probe::Command(program)) => Check::Command(self.instance(program, index)),
        })
    }
}

/// One worker's probe.
enum Check {
    Running,
    Http(Endpoint),
    Tcp(std::net::SocketAddr),
    Command(Program),
}

impl Check {
    async fn passes(&self) -> Result<(), Fault> {
        match self {
            Self::Running => Ok(()),
            Self::Http(endpoint) => endpoint.stream("*/*", MOST_PROBE_BYTES, |_| Ok(())).await,
            Self::Tcp(address) => {
                let connected = timeout(PROBE_TIMEOUT, tokio::net::TcpStream::connect(address)).await;
                connected
                    .unwrap_or_else(|late| Err(late.into()))
                    .map(drop)
                    .map_err(|error| Fault::caused(address, &error))
            }
            Self::Command(program) => program.run(PROBE_TIMEOUT).await,
        }
    }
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
    let program = template.instance(&template.program, index);
    let (mut child, group) = match program.start(|command| stop_on(command, template.stop_signal)) {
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
    let check = match template.probe_for(index) {
        Ok(check) => check,
        Err(problem) => return Fault::new(problem),
    };
    let started = Instant::now();
    let (mut passed_at, mut failures) = (started, FAILURES_UNTIL_UNREADY);
    loop {
        match check.passes().await {
            Ok(()) => (passed_at, failures) = (Instant::now(), 0),
            Err(fault) if passed_at.elapsed() > template.ready_timeout => {
                return fault.at(format_args!("not ready within {}", HumanDuration(template.ready_timeout)));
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
    group.signal(template.stop_signal);
    let ended = async {
        let _ = child.wait().await;
        // A wrapper script may end at once, while the program that it started finishes its work.
        while group.is_alive() {
            sleep(POLL).await;
        }
    };
    match timeout(template.stop_timeout, ended).await {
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
