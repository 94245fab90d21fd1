//! `holds/NAME` in the state folder. The commands write them and the daemon reads them. Every function blocks.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use trimtab_config::spec::Hold;

use crate::holds::Order;
use crate::io::file::{self, if_present};

const MAX_BYTES: usize = 4096;
/// Two changes this close together may leave a folder with the same time.
const COARSEST_TIME: Duration = Duration::from_secs(3);

pub struct HoldFiles {
    path: PathBuf,
    /// The folder's time of change when it was last read, if that was not too recent to go by.
    read_as_of: Option<SystemTime>,
}

impl HoldFiles {
    pub fn new(state: &Path) -> Self {
        Self { path: state.join("holds"), read_as_of: None }
    }

    /// Every workload's, by its name, unless nothing has changed since the last call.
    pub fn news(&mut self) -> io::Result<Option<BTreeMap<String, Order>>> {
        let Some(changed) = if_present(fs::metadata(&self.path).and_then(|folder| folder.modified()))? else {
            return Ok(Some(BTreeMap::new()));
        };
        if self.read_as_of.take() == Some(changed) {
            self.read_as_of = Some(changed);
            return Ok(None);
        }
        let (mut orders, mut is_settled) = (BTreeMap::new(), changed.elapsed().is_ok_and(|age| age > COARSEST_TIME));
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            let stem = entry.file_name().to_string_lossy().into_owned();
            let Some(found) = if_present(entry.metadata())?.filter(|_| !stem.starts_with('.')) else { continue };
            let order = match if_present(file::read(&entry.path(), MAX_BYTES)) {
                Ok(None) => continue,
                Ok(Some(bytes)) => Order::read(&String::from_utf8_lossy(&bytes), found.mtime() * 1000).0,
                Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                    Order::unclear(error, found.mtime() * 1000)
                }
                Err(error) => return Err(error),
            };
            // Someone may be mending it in place.
            is_settled &= order.fault.is_none();
            orders.insert(percent_encoding::percent_decode_str(&stem).decode_utf8_lossy().into_owned(), order);
        }
        self.read_as_of = is_settled.then_some(changed);
        Ok(Some(orders))
    }

    pub fn write(&self, stem: &str, hold: Hold) -> io::Result<()> {
        let state = self.path.with_file_name(".");
        fs::create_dir_all(self.path.parent().unwrap_or(&state))?;
        match fs::create_dir(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
            Ok(()) => {
                // Made under sudo, it must still be open to the daemon and to whoever may write the state folder.
                let like = fs::metadata(&state)?;
                let _ = std::os::unix::fs::chown(&self.path, Some(like.uid()), Some(like.gid()))
                    .or_else(|_| std::os::unix::fs::chown(&self.path, None, Some(like.gid())));
                fs::set_permissions(&self.path, like.permissions())?;
                File::open(&state)?.sync_all()?;
            }
        }
        let draft = self.path.join(format!(".{}", std::process::id()));
        if_present(fs::remove_file(&draft))?;
        let written = File::create_new(&draft).and_then(|mut file| {
            writeln!(file, "{hold}")?;
            file.set_permissions(fs::Permissions::from_mode(0o644))?;
            file.sync_all()
        });
        written
            .and_then(|()| fs::rename(&draft, self.path.join(stem)))
            .inspect_err(|_| drop(fs::remove_file(&draft)))?;
        File::open(&self.path)?.sync_all()
    }

    /// Gives whether there was one.
    pub fn remove(&self, stem: &str) -> io::Result<bool> {
        let removed = if_present(fs::remove_file(self.path.join(stem)))?;
        removed.map_or(Ok(false), |()| File::open(&self.path)?.sync_all().map(|()| true))
    }
}
