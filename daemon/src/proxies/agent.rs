//! Answers HAProxy's agent checks. Each sends a worker's port, and is told whether to use that worker.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::poll::Shared;
use crate::io::blocking::lock;

const PATIENCE: Duration = Duration::from_secs(1);
const AT_ONCE: usize = 256;
const MAX_LINE_BYTES: usize = 64;

pub async fn serve(shared: Arc<Shared>, listener: std::net::TcpListener) {
    let (Ok(listener), mut checks) = (TcpListener::from_std(listener), JoinSet::new()) else { return };
    loop {
        tokio::select! {
            Some(_) = checks.join_next() => {}
            accepted = listener.accept(), if checks.len() < AT_ONCE => match accepted {
                Ok((stream, _)) => _ = checks.spawn(timeout(PATIENCE, answer(shared.clone(), stream))),
                Err(_) => sleep(PATIENCE / 10).await,
            },
        }
    }
}

/// Saying nothing leaves the server as it is.
async fn answer(shared: Arc<Shared>, mut stream: TcpStream) -> io::Result<()> {
    let mut line = String::new();
    BufReader::with_capacity(MAX_LINE_BYTES, &mut stream).take(MAX_LINE_BYTES as u64).read_line(&mut line).await?;
    let port: u16 = line.trim().parse().map_err(io::Error::other)?;
    let is_ready =
        lock(&shared.state).workers.as_ref().map(|all| all.iter().any(|worker| worker.address.port() == port));
    // A server that is drained keeps the requests that it has.
    stream.write_all(is_ready.map_or(b"", |is_ready| if is_ready { b"up ready\n" } else { b"drain\n" })).await
}
