//! One Autoscaler object, and the writes to its `status`, which holds its snapshot too.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::api::{self, Backoff, Failure, Queue, Versioned};
use super::cluster::Cluster;
use super::events::{self, Severity};
use super::report::{self, Report, Standing};
use super::watch::{Key, Object};
use crate::fault::Fault;
use crate::io::blocking::lock;
use crate::io::journal;
use crate::store::State;

/// How long a status may go without its latest explanation or totals, and the least time between two like warnings.
const REFRESH: Duration = Duration::from_secs(60);

/// An Autoscaler as a watch gave it. Its parts stay text, so that no content can break the watch for the others.
pub struct Seen {
    pub uid: String,
    pub generation: i64,
    pub created_s: i64,
    pub spec: Box<str>,
    version: String,
    status: Option<Box<RawValue>>,
}

/// What a new leader goes on from.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Saved {
    /// The last good spec, as JSON.
    pub spec: Option<String>,
    controller: Option<String>,
    shadow: Option<String>,
}

impl Seen {
    pub fn new(Object { metadata, spec, status }: Object<Box<RawValue>, Box<RawValue>>) -> Option<Self> {
        metadata.deletion_timestamp.is_none().then_some(Self {
            uid: metadata.uid?,
            generation: metadata.generation?,
            created_s: metadata.creation_timestamp?.0.as_second(),
            spec: spec.map_or_else(|| "{}".into(), Into::into),
            version: metadata.resource_version?,
            status,
        })
    }

    fn status<T: Default + serde::de::DeserializeOwned>(&self) -> T {
        self.status.as_ref().and_then(|status| serde_json::from_str(status.get()).ok()).unwrap_or_default()
    }

    pub fn report(&self) -> Report {
        self.status()
    }

    pub fn saved(&self) -> Saved {
        #[derive(Default, Deserialize)]
        struct Status {
            saved: Saved,
        }
        self.status::<Status>().saved
    }
}

impl Saved {
    /// Damaged text becomes a snapshot that the core refuses, so that it is reported like any other damage.
    pub fn state(&self) -> Option<State> {
        let bytes = |text: &String| BASE64_STANDARD.decode(text).unwrap_or_default();
        Some(State { controller: bytes(self.controller.as_ref()?), shadow: self.shadow.as_ref().map(bytes) })
    }
}

pub struct Autoscaler {
    pub cluster: Arc<Cluster>,
    pub namespace: String,
    name: String,
    uid: String,
    /// The workload's name.
    pub full_name: String,
    shared: Mutex<Shared>,
    /// The object's version. Whoever holds this lock may write.
    version: tokio::sync::Mutex<String>,
}

/// What the controller, the target and the store tell each other.
#[derive(Default)]
pub struct Shared {
    pub standing: Standing,
    /// The last good spec.
    pub spec: Option<Box<str>>,
    /// The controller sets this at once, whereas an edit reaches the workload only between turns.
    pub may_act: bool,
    /// The object is gone, or another handle has taken this one's place.
    pub is_retired: bool,
    /// The state after the latest decision, and whether the cluster has it.
    pub state: Option<State>,
    pub is_saved: bool,
    /// The count before and after a change that has no Event yet.
    pub scaled: Option<(u32, u32)>,
    /// The status after the latest turn, and as the cluster has it.
    wanted: Option<Box<Report>>,
    written: Report,
    written_at: Option<Instant>,
    is_writing: bool,
    warned: Vec<(String, Instant)>,
}

impl Autoscaler {
    pub fn new(cluster: Arc<Cluster>, (namespace, name): Key, seen: &Seen, state: Option<State>) -> Arc<Self> {
        let shared = Shared { state, written: seen.report(), written_at: Some(Instant::now()), ..Shared::default() };
        Arc::new(Self {
            full_name: format!("{namespace}/{name}"),
            uid: seen.uid.clone(),
            shared: Mutex::new(shared),
            version: seen.version.clone().into(),
            cluster,
            namespace,
            name,
        })
    }

