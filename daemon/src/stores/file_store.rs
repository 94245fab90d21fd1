//! When a workload's files are written, and how long a decision waits for that.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};
use trimtab::Decision;

use super::files::Files;
use super::latest::{self, Mark};
use super::{Record, Recorded, Saved, Store};
use crate::account::{Changes, replay};
use crate::fault::Fault;
use crate::io::blocking::{Limiter, lock};

/// The longest that a decision waits for the disk before it is carried out.
const PATIENCE: Duration = Duration::from_secs(1);
const CLOSING_PATIENCE: Duration = Duration::from_secs(20);
const SNAPSHOT: &str = "cannot write the snapshot";
const LOG: &str = "cannot write the log or the latest state";

/// Work on the disk that goes on by itself once nobody waits for it.
#[derive(Default)]
struct Job {
    running: Option<JoinHandle<io::Result<()>>>,
    fault: Option<Fault>,
}

impl Job {
    fn start(&mut self, limiter: &Limiter, work: impl FnOnce() -> io::Result<()> + Send + 'static) {
        let limiter = limiter.clone();
        self.running = Some(tokio::spawn(async move { limiter.run(work).await }));
    }

    /// Gives whether it has ended by `deadline`.
    async fn ends_by(&mut self, deadline: Instant, what: &str) -> bool {
        let Some(running) = &mut self.running else { return true };
        if !running.is_finished() && deadline <= Instant::now() {
            return false;
        }
        let Ok(outcome) = timeout_at(deadline, running).await else { return false };
        self.fault = outcome.unwrap_or_else(|panic| Err(panic.into())).err().map(|error| Fault::caused(what, &error));
        self.running = None;
        true
    }
}

pub struct FileStore {
    files: Arc<Files>,
    writing: Job,
    syncing: Job,
    /// When a snapshot was last sent to the disk, and to which generation of the folder.
    synced: Option<(Instant, u32)>,
    /// That snapshot.
    replacing: Mark,
    /// Whether the previous record was dropped, as the one before it was still being written.
    skipped: bool,
}

impl FileStore {
    pub fn new(files: Files) -> Self {
        let (writing, syncing, synced, replacing, skipped) = Default::default();
        Self { files: files.into(), writing, syncing, synced, replacing, skipped }
    }

    async fn keep(&mut self, mut record: Record, must_sync: bool, patience: Duration) -> Result<(), Fault> {
        let (now, disk) = (Instant::now(), self.files.disk.clone());
        let (deadline, every) = (now + patience, lock(&disk.limits).snapshot_every);
        let sync_deadline = if must_sync { deadline } else { now };

        let is_free = self.syncing.ends_by(sync_deadline, SNAPSHOT).await;
        if must_sync || record.begins_segment || self.syncing.fault.is_some() {
            self.synced = None;
        }
        let (on_disk, generation) = (*lock(&self.files.on_disk), disk.generation.load(Ordering::Relaxed));
        let is_due = self.synced.is_none_or(|(then, earlier)| now >= then + every || earlier != generation);
        if is_free && is_due && on_disk.is_some() {
            let (files, state) = (self.files.clone(), record.state.clone());
            (self.synced, self.replacing) = (Some((now, generation)), latest::mark(&state.controller));
            self.syncing.start(&disk.syncs, move || files.sync(&state, must_sync));
        }

        record.begins_segment |= self.skipped;
        self.skipped = !self.writing.ends_by(deadline, LOG).await;
        if self.skipped {
            return Err(Fault::new("the disk is not keeping up, so decisions are not being logged"));
        }
        // While zero is asked for again and again, a slow disk has more than one turn to keep that.
        self.files.keeps_zero.fetch_and(record.idles, Ordering::Relaxed);
        let (files, follows) = (self.files.clone(), on_disk.map(|on_disk| [on_disk, self.replacing]));
        let limiter = if record.idles { &disk.syncs } else { &disk.writes };
        self.writing.start(limiter, move || files.write(&record, follows));
        self.writing.ends_by(deadline, LOG).await;
        self.syncing.ends_by(sync_deadline, SNAPSHOT).await;
        self.writing.fault.clone().or_else(|| self.syncing.fault.clone()).map_or(Ok(()), Err)
    }

    async fn with_files<T: Send + 'static>(&self, call: fn(&Files) -> io::Result<T>) -> io::Result<T> {
        let files = self.files.clone();
        self.files.disk.writes.run(move || call(&files)).await
    }
}

impl Store for FileStore {
    fn id(&self) -> String {
        self.files.id()
    }

    fn load(&mut self) -> BoxFuture<'_, Result<Option<Saved>, Fault>> {
        Box::pin(async {
            self.with_files(Files::load).await.map_err(|error| Fault::caused("cannot read the snapshot", &error))
        })
    }

    fn set_aside(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async { drop(self.with_files(Files::set_aside).await) })
    }

    fn last_logged(&mut self) -> BoxFuture<'_, Option<Decision>> {
        Box::pin(async { self.with_files(|files| Ok(files.last_logged())).await.ok().flatten() })
    }

    fn history(&mut self) -> BoxFuture<'_, Vec<u8>> {
        Box::pin(async { self.with_files(Files::history).await.unwrap_or_default() })
    }

    fn changes(&self) -> Option<Changes> {
        let files = self.files.clone();
        Some(Arc::new(move || {
            let log = files.whole_log().map_err(|error| format!("cannot read the log: {error}"))?;
            Ok(replay::moment(&log, i64::MAX).changes)
        }))
    }

    fn record(&mut self, record: Record) -> BoxFuture<'_, Recorded> {
        Box::pin(async {
            let idles = record.idles;
            let fault = self.keep(record, idles, PATIENCE).await.err();
            Recorded { fault, may_shrink: !idles || self.files.keeps_zero.load(Ordering::Relaxed) }
        })
    }

    fn close(&mut self, record: Record) -> BoxFuture<'_, Result<(), Fault>> {
        Box::pin(self.keep(record, true, CLOSING_PATIENCE))
    }

    fn discard(&mut self) -> BoxFuture<'_, Result<(), Fault>> {
        Box::pin(async {
            let deadline = Instant::now() + CLOSING_PATIENCE;
            self.writing.ends_by(deadline, LOG).await;
            self.syncing.ends_by(deadline, SNAPSHOT).await;
            self.with_files(Files::remove).await.map_err(|error| Fault::caused("cannot remove the files", &error))
        })
    }
}
