//! The state folder, with a few files for each workload.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io};

use trimtab_config::spec::Limits;

use super::Store;
use super::claim::Claim;
use super::file_store::FileStore;
use super::files::{Disk, Files};
use super::hold_files::HoldFiles;
use crate::holds::Holds;
use crate::io::blocking::lock;
use crate::io::{journal, names};

/// File systems allow 255 bytes, and the longest suffix is `.snapshot.refused`.
const MAX_STEM_BYTES: usize = 230;
const HOLDS_EVERY: Duration = Duration::from_millis(500);
const RENEW_EVERY: Duration = Duration::from_secs(1);

pub struct Folder {
    path: PathBuf,
    disk: Arc<Disk>,
    claim: Option<Arc<Mutex<Claim>>>,
}

impl Folder {
    /// Creates the folder if need be, and keeps any other daemon out of it.
    pub fn claim(path: &Path, limits: Limits) -> Result<Arc<Self>, String> {
        let claim = Claim::new(path).map_err(|error| format!("state: {}: {error}", path.display()))?;
        let disk = Disk::new(claim.id.clone(), limits).into();
        Ok(Arc::new(Self { path: path.into(), disk, claim: Some(Arc::new(claim.into())) }))
    }

    /// The folder as it is, for one who will only load from it.
    pub fn look_at(path: &Path, limits: Limits) -> Arc<Self> {
        Arc::new(Self { path: path.into(), disk: Disk::new(String::new(), limits).into(), claim: None })
    }

    /// Brings the folder back whenever it is removed. Ends, with the reason, only if another daemon has taken it.
    pub async fn keep(&self) -> String {
        let Some(claim) = &self.claim else { return std::future::pending().await };
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            let (claim, path) = (claim.clone(), self.path.clone());
            match self.disk.syncs.run(move || lock(&claim).renew(&path)).await {
                Ok(true) => {
                    self.disk.generation.fetch_add(1, Ordering::Relaxed);
                    journal::note(format_args!("state: {} was removed, and is written again", self.path.display()));
                }
                Err(error) if names::is_taken(&error) => return format!("state: {}: {error}", self.path.display()),
                // Each workload reports that it cannot write.
                Ok(false) | Err(_) => {}
            }
        }
    }

    /// Reads the holds now, and gives what goes on doing so. While they cannot be read, the known ones stand.
    pub fn follow_holds(&self, holds: Holds) -> impl Future<Output = ()> + use<> {
        let (mut files, mut was_failing) = (HoldFiles::new(&self.path), false);
        let mut read = move || match files.news() {
            Ok(news) => {
                was_failing = false;
                news.into_iter().for_each(|orders| holds.set_all(orders));
            }
            Err(error) if !std::mem::replace(&mut was_failing, true) => {
                journal::note(format_args!("state: error: cannot read the holds: {error}"));
            }
            Err(_) => {}
        };
        read();
        async move {
            loop {
                tokio::time::sleep(HOLDS_EVERY).await;
                let Ok(again) = tokio::task::spawn_blocking(move || (read(), read).1).await else { return };
                read = again;
            }
        }
    }

    /// A workload's decision log. It blocks.
    pub fn log(&self, stem: &str) -> io::Result<Vec<u8>> {
        Files::new(self.disk.clone(), self.path.join(stem)).whole_log()
    }

    /// Whether a daemon has claimed it.
    pub fn is_in_use(&self) -> bool {
        fs::File::open(&self.path).is_ok_and(|folder| folder.try_lock_shared().is_err())
    }

    pub fn set_limits(&self, limits: Limits) {
        *lock(&self.disk.limits) = limits;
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

    pub fn store(&self, stem: &str) -> Box<dyn Store> {
        Box::new(FileStore::new(Files::new(self.disk.clone(), self.path.join(stem))))
    }

    /// Removes the files of every workload whose stem is not wanted. Files of other kinds stay.
    pub async fn retain(&self, is_wanted: impl Fn(&str) -> bool) -> io::Result<()> {
        let path = self.path.clone();
        let names = move || fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>();
        let names = self.disk.syncs.run(names).await?;
        let stems: BTreeSet<_> = names.iter().filter_map(|name| Files::stem_of(name.to_str()?)).collect();
        for stem in stems.into_iter().filter(|stem| !is_wanted(stem)) {
            let files = Files::new(self.disk.clone(), self.path.join(stem));
            self.disk.syncs.run(move || files.remove()).await?;
        }
        Ok(())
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