    pub fn shared(&self) -> MutexGuard<'_, Shared> {
        lock(&self.shared)
    }

    pub fn is(&self, seen: &Seen) -> bool {
        self.uid == seen.uid
    }

    /// Has the status written, if it has changed or the snapshot is due, and publishes what is new as Events.
    pub fn report(self: &Arc<Self>) {
        let status = self.cluster.board.get(&self.full_name);
        let mut shared = self.shared();
        // Without the Lease nothing is written, and the API server is likely to be away.
        if shared.is_retired || self.cluster.term.check().is_err() {
            return;
        }
        let has_turned =
            status.as_deref().map(lock).is_some_and(|status| status.requested.is_some() || !status.problems.is_empty());
        if shared.spec.is_some() && !has_turned {
            return;
        }
        let earlier = shared.wanted.as_deref().unwrap_or(&shared.written);
        let mut report = Report::new(&shared.standing, status.as_deref().map(lock).as_deref(), earlier);
        let warnings = warnings(&report, earlier);
        if let Some((from, to)) = shared.scaled.take() {
            report.last_scale_time = Some(report::now());
            let why = report.explanation.as_deref().unwrap_or_default();
            self.publish(Severity::Normal, "Scaled", &format!("Scaled from {from} to {to}. {why}"));
        }
        shared.warned.retain(|(_, at)| at.elapsed() < REFRESH);
        for (reason, message) in warnings {
            if shared.warned.iter().all(|(warned, _)| *warned != reason) {
                self.publish(Severity::Warning, &reason, &message);
                shared.warned.push((reason, Instant::now()));
            }
        }

        let age = shared.written_at.map_or(Duration::MAX, |at| at.elapsed());
        let is_due = age >= self.cluster.snapshot_every && !shared.is_saved;
        let is_news = report != shared.written && (age >= REFRESH || !report.says_the_same_as(&shared.written));
        if is_due || is_news || shared.is_writing {
            shared.wanted = Some(report.into());
            if !std::mem::replace(&mut shared.is_writing, true) {
                tokio::spawn(self.clone().write_until_done());
            }
        }
    }

    fn publish(&self, severity: Severity, reason: &str, message: &str) {
        events::publish(&self.cluster.api, [&self.namespace, &self.name, &self.uid], severity, reason, message);
    }

    /// Ends with the term too, since the controller then retires every Autoscaler.
    async fn write_until_done(self: Arc<Self>) {
        let (mut backoff, mut has_failed) = (Backoff::default(), false);
        loop {
            {
                let shared = &mut *self.shared();
                shared.wanted.take_if(|wanted| shared.is_retired || (**wanted == shared.written && shared.is_saved));
                if shared.wanted.is_none() {
                    shared.is_writing = false;
                    return;
                }
            }
            if let Err(failure) = self.write().await {
                if !std::mem::replace(&mut has_failed, true) {
                    journal::note(format_args!("{}: status: error: {}", self.full_name, failure.fault.summary()));
                }
                tokio::time::sleep(backoff.lengthen()).await;
            }
        }
    }

    /// Writes the snapshot, with the status if that is waiting to be written.
    pub async fn write(&self) -> Result<(), Failure> {
        let Self { cluster, namespace, name, .. } = self;
        let path = format!("/apis/trimtab.dev/v1alpha1/namespaces/{namespace}/autoscalers/{name}/status");
        let mut version = self.version.lock().await;
        for _ in 0..api::ATTEMPTS {
            let turn = cluster.api.turn(Queue::Status).await;
            let (report, state, patch) = {
                let shared = self.shared();
                if shared.is_retired {
                    return Ok(());
                }
                (shared.wanted.clone(), shared.state.clone(), shared.patch())
            };
            cluster.term.check()?;
            match Box::pin(turn.patch::<Versioned>(&path, &version, patch)).await {
                Ok(written) => {
                    *version = written.metadata.resource_version;
                    self.shared().note_written(report, state);
                    return Ok(());
                }
                Err(failure) if failure.is_conflict() => {
                    let found: Versioned = Box::pin(cluster.api.get(Queue::Status, &path, api::TIMEOUT)).await?;
                    self.shared().is_retired |= found.metadata.uid != self.uid;
                    *version = found.metadata.resource_version;
                }
                Err(failure) => return Err(failure),
            }
        }
        Err(Fault::new("the Autoscaler kept changing while its status was written").into())
    }
}

impl Shared {
    fn patch(&self) -> Value {
        let text = |bytes: &Vec<u8>| BASE64_STANDARD.encode(bytes);
        let mut status = json!(self.wanted);
        status["saved"] = json!(Saved {
            spec: self.spec.as_deref().map(Into::into),
            controller: self.state.as_ref().map(|state| text(&state.controller)),
            shadow: self.state.as_ref().and_then(|state| state.shadow.as_ref()).map(text),
        });
        json!({"status": status})
    }

    fn note_written(&mut self, report: Option<Box<Report>>, state: Option<State>) {
        (self.is_saved, self.written_at) = (state == self.state, Some(Instant::now()));
        if let Some(report) = report {
            // A turn may have ended during the write.
            self.wanted.take_if(|wanted| wanted.says_the_same_as(&report));
            self.written = *report;
        }
    }
}

/// The reason and message of each fault and alert that has just begun.
fn warnings(report: &Report, earlier: &Report) -> Vec<(String, String)> {
    let trouble = report.trouble().filter(|now| earlier.trouble().is_none_or(|before| before.reason != now.reason));
    let alerts = report.alerts.iter().filter(|alert| !earlier.alerts.contains(alert)).map(|alert| {
        let capitalized = |word: &str| word[..1].to_uppercase() + &word[1..];
        let why = report.explanation.as_deref().unwrap_or_default();
        (alert.split('_').map(capitalized).collect(), format!("Alert {alert}. {why}"))
    });
    trouble.map(|trouble| (trouble.reason.clone(), trouble.message.clone())).into_iter().chain(alerts).collect()
}
