//! The state folder, with a few files for each workload.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};
use trimtab_config::spec::Limits;

use super::latest::{self, Mark};
use super::log::Log;
use super::{Record, Recorded, Saved, State, Store};
use crate::fault::Fault;
use crate::io::blocking::{Limiter, lock};
use crate::io::clock;
use crate::io::file::{self, if_present};

/// The longest that a decision waits for the disk before it is carried out.
const PATIENCE: Duration = Duration::from_secs(1);
const CLOSING_PATIENCE: Duration = Duration::from_secs(20);
const MAX_STATE_BYTES: usize = 16 << 20;
/// File systems allow 255 bytes, and the longest suffix is `.snapshot.refused`.
const MAX_STEM_BYTES: usize = 230;

pub struct Folder {
    path: PathBuf,
    /// The lock is on the folder itself, so it needs no space and ends with the process.
    _lock: Option<File>,
    boot_id: Option<Vec<u8>>,
    limits: Mutex<Limits>,
    writes: Limiter,
    /// Syncs can take long, and must not hold up the writes.
    syncs: Limiter,
}

impl Folder {
    /// Creates the folder if need be, and keeps any other daemon out of it.
    pub fn claim(path: &Path, limits: Limits) -> Result<Arc<Self>, String> {
        let refusal = |problem: &dyn std::fmt::Display| format!("state: {}: {problem}", path.display());
        let folder = fs::create_dir_all(path).and_then(|()| File::open(path)).map_err(|error| refusal(&error))?;
        // A command that a killed daemon was starting holds the lock until it has begun to run.
        for _ in 0..100 {
            match folder.try_lock() {
                Ok(()) => return Ok(Self::new(path, Some(folder), limits)),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
                Err(TryLockError::Error(error)) => return Err(refusal(&error)),
            }
        }
        Err(refusal(&"is in use by another trimtabd"))
    }

    /// The folder as it is, for one who will only load from it.
    pub fn look_at(path: &Path, limits: Limits) -> Arc<Self> {
        Self::new(path, None, limits)
    }

    fn new(path: &Path, _lock: Option<File>, limits: Limits) -> Arc<Self> {
        let (writes, syncs) = (Limiter::new(2), Limiter::new(8));
        Arc::new(Self { path: path.into(), _lock, boot_id: clock::boot_id(), limits: limits.into(), writes, syncs })
    }

    pub fn set_limits(&self, limits: Limits) {
        *lock(&self.limits) = limits;
    }

    /// What a workload's files are named after: its name, with whatever a path would act on percent-encoded.
    pub fn stem(name: &str) -> Result<String, String> {
        let mut stem = String::new();
        for character in name.chars() {
            match character.is_ascii_control() || "/\\%".contains(character) || (stem.is_empty() && character == '.') {
                true => stem += percent_encoding::percent_encode_byte(character as u8),
                false => stem.push(character),
            }
        }
        let fits = (1..=MAX_STEM_BYTES).contains(&stem.len());
        if fits { Ok(stem) } else { Err(format!("a name must have from 1 to {MAX_STEM_BYTES} bytes")) }
    }

    pub fn store(self: &Arc<Self>, stem: &str) -> Box<dyn Store> {
        let files = Files {
            folder: self.clone(),
            stem: self.path.join(stem),
            log: Mutex::default(),
            on_disk: Mutex::default(),
        };
        Box::new(FileStore {
            files: Arc::new(files),
            writing: Job::default(),
            syncing: Job::default(),
            synced_at: None,
            replacing: Mark::default(),
            skipped: false,
        })
    }
}

/// One workload's files. Every method blocks.
struct Files {
    folder: Arc<Folder>,
    stem: PathBuf,
    log: Mutex<Log>,
    on_disk: Mutex<Mark>,
}

impl Files {
    fn path(&self, suffix: &str) -> PathBuf {
        self.stem.with_added_extension(suffix)
    }

    fn load(&self) -> io::Result<Option<Saved>> {
        let read = |suffix| if_present(file::read(&self.path(suffix), MAX_STATE_BYTES));
        let snapshot = read("snapshot")?;
        let mark = latest::mark(snapshot.as_deref().unwrap_or_default());
        *lock(&self.on_disk) = mark;
        let latest = read("latest").ok().flatten().zip(self.folder.boot_id.as_ref());
        Ok(match (latest.and_then(|(bytes, boot_id)| latest::parse(&bytes, boot_id, mark)), snapshot) {
            (Some(state), _) => Some(Saved { state, is_latest: true }),
            (None, Some(controller)) => {
                Some(Saved { state: State { controller, shadow: read("shadow")? }, is_latest: false })
            }
            (None, None) => None,
        })
    }

