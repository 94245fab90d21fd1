//! Runs a program, never through a shell, within a time and a size.

use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use trimtab_config::HumanDuration;
use trimtab_config::spec::Words;

use crate::fault::Fault;

/// The most that a command may print, which is also what a pipe holds on Linux.
const MAX_OUTPUT: usize = 64 << 10;

pub struct Program {
    pub name: String,
    pub arguments: Vec<String>,
    /// Added to the daemon's own.
    pub environment: BTreeMap<String, String>,
    /// Where it runs, and where a name with a slash is found.
    pub folder: Arc<Path>,
}

impl Program {
    pub fn new(Words(name, arguments): &Words, folder: &Arc<Path>) -> Self {
        Self { name: name.clone(), arguments: arguments.clone(), environment: BTreeMap::new(), folder: folder.clone() }
    }

    /// Starts it as the leader of a process group, so that a signal reaches whatever it starts.
    pub fn start(&self, prepare: impl FnOnce(&mut Command)) -> Result<(Child, Group), Fault> {
        let mut command = Command::new(self.path());
        command.args(&self.arguments).envs(&self.environment).current_dir(&self.folder);
        prepare(command.stdin(Stdio::null()).process_group(0));
        let child = command.spawn().map_err(|error| Fault::caused(format!("cannot run {}", self.name), &error))?;
        let group = Group(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));
        Ok((child, group))
    }

    /// Runs it to a successful end, and gives what it printed.
    pub async fn output(&self, timeout: Duration) -> Result<String, Fault> {
        self.finish(Stdio::piped(), timeout).await
    }

    /// Runs it to a successful end, whatever it prints.
    pub async fn run(&self, timeout: Duration) -> Result<(), Fault> {
        self.finish(Stdio::null(), timeout).await.map(drop)
    }

    /// Says whether there is such a program, without running it.
    pub fn find(&self) -> Result<(), Fault> {
        let found = which::which(self.path());
        found.map(drop).map_err(|_| Fault::new(format!("{} is not a program that can be run", self.name)))
    }

    /// A fault that quotes the program, which may have repeated a password among its arguments.
    pub fn fault(&self, what: impl std::fmt::Display, said: &str) -> Fault {
        let values =
            self.arguments.iter().flat_map(|argument| [argument, argument.split_once('=').unzip().1.unwrap_or("")]);
        Fault::new(format!("{} {what}", self.name))
            .quoting(said, values.chain(self.environment.values().map(String::as_str)))
    }

    fn path(&self) -> PathBuf {
        if self.name.contains('/') { self.folder.join(&self.name) } else { PathBuf::from(&self.name) }
    }

    async fn finish(&self, stdout: Stdio, timeout: Duration) -> Result<String, Fault> {
        let (mut child, group) = self.start(|command| _ = command.stdout(stdout).stderr(Stdio::piped()))?;
        let (mut printed, mut complaints) = (Pipe::new(child.stdout.take()), Pipe::new(child.stderr.take()));
        let too_much = || self.fault(format!("printed more than {} KiB", MAX_OUTPUT >> 10), "");
        let mut deadline = std::pin::pin!(tokio::time::sleep(timeout));
        let status = loop {
            tokio::select! {
                status = child.wait() => break status.map_err(|error| Fault::caused(&self.name, &error))?,
                () = printed.read() => if printed.overflowed { return Err(too_much()) },
                () = complaints.read() => {}
                () = &mut deadline => {
                    return Err(self.fault(format!("did not end within {}", HumanDuration(timeout)), &complaints.text()));
                }
            }
        };
        // A script may leave replicas running in the background.
        group.release();
        printed.close();
        complaints.close();
        match status.success() {
            false => Err(self.fault(ending(status), &complaints.text())),
            true if printed.overflowed => Err(too_much()),
            true => Ok(printed.text()),
        }
    }
}

pub fn ending(status: ExitStatus) -> String {
    format!("ended with {status}")
}

/// A process group, which is killed if this is dropped.
pub struct Group(Option<Pid>);

impl Group {
    pub fn signal(&self, signal: Signal) {
        // It fails only if the group has already ended.
        let _ = self.0.map(|leader| kill_process_group(leader, signal));
    }

    pub fn is_alive(&self) -> bool {
        self.0.is_some_and(|leader| test_kill_process_group(leader).is_ok())
    }

    pub fn release(mut self) {
        self.0 = None;
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// The end of what a program has written to a pipe.
struct Pipe<R> {
    open: Option<R>,
    bytes: Vec<u8>,
    overflowed: bool,
}

impl<R: AsyncRead + AsFd + Unpin + Send + 'static> Pipe<R> {
    fn new(open: Option<R>) -> Self {
        Self { open, bytes: Vec::new(), overflowed: false }
    }

    async fn read(&mut self) {
        let Some(pipe) = &mut self.open else { return std::future::pending().await };
        if !matches!(pipe.read_buf(&mut self.bytes).await, Ok(1..)) {
            self.open = None;
        }
        if self.bytes.len() > MAX_OUTPUT {
            self.bytes.drain(..self.bytes.len() - MAX_OUTPUT / 2);
            self.overflowed = true;
        }
    }

    /// Takes what is left, without waiting for the end: a process in the background may hold the pipe for days.
    fn close(&mut self) {
        let Some(mut pipe) = self.open.take() else { return };
        self.bytes.reserve(MAX_OUTPUT + 1);
        if rustix::io::read(&pipe, rustix::buffer::spare_capacity(&mut self.bytes)) != Ok(0) {
            // Such a process would die of SIGPIPE if nobody read on.
            tokio::spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
        self.overflowed |= self.bytes.len() > MAX_OUTPUT;
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).trim_start_matches('\u{feff}').to_owned()
    }
}
