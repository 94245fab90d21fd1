//! The commands. An `Err` from one is printed, and the exit status is then [`REFUSED`].

pub mod check;
pub mod compile;
pub mod run;
pub mod status;

use std::io::{ErrorKind, Write};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The same status as for a mistake on the command line.
pub const REFUSED: u8 = 2;

const UNMODELLED: &str = "is read from the real fleet, as the policy says too little to model it, so it may mislead";

/// While a server hangs, every workload that reads it holds a socket, and the usual 1,024 would starve the others.
pub fn raise_descriptor_limit() {
    const WANTED: u64 = 65_536;
    let limit = getrlimit(Resource::Nofile);
    let current = limit.current.map(|current| current.max(limit.maximum.unwrap_or(WANTED).min(WANTED)));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
}

/// A reader that has left, such as `head`, is no error.
fn print(bytes: impl AsRef<[u8]>) -> Result<(), String> {
    let mut stdout = std::io::stdout();
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("standard output: {error}")),
        _ => Ok(()),
    }
}
