//! Writing a controller's decision log.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
#[cfg(target_os = "linux")]
use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
use trimtab::log::{self, Event};
use trimtab::{Decision, Error, Heap, Observation};

use crate::convert::refused;

type Core = trimtab::Controller<Heap>;

const SINK: &str = "trimtab._logs.sink";

/// Appends records, and knows when the next must begin a segment. A failed write only warns, so decisions go on.
///
/// A file is measured and written without letting go of the GIL, so controllers that share one take turns.
pub struct Log {
    /// A stream, or the claim on the file at `path`.
    target: Py<PyAny>,
    path: Option<PathBuf>,
    /// With its inode.
    file: Option<(File, u64)>,
    /// The length at which this controller left the file, if its segment can go on from there.
    end: Option<u64>,
    buffer: Vec<u8>,
    filled: usize,
}

impl Log {
    /// Begins a segment in `target`, a path or a binary file.
    pub fn open(target: &Bound<PyAny>, core: &Core) -> PyResult<Self> {
        let py = target.py();
        let (target, path) = py.import(SINK)?.call_method1("open_sink", (target,))?.extract()?;
        let mut log = Self { target, path, file: None, end: None, buffer: vec![0; 4096], filled: 0 };
        let length = log.begin(py, core);
        log.write(py, length).map(|()| log)
    }

    /// Steps `core`. A segment that is due holds the state before the step.
    pub fn step(&mut self, py: Python, core: &mut Core, seen: &Observation) -> PyResult<Decision> {
        let length = self.begin(py, core);
        let decision = core.step(seen).map_err(refused)?;
        self.put(|buffer| log::step(seen, &decision, buffer));
        self.write(py, length).map(|()| decision)
    }

    pub fn event(&mut self, py: Python, core: &Core, event: Event, t_ms: i64, replicas: u32) -> PyResult<()> {
        let length = self.begin(py, core);
        self.put(|buffer| log::event(event, t_ms, replicas, buffer));
        self.write(py, length)
    }

    /// Has the next record begin a segment, since the state has changed other than by a step.
    pub fn interrupt(&mut self) {
        self.end = None;
    }

    /// Starts what is written next, with a segment if one is due, and gives the file's length.
    fn begin(&mut self, py: Python, core: &Core) -> PyResult<u64> {
        let length = self.length(py);
        self.filled = 0;
        if !length.as_ref().is_ok_and(|&length| self.end == Some(length)) {
            self.put(|buffer| log::segment(core, buffer));
        }
        length
    }

    /// A stream's is always 0. A file is opened again if it has been rotated.
    fn length(&mut self, py: Python) -> PyResult<u64> {
        let Some(path) = &self.path else { return Ok(0) };
        if let (Ok((inode, length)), Some((_, opened))) = (inode_and_length(path), &self.file)
            && inode == *opened
        {
            return Ok(length);
        }
        (self.file, self.end) = (None, None);
        self.target = py.import(SINK)?.call_method1("claim", (path,))?.unbind();
        let (inode, length) = inode_and_length(path)?;
        self.file = Some((File::options().append(true).open(path)?, inode));
        Ok(length)
    }

    /// The core's writers fail only for lack of room.
    fn put(&mut self, write: impl Fn(&mut [u8]) -> Result<usize, Error>) {
        loop {
            match write(&mut self.buffer[self.filled..]) {
                Ok(length) => return self.filled += length,
                Err(_) => self.buffer.resize(2 * self.buffer.len(), 0),
            }
        }
    }

    fn write(&mut self, py: Python, length: PyResult<u64>) -> PyResult<()> {
        let (bytes, stream) = (&self.buffer[..self.filled], self.target.bind(py));
        let end = length.and_then(|length| match &mut self.file {
            Some((file, _)) => Ok(file.write_all(bytes).map(|()| length + bytes.len() as u64)?),
            None => write_stream(stream, bytes).map(|()| 0),
        });
        self.end = end.as_ref().ok().copied();
        match end {
            Err(error) if error.is_instance_of::<PyOSError>(py) || error.is_instance_of::<PyValueError>(py) => {
                py.import(SINK)?.call_method1("warn_of_loss", (error,)).map(drop)
            }
            end => end.map(drop),
        }
    }
}

fn write_stream(stream: &Bound<PyAny>, bytes: &[u8]) -> PyResult<()> {
    let written = stream.call_method1(intern!(stream.py(), "write"), (bytes,))?.extract().unwrap_or(bytes.len());
    if written < bytes.len() {
        return Err(PyOSError::new_err(format!("only {written} of {} bytes could be written", bytes.len())));
    }
    stream.getattr_opt(intern!(stream.py(), "flush"))?.map_or(Ok(()), |flush| flush.call0().map(drop))
}

fn inode_and_length(path: &Path) -> io::Result<(u64, u64)> {
    // Asking for a file's times as well would make Linux store new ones at the next write, which doubles its cost.
    #[cfg(target_os = "linux")]
    if let Ok(found) = statx(CWD, path, AtFlags::empty(), StatxFlags::INO | StatxFlags::SIZE) {
        return Ok((found.stx_ino, found.stx_size));
    }
    #[cfg(unix)]
    return path.metadata().map(|found| (std::os::unix::fs::MetadataExt::ino(&found), found.len()));
    #[cfg(not(unix))]
    path.metadata().map(|found| (0, found.len()))
}