    fn write(&self, record: &Record, follows: [Mark; 2]) -> io::Result<()> {
        let boot_id = self.folder.boot_id.as_deref().unwrap_or_default();
        let latest = latest::write(&self.path("latest"), boot_id, follows, &record.state);
        let (mut log, max_bytes) = (lock(&self.log), lock(&self.folder.limits).log_bytes);
        if record.begins_segment {
            log.interrupt();
        }
        if !record.entries.is_empty() {
            log.append(&self.path("log"), max_bytes, &record.segment, &record.entries)?;
        }
        latest
    }

    /// A crash in between leaves `NAME.shadow` there, which at worst has the controller forget its fleet once more.
    fn sync(&self, state: &State) -> io::Result<()> {
        if let Some(shadow) = &state.shadow {
            file::replace(&self.path("shadow"), shadow)?;
        }
        file::replace(&self.path("snapshot"), &state.controller)?;
        *lock(&self.on_disk) = latest::mark(&state.controller);
        if state.shadow.is_none() {
            if_present(fs::remove_file(self.path("shadow")))?;
        }
        File::open(&self.folder.path)?.sync_all()
    }
}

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

struct FileStore {
    files: Arc<Files>,
    writing: Job,
    syncing: Job,
    synced_at: Option<Instant>,
    /// The snapshot that was last sent to the disk.
    replacing: Mark,
    /// Whether the previous record was dropped, as the one before it was still being written.
    skipped: bool,
}

impl FileStore {
    async fn keep(&mut self, mut record: Record, must_sync: bool, patience: Duration) -> Result<(), Fault> {
        const SNAPSHOT: &str = "cannot write the snapshot";
        const LOG: &str = "cannot write the log or the latest state";
        let (now, folder) = (Instant::now(), self.files.folder.clone());
        let (deadline, every) = (now + patience, lock(&folder.limits).snapshot_every);
        let sync_deadline = if must_sync { deadline } else { now };

        let is_free = self.syncing.ends_by(sync_deadline, SNAPSHOT).await;
        if must_sync || record.begins_segment || self.syncing.fault.is_some() {
            self.synced_at = None;
        }
        let on_disk = *lock(&self.files.on_disk);
        if is_free && self.synced_at.is_none_or(|then| now >= then + every) {
            let (files, state) = (self.files.clone(), record.state.clone());
            (self.synced_at, self.replacing) = (Some(now), latest::mark(&state.controller));
            self.syncing.start(&folder.syncs, move || files.sync(&state));
        }

        record.begins_segment |= self.skipped;
        self.skipped = !self.writing.ends_by(deadline, LOG).await;
        if self.skipped {
            return Err(Fault::new("the disk is not keeping up, so decisions are not being logged"));
        }
        let (files, follows) = (self.files.clone(), [on_disk, self.replacing]);
        self.writing.start(&folder.writes, move || files.write(&record, follows));
        self.writing.ends_by(deadline, LOG).await;
        self.syncing.ends_by(sync_deadline, SNAPSHOT).await;
        self.writing.fault.clone().or_else(|| self.syncing.fault.clone()).map_or(Ok(()), Err)
    }
}

impl Store for FileStore {
    fn load(&mut self) -> BoxFuture<'_, Result<Option<Saved>, Fault>> {
        let files = self.files.clone();
        Box::pin(async {
            let loaded = self.files.folder.writes.run(move || files.load()).await;
            loaded.map_err(|error| Fault::caused("cannot read the snapshot", &error))
        })
    }

    fn set_aside(&mut self) -> BoxFuture<'_, ()> {
        let (from, to) = (self.files.path("snapshot"), self.files.path("snapshot.refused"));
        *lock(&self.files.on_disk) = Mark::default();
        Box::pin(async { drop(self.files.folder.writes.run(move || fs::rename(from, to)).await) })
    }

    fn record(&mut self, record: Record) -> BoxFuture<'_, Recorded> {
        let must_sync = record.shrinks;
        Box::pin(self.keep(record, must_sync, PATIENCE).map(Recorded::from))
    }

    fn close(&mut self, record: Record) -> BoxFuture<'_, Result<(), Fault>> {
        Box::pin(self.keep(record, true, CLOSING_PATIENCE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_the_folder_or_take_another_one_s_files() {
        let stems = ["mail-1.eu", "../x", "..", "a/b", "a%2Fb", "é \n"].map(|name| Folder::stem(name).unwrap());
        assert_eq!(stems, ["mail-1.eu", "%2E.%2Fx", "%2E.", "a%2Fb", "a%252Fb", "é %0A"]);
        assert!(Folder::stem("").is_err() && Folder::stem(&"/".repeat(80)).is_err());
    }
}
