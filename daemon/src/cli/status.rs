//! `trimtabd status`: a running daemon's `/status`, as a table.

use std::process::ExitCode;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde_json::Value;
use trimtab_config::HumanDuration;
use trimtab_config::spec::{DEFAULT_LISTEN, Http};

use super::{UNMODELLED, print, time};
use crate::io::Pools;
use crate::io::http::Endpoint;
use crate::io::journal::printable;
use crate::workload::Attainment;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 256 << 20;
const COLUMNS: [&str; 8] = ["WORKLOAD", "MODE", "REQUESTED", "READY", "DESIRED", "REASON", "AGE", "ALERTS"];

#[derive(clap::Args)]
pub struct Options {
    /// Where the daemon listens
    #[arg(default_value = DEFAULT_LISTEN)]
    address: String,
    /// Also print each workload's explanation
    #[arg(long)]
    explain: bool,
    /// Print the JSON as it is served
    #[arg(long, conflicts_with = "explain")]
    json: bool,
}

pub async fn run(options: Options) -> Result<ExitCode, String> {
    let scheme = if options.address.contains("://") { "" } else { "http://" };
    let url = format!("{scheme}{}/status", options.address.trim_end_matches('/'));
    let endpoint = Endpoint::new(&Http { url, ..Http::default() }, "".as_ref(), TIMEOUT, &mut Pools::default());
    let endpoint = endpoint.map_err(|error| error.to_string())?;
    let body = endpoint.get("application/json", MAX_BYTES).await.map_err(|fault| fault.in_full())?;
    let status: Value = serde_json::from_slice(&body).unwrap_or_default();
    let workloads =
        status["workloads"].as_array().ok_or_else(|| format!("{}: is not a trimtabd", endpoint.server()))?;
    let outcome = if status["leadership"]["problem"].is_null() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    if options.json {
        return print(body).map(|()| outcome);
    }
    let mut lines = table(workloads.iter().map(|workload| row(workload, &status["unix_ms"])));
    let notes: Vec<_> = workloads.iter().flat_map(|workload| notes(workload, options.explain)).collect();
    if !notes.is_empty() {
        lines.extend([String::new()].into_iter().chain(notes));
    }
    if status["reload_failed"] == true {
        lines.push("\nThe latest reload was refused, so the earlier configuration is running.".into());
    }
    let leadership = &status["leadership"];
    if leadership["role"] == "standby" {
        lines.push(format!(
            "\nThis replica is a standby, as {} leads and has the workloads.",
            cell(&leadership["leader"])
        ));
    } else if outcome != ExitCode::SUCCESS {
        lines.push(format!("\nerror: this replica scales nothing: {}", cell(&leadership["problem"])));
    }
    print(lines.join("\n") + "\n").map(|()| outcome)
}

fn cell(value: &Value) -> String {
    match value {
        Value::String(text) => printable(text),
        Value::Array(items) if !items.is_empty() => items.iter().map(cell).collect::<Vec<_>>().join(","),
        Value::Number(number) => number.to_string(),
        _ => "-".into(),
    }
}

fn row(workload: &Value, now_ms: &Value) -> [String; COLUMNS.len()] {
    let decision = &workload["decision"];
    let age = now_ms
        .as_i64()
        .zip(decision["unix_ms"].as_i64())
        .map(|(now, then)| format!("{}s", now.saturating_sub(then) / 1000));
    let [name, mode, requested, ready] = ["name", "mode", "requested", "ready"].map(|key| &workload[key]);
    [name, mode, requested, ready, &decision["desired"], &decision["reason"], &age.into(), &decision["alerts"]]
        .map(cell)
}

fn table(rows: impl Iterator<Item = [String; COLUMNS.len()]>) -> Vec<String> {
    let rows: Vec<_> = [COLUMNS.map(String::from)].into_iter().chain(rows).collect();
    let widths: Vec<_> =
        (0..COLUMNS.len()).map(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0)).collect();
    let padded =
        |row: &[String; _]| row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>();
    rows.iter().map(|row| padded(row).trim_end().to_owned()).collect()
}

fn notes(workload: &Value, explain: bool) -> Vec<String> {
    let problems = workload["problems"].as_object().into_iter().flatten();
    let mut notes: Vec<_> = problems.map(|(place, problem)| format!("{place}: error: {}", cell(problem))).collect();
    if let Ok(objective) = serde_json::from_value::<Attainment>(workload["objective"].clone()) {
        let met =
            objective.in_words().zip(objective.budget_left).map(|((achieved, in_words), left)| match left < 0.0 {
                true => format!(
                    "{achieved} achieved, with the budget spent {:.1} times",
                    ((1.0 - left) * 10.0).ceil() / 10.0
                ),
                false => format!("{achieved} achieved, with {in_words} of the budget left"),
            });
        notes.push(format!("objective {}: {}", objective.stated, met.as_deref().unwrap_or("no requests counted yet")));
        notes.extend(objective.note.map(|note| format!("warning: {note}")));
    }
    if let Some(until_unix_ms) = workload["hold"]["until_unix_ms"].as_i64() {
        notes.push(format!("held until {}", time::shown(until_unix_ms, &TimeZone::system())));
    }
    notes.extend(shadow_cost(&workload["shadow"]));
    if let Some(full @ 1..) = workload["shadow"]["saturated_seconds"].as_f64().map(|seconds| seconds as u64) {
        let time = HumanDuration(Duration::from_secs(full));
        notes.push(format!(
            "warning: the real fleet was full for {time}, which hid demand, so that is only a lower bound"
        ));
    }
    let unmodelled = workload["shadow"]["unmodelled"].as_array().into_iter().flatten();
    notes.extend(unmodelled.map(|name| format!("warning: {} {UNMODELLED}", cell(name))));
    let explanation = workload["decision"]["explanation"].as_str().filter(|_| explain);
    notes.extend(explanation.into_iter().flat_map(str::lines).map(String::from));
    notes.iter().map(|note| format!("{}: {}", cell(&workload["name"]), printable(note))).collect()
}

fn shadow_cost(shadow: &Value) -> Option<String> {
    let share =
        |part: &str, whole: &str| Some(shadow[part].as_f64()? / shadow[whole].as_f64().filter(|&whole| whole > 0.0)?);
    let (modelled, real) = (share("replica_seconds", "seconds")?, share("real_replica_seconds", "seconds")?);
    let time = HumanDuration(Duration::from_secs(shadow["seconds"].as_f64()? as u64));
    if shadow["unmodelled"].get(0).is_some() {
        return Some(format!(
            "its cost cannot be told: in {time} it asked for {modelled:.1} replicas on average where {real:.1} ran"
        ));
    }
    let loss = share("lost", "offered").map(|loss| format!(", and lost {:.3}% of the work", 100.0 * loss));
    let bound = if shadow["saturated_seconds"].as_f64() > Some(0.0) { "at least " } else { "" };
    let most = share("most_replica_seconds", "seconds").filter(|most| bound.is_empty() && most - modelled >= 0.1);
    let most = most.map(|most| format!(", or up to {most:.1} if a replica bears no more than it has so far"));
    Some(format!(
        "in {time} it would have run {bound}{modelled:.1} replicas on average where {real:.1} ran{}",
        [most, loss].into_iter().flatten().collect::<String>()
    ))
}
