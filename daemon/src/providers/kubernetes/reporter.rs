//! The one writer of an Autoscaler's `status` and Events. The status holds the snapshot and the recent past too.
//!
//! It is a task. The controller reaches it by the [`Admission`], and the workload by messages.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};
use trimtab_config::spec::status::{self, Status as Report};

use super::past::Past;
use super::report;
use crate::fault::Fault;
use crate::io::blocking::lock;
use crate::io::journal;
use crate::kubernetes::Place;
use crate::kubernetes::api::{self, Backoff, Failure, Queue, Versioned};
use crate::kubernetes::autoscaler::{self, Autoscaler};
use crate::kubernetes::events;
use crate::stores::{Change, State};
use crate::workload::StatusMap;

/// How long a status may go without its latest explanation or totals, and the least time between two like warnings.
const REFRESH: Duration = Duration::from_secs(60);

pub enum Message {
    Load(oneshot::Sender<Option<State>>),
    /// The state after a decision. With a reply, it is written at once, and otherwise with the next status.
    Keep(Box<State>, Option<oneshot::Sender<Result<(), Failure>>>),
    TurnEnded(Option<Box<Change>>),
    /// A replica that saw no leader has written these.
    Marked(Vec<status::Condition>),
}

/// The way to a reporter.
#[derive(Clone)]
pub struct Handle {
    pub messages: UnboundedSender<Message>,
    pub past: Arc<Mutex<Past>>,
}

struct Reporter {
    place: Place,
    name: String,
    uid: String,
    statuses: StatusMap,
    stored: Stored,
    /// A status that has yet to be written.
    wanted: Option<Box<Report>>,
    /// The state after the latest decision.
    state: Option<State>,
    past: Arc<Mutex<Past>>,
    warned: Vec<(String, Instant)>,
}

/// What the cluster has.
struct Stored {
    version: String,
    report: Report,
    has_state: bool,
    at: Instant,
}

/// Starts a reporter, which ends with the admission. It goes on from the snapshot if `resumes`.
pub fn spawn(place: Place, name: String, object: &Autoscaler, resumes: bool, statuses: StatusMap) -> Handle {
    let mut report = Report { last_update_time: None, ..object.status() };
    let past = Arc::new(Mutex::new(Past::new(&report.saved)));
    let status::Saved { controller, shadow, .. } = std::mem::take(&mut report.saved);
    // Damaged text becomes a snapshot that the core refuses, so that it is reported like any other damage.
    let bytes = |text: String| BASE64_STANDARD.decode(text).unwrap_or_default();
    let state = controller.filter(|_| resumes).map(|text| State { controller: bytes(text), shadow: shadow.map(bytes) });
    let stored = Stored { version: object.version.clone(), report, has_state: false, at: Instant::now() };
    let (sender, messages) = mpsc::unbounded_channel();
    let uid = object.uid.clone();
    tokio::spawn(
        Reporter { place, name, uid, statuses, stored, wanted: None, state, past: past.clone(), warned: Vec::new() }
            .run(messages),
    );
    Handle { messages: sender, past }
}

impl Reporter {
    async fn run(mut self, mut messages: UnboundedReceiver<Message>) {
        let mut failing: Option<(Backoff, Instant)> = None;
        let mut was_refused = false;
        loop {
            tokio::select! {
                biased;
                changed = self.place.admission.changed() => match changed {
                    Err(_) => return,
                    // No turn follows a refused edit, or its undoing. After any other, the status waits for one.
                    Ok(()) => {
                        let is_refused = self.place.admission.borrow().refusal.is_some();
                        if std::mem::replace(&mut was_refused, is_refused) || is_refused {
                            self.report(None);
                        }
                    }
                },
                Some(message) = messages.recv() => self.take(message).await,
                () = sleep_until(failing.as_ref().map_or(self.stored.at, |(_, retry)| *retry)), if self.wanted.is_some() => {
                    // On the heap, so that each waiting Autoscaler does not hold room for it.
                    failing = Box::pin(self.write()).await.err().map(|failure| {
                        if failing.is_none() {
                            journal::note(format_args!("{}: status: error: {}", self.workload(), failure.fault.summary()));
                        }
                        let mut backoff = failing.take().unzip().0.unwrap_or_default();
                        let retry = Instant::now() + backoff.next_pause();
                        (backoff, retry)
                    });
                }
            }
        }
    }

    fn workload(&self) -> String {
        format!("{}/{}", self.place.namespace, self.name)
    }

