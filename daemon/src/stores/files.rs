//! One workload's files. Every method that touches them blocks.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use trimtab::Decision;
use trimtab_config::spec::Limits;

use super::latest::{self, Mark};
use super::log::{self, Log};
use super::{Record, Saved, State};
use crate::account::replay;
use crate::io::blocking::{Limiter, lock};
use crate::io::clock;
use crate::io::file::{self, if_present};

const MAX_STATE_BYTES: usize = 16 << 20;
const SUFFIXES: [&str; 9] =
    ["snapshot", "snapshot.new", "snapshot.refused", "shadow", "shadow.new", "latest", "log", "log.1", "history"];

/// What all the workloads of a folder share.
pub struct Disk {
    id: String,
    boot_id: Vec<u8>,
    pub limits: Mutex<Limits>,
    /// How often the folder has had to be made again.
    pub generation: AtomicU32,
    pub writes: Limiter,
    /// Syncs can take long, and must not hold up the writes.
    pub syncs: Limiter,
}

impl Disk {
    pub fn new(id: String, limits: Limits) -> Self {
        let (boot_id, writes, syncs) = (clock::boot_id().unwrap_or_default(), Limiter::new(2), Limiter::new(8));
        Self { id, boot_id, limits: limits.into(), generation: 0.into(), writes, syncs }
    }
}

pub struct Files {
    pub disk: Arc<Disk>,
    stem: PathBuf,
    log: Mutex<Log>,
    /// The snapshot on the disk. Until that has been read, no state is written.
    pub on_disk: Mutex<Option<Mark>>,
    /// Whether the state came from `NAME.latest`, so that the log has nothing to add.
    is_current: AtomicBool,
    /// Whether a restart would know that the daemon itself has asked for zero, even after a power cut.
    pub keeps_zero: AtomicBool,
}

impl Files {
    pub fn new(disk: Arc<Disk>, stem: PathBuf) -> Self {
        let (log, on_disk, is_current, keeps_zero) = Default::default();
        Self { disk, stem, log, on_disk, is_current, keeps_zero }
    }

    pub fn stem_of(file_name: &str) -> Option<&str> {
        let stem = SUFFIXES.iter().find_map(|suffix| file_name.strip_suffix(suffix)?.strip_suffix('.'));
        stem.filter(|stem| !stem.is_empty() && !stem.starts_with('.'))
    }

    pub fn id(&self) -> String {
        format!("{}/{}", self.disk.id, self.stem.file_name().unwrap_or_default().display())
    }

    fn path(&self, suffix: &str) -> PathBuf {
        self.stem.with_added_extension(suffix)
    }

    /// An error says nothing of what the files hold. Damage is for the core to find.
    pub fn load(&self) -> io::Result<Option<Saved>> {
        let read = |suffix| match file::read(&self.path(suffix), MAX_STATE_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Ok(Some(Vec::new())),
            outcome => if_present(outcome),
        };
        let snapshot = read("snapshot")?;
        let mark = latest::mark(snapshot.as_deref().unwrap_or_default());
        let latest = read("latest")?.and_then(|bytes| latest::parse(&bytes, &self.disk.boot_id, mark));
        self.is_current.store(latest.is_some(), Ordering::Relaxed);
        let saved = match (latest, snapshot) {
            (None, Some(controller)) => {
                Some(Saved { state: State { controller, shadow: read("shadow")? }, is_latest: false })
            }
            (latest, _) => latest,
        };
        *lock(&self.on_disk) = Some(mark);
        Ok(saved)
    }

    pub fn set_aside(&self) -> io::Result<()> {
        self.is_current.store(false, Ordering::Relaxed);
        fs::rename(self.path("snapshot"), self.path("snapshot.refused"))?;
        *lock(&self.on_disk) = Some(Mark::default());
        Ok(())
    }

    pub fn last_logged(&self) -> Option<Decision> {
        let max_bytes = lock(&self.disk.limits).log_bytes as usize;
        let last = |suffix| {
            let log = file::read(&self.path(suffix), max_bytes.max(MAX_STATE_BYTES)).ok()?;
            Some(replay::last_step(&log)?.decision())
        };
        if self.is_current.load(Ordering::Relaxed) { None } else { last("log").or_else(|| last("log.1")) }
    }

    pub fn whole_log(&self) -> io::Result<Vec<u8>> {
        log::read(&self.path("log"))
    }

    pub fn history(&self) -> io::Result<Vec<u8>> {
        file::read(&self.path("history"), MAX_STATE_BYTES)
    }

    pub fn write(&self, record: &Record, follows: Option<[Mark; 2]>) -> io::Result<()> {
        let latest = follows.map_or(Ok(()), |follows| {
            let file = latest::write(&self.path("latest"), &self.disk.boot_id, follows, &record.state)?;
            if record.idles {
                file.sync_data()?;
                self.keeps_zero.store(true, Ordering::Relaxed);
            }
            Ok(())
        });
        if let Some(history) = &record.history {
            // In place, as `NAME.latest` is. Only the page would miss it, and any fault shows in the other files too.
            let file = File::options().write(true).create(true).truncate(false).open(self.path("history"));
            let _ = file.and_then(|file| file.write_all_at(history, 0));
        }
        let (mut log, max_bytes) = (lock(&self.log), lock(&self.disk.limits).log_bytes);
        if record.begins_segment {
            log.interrupt();
        }
        if !record.entries.is_empty() {
            log.append(&self.path("log"), max_bytes, &record.segment, &record.entries)?;
        }
        latest
    }

    /// A crash in between leaves `NAME.shadow` there, which at worst has the controller forget its fleet once more.
    /// Unless it `must_last`, a power cut may leave the previous snapshot in its place.
    pub fn sync(&self, state: &State, must_last: bool) -> io::Result<()> {
        if let Some(shadow) = &state.shadow {
            file::replace(&self.path("shadow"), shadow)?;
        }
        file::replace(&self.path("snapshot"), &state.controller)?;
        *lock(&self.on_disk) = Some(latest::mark(&state.controller));
        if state.shadow.is_none() {
            if_present(fs::remove_file(self.path("shadow")))?;
        }
        if must_last { File::open(self.stem.with_file_name("."))?.sync_all() } else { Ok(()) }
    }

    pub fn remove(&self) -> io::Result<()> {
        SUFFIXES.iter().try_for_each(|suffix| if_present(fs::remove_file(self.path(suffix))).map(drop))
    }
}
