//! The daemon's messages, on standard error. A reader that stalls loses messages, and delays no decision.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Sender, SyncSender};
use std::time::Duration;

const MAX_WAITING: usize = 4096;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

enum Message {
    Line(String),
    Flush(Sender<()>),
}

static DROPPED: AtomicU64 = AtomicU64::new(0);
static WRITER: LazyLock<SyncSender<Message>> = LazyLock::new(|| {
    let (sender, messages) = mpsc::sync_channel(MAX_WAITING);
    std::thread::spawn(move || messages.into_iter().for_each(write));
    sender
});

fn write(message: Message) {
    let put = |line: &str| drop(io::stderr().write_all(line.as_bytes()));
    match message {
        Message::Line(line) => put(&line),
        Message::Flush(done) => drop(done),
    }
    if let dropped @ 1.. = DROPPED.swap(0, Ordering::Relaxed) {
        put(&stamped(format_args!("{dropped} messages were dropped, as standard error was not being read")));
    }
}

fn stamped(text: impl Display) -> String {
    format!("{:.0} {}\n", jiff::Timestamp::now(), printable(&text.to_string()))
}

/// Writes one line, after the time.
pub fn note(text: impl Display) {
    if WRITER.try_send(Message::Line(stamped(text))).is_err() {
        DROPPED.fetch_add(1, Ordering::Relaxed);
    }
}

/// Waits briefly for every line to be written.
pub fn flush() {
    let (done, wait) = mpsc::channel();
    if WRITER.try_send(Message::Flush(done)).is_ok() {
        let _ = wait.recv_timeout(FLUSH_TIMEOUT);
    }
}

/// Escapes whatever would begin a line or steer a terminal.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { line.extend(character.escape_default()) } else { line.push(character) }
    }
    line
}