    async fn take(&mut self, message: Message) {
        match message {
            Message::Load(reply) => drop(reply.send(self.state.clone())),
            Message::Keep(state, reply) => {
                (self.state, self.stored.has_state) = (Some(*state), false);
                if let Some(reply) = reply.filter(|reply| !reply.is_closed()) {
                    drop(reply.send(Box::pin(self.write()).await));
                }
            }
            Message::TurnEnded(change) => self.report(change),
            Message::Marked(conditions) => {
                self.stored.report.conditions = conditions;
                self.report(None);
            }
        }
    }

    /// Has the status written, if it has changed or the snapshot is due, and publishes what is new as Events.
    fn report(&mut self, change: Option<Box<Change>>) {
        // Once the admission has ended, the status may be that of a successor of the same name.
        let status = self.statuses.get(&self.workload()).filter(|_| self.place.admission.has_changed().is_ok());
        let Some(status) = status else { return };
        let (cluster, admission) = (&self.place.cluster, self.place.admission.borrow());
        let mut status = lock(&status);
        report::show_problems(&admission, &mut status);
        let is_running = admission.spec.is_some();
        if is_running && !report::has_turned(&status) {
            return;
        }
        let earlier = self.wanted.as_deref().unwrap_or(&self.stored.report);
        let mut report = report::new(&admission, is_running.then_some(&*status), earlier);
        if status.conditions != report.conditions {
            status.conditions = report.conditions.clone();
        }
        // Without the Lease nothing is written, and the API server is likely to be away.
        if cluster.term.check().is_err() {
            return;
        }
        let publish = |severity, reason: &str, message: &str| {
            events::publish(&cluster.api, [&self.place.namespace, &self.name, &self.uid], severity, reason, message);
        };
        if let Some(Change { from, to, explanation }) = change.as_deref() {
            report.last_scale_time = Some(report::now());
            publish("Normal", "Scaled", &format!("Scaled from {from} to {to}. {}", explanation.trim_end()));
        }
        match &report.hold {
            hold if *hold == earlier.hold => {}
            Some(hold) => publish("Normal", "Held", &format!("The count is held: {hold}.")),
            None => publish("Normal", "Released", "The hold has ended."),
        }
        self.warned.retain(|(_, at)| at.elapsed() < REFRESH);
        for (reason, message) in report::warnings(&report, earlier) {
            if self.warned.iter().all(|(warned, _)| *warned != reason) {
                publish("Warning", &reason, &message);
                self.warned.push((reason, Instant::now()));
            }
        }

        let (age, stored) = (self.stored.at.elapsed(), &self.stored.report);
        let is_due = age >= cluster.snapshot_every && !self.stored.has_state;
        let is_news = report != *stored && (age >= REFRESH || !report::say_the_same(&report, stored));
        if is_due || is_news || self.wanted.is_some() || lock(&self.past).has_unsaved_change() {
            self.wanted = Some(report.into());
        }
    }

    /// Writes the snapshot, with the status if that is waiting to be written.
    async fn write(&mut self) -> Result<(), Failure> {
        let Place { cluster, namespace, admission } = &self.place;
        let path = autoscaler::path(namespace, &self.name) + "/status";
        let gone = || Fault::new("the Autoscaler is gone");
        for _ in 0..api::ATTEMPTS {
            let permit = cluster.api.permit(Queue::Status).await;
            admission.has_changed().map_err(|_| gone())?;
            cluster.term.check()?;
            // An absent value is written as null, which removes it.
            let mut status = json!(self.wanted);
            status["lastUpdateTime"] = report::now().into();
            status["saved"] = json!(status::Saved {
                spec: admission.borrow().spec.clone(),
                controller: self.state.as_ref().map(|state| BASE64_STANDARD.encode(&state.controller)),
                shadow: self.state.as_ref().and_then(|state| Some(BASE64_STANDARD.encode(state.shadow.as_ref()?))),
                ..Default::default()
            });
            let editions = lock(&self.past).patch(&mut status["saved"]);
            match permit.patch::<Versioned>(&path, &self.stored.version, json!({"status": status})).await {
                Ok(Versioned { metadata }) => {
                    lock(&self.past).saved(editions);
                    let report = self.wanted.take().map_or_else(|| self.stored.report.clone(), |wanted| *wanted);
                    self.stored =
                        Stored { version: metadata.resource_version, report, has_state: true, at: Instant::now() };
                    return Ok(());
                }
                Err(failure) if failure.is_conflict() => {
                    let Versioned { metadata } = cluster.api.get(Queue::Status, &path, api::TIMEOUT).await?;
                    if metadata.uid != self.uid {
                        return Err(gone().into());
                    }
                    self.stored.version = metadata.resource_version;
                }
                Err(failure) => return Err(failure),
            }
        }
        Err(Fault::new("the Autoscaler kept changing while its status was written").into())
    }
}
