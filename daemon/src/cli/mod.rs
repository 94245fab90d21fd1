//! The commands. An `Err` from one is printed, and the exit status is then [`REFUSED`].

pub mod check;
pub mod compile;
#[cfg(feature = "kubernetes")]
pub mod kubernetes;
pub mod run;
pub mod status;

use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::sync::Arc;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::signal::unix;

use crate::io::journal;
use crate::server::{self, View};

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

fn listen_for(signal: Signal) -> Result<unix::Signal, String> {
    unix::signal(signal.as_raw().into()).map_err(|error| error.to_string())
}

/// The first request is answered once the caller waits for something.
async fn serve(address: SocketAddr, view: Arc<View>) -> Result<(), String> {
    let unavailable = |error| format!("listen: {address}: {error}");
    let listener = TcpListener::bind(address).await.map_err(unavailable)?;
    journal::note(format_args!("serving on http://{}/", listener.local_addr().map_err(unavailable)?));
    tokio::spawn(server::serve(listener, view));
    Ok(())
}

/// A reader that has left, such as `head`, is no error.
fn print(bytes: impl AsRef<[u8]>) -> Result<(), String> {
    let mut stdout = std::io::stdout();
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("standard output: {error}")),
        _ => Ok(()),
    }
}
