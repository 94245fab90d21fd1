//! The routes that answer in JSON.

use std::io;
use std::sync::Mutex;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{BATCH, View};
use crate::io::blocking::lock;
use crate::io::clock;
use crate::workload::Status;

fn text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every key is text")
}

/// The daemon's own fields, without their braces.
fn own(view: &View) -> String {
    let (version, unix_ms) = (env!("CARGO_PKG_VERSION"), clock::unix_ms());
    let (reload_failed, leadership) = (view.has_refused_reload(), text(&view.leadership_now()));
    format!(r#""version":"{version}","unix_ms":{unix_ms},"reload_failed":{reload_failed},"leadership":{leadership}"#)
}

pub fn daemon(view: &View) -> String {
    format!("{{{}}}\n", own(view))
}

/// The daemon's fields, and every workload as `each` writes it.
pub fn pieces(view: &View, each: fn(&Status) -> String) -> impl Iterator<Item = String> + use<> {
    let (head, all) = (format!(r#"{{{},"workloads":["#, own(view)), view.statuses.all());
    let batches = (0..all.len()).step_by(BATCH).map(move |start| {
        let batch: Vec<_> = all[start..].iter().take(BATCH).map(|status| each(&lock(status))).collect();
        format!("{}{}", if start > 0 { "," } else { "" }, batch.join(","))
    });
    [head].into_iter().chain(batches).chain(["]}\n".into()])
}

pub fn plain(status: &Status) -> String {
    text(status)
}

pub fn with_trend(status: &Status) -> String {
    let mut fields = text(status);
    fields.pop();
    format!(r#"{fields},"trend":{}}}"#, text(&status.history.trend()))
}

pub fn with_history(status: &Status) -> String {
    let (history, mut whole) = (&status.history, json!(status));
    let series = |times: Vec<i64>, counts: &[&str], columns: &mut dyn Iterator<Item = Vec<f32>>| {
        let mut series: Map<_, _> = counts.iter().map(|&name| (name.into(), columns.next().into())).collect();
        let readings: Value = status.readings.names().zip(columns).collect();
        series.extend([("unix_ms".into(), times.into()), ("readings".into(), readings)]);
        Value::from(series)
    };
    whole["history"] = series(history.times(), &["requested", "ready", "desired"], &mut history.columns());
    whole["day"] = series(history.day.times(), &["ready", "desired"], &mut history.day.columns());
    text(&whole) + "\n"
}

pub async fn changes(view: &View, status: &Mutex<Status>) -> io::Result<String> {
    let read = lock(status).changes.clone();
    let changes =
        view.replays.run(move || read.map_or(Ok(Vec::new()), |read| read()).map_err(io::Error::other)).await?;
    Ok(format!("{{\"changes\":{}}}\n", text(&changes)))
}
