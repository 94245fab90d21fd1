//! A decision log in two files, which together stay within a size.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::io::file::if_present;

#[derive(Default)]
pub struct Log {
    /// The file's length after the latest append, if the next entries can follow on from it.
    length: Option<u64>,
}

impl Log {
    /// Makes the next append begin with a segment.
    pub const fn interrupt(&mut self) {
        self.length = None;
    }

    /// The file is opened each time: thousands of workloads then hold no descriptors, and it may be moved at will.
    pub fn append(
        &mut self,
        path: &Path,
        max_bytes: u64,
        segment: &dyn Fn() -> Vec<u8>,
        entries: &[u8],
    ) -> io::Result<()> {
        let expected = self.length.take();
        let open = || File::options().append(true).create(true).open(path);
        let mut file = open()?;
        let mut length = file.metadata()?.len();
        let with_segment = || [&segment(), entries].concat();
        let mut bytes = if expected == Some(length) { entries.to_vec() } else { with_segment() };
        if length > 0 && length + bytes.len() as u64 > max_bytes / 2 {
            fs::rename(path, path.with_added_extension("1"))?;
            (file, length, bytes) = (open()?, 0, with_segment());
        }
        // Cutting off half a record needs no space, so it works on a full disk.
        file.write_all(&bytes).inspect_err(|_| drop(file.set_len(length)))?;
        self.length = Some(length + bytes.len() as u64);
        Ok(())
    }
}

/// Both files, the older first. The newer is opened first, so that a rotation meanwhile loses nothing.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (newer, older) = (if_present(File::open(path))?, if_present(File::open(path.with_added_extension("1")))?);
    let inode = |file: &Option<File>| Some(file.as_ref()?.metadata().ok()?.ino());
    let older = if inode(&older) == inode(&newer) { None } else { older };
    let mut log = Vec::new();
    older.iter().chain(&newer).try_for_each(|mut file| file.read_to_end(&mut log).map(drop))?;
    Ok(log)
}
