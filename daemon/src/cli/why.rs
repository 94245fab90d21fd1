//! `trimtabd why`: the decision in force at a time, and the last change before it.

use std::process::ExitCode;

use jiff::ZonedDateTime;
use jiff::tz::TimeZone;
use serde::Serialize;
use trimtab_config::spec::Mode;

use super::subject::{self, Local, Subject};
use super::{print, time};
use crate::account::{Account, replay};
use crate::io::journal::printable;

/// After this many intervals without a decision, the daemon was not deciding.
const SILENT_INTERVALS: i64 = 4;

#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if nothing is on record for that time.")]
pub struct Options {
    #[command(flatten)]
    subject: subject::Options,
    /// Such as 03:12, "yesterday 3pm", "20m ago" or 2027-03-05T03:12:00+00:00. A time without a zone is local
    #[arg(long, value_name = "TIME", default_value = "now", allow_hyphen_values = true)]
    at: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Answer {
    workload: String,
    unix_ms: i64,
    decision: Option<Account>,
    last_change: Option<Account>,
    notes: Vec<String>,
}

pub async fn run(options: Options) -> Result<ExitCode, String> {
    let now = ZonedDateTime::now();
    let at = time::read(&options.at, &now).map_err(|problem| format!("--at: '{}': {problem}", options.at))?;
    let (asked_ms, now_ms) = (at.timestamp().as_millisecond(), now.timestamp().as_millisecond());
    let (mut answer, zone) = (Answer { unix_ms: asked_ms.min(now_ms), ..Answer::default() }, at.time_zone());
    if asked_ms > now_ms + 60_000 {
        answer.notes.push("The time that was asked for has yet to come, so this is the present.".into());
    }
    match options.subject.open().await? {
        Subject::Local(local) => answer.read_log(&local, zone)?,
        #[cfg(feature = "kubernetes")]
        Subject::Remote(remote) => {
            answer.workload = remote.name.clone();
            answer.read_status(remote.status().await?, zone)?;
        }
    }
    let text = if options.json { serde_json::json!(answer).to_string() } else { answer.in_words(zone) };
    print(text + "\n").map(|()| if answer.decision.is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Answer {
    fn read_log(&mut self, local: &Local, zone: &TimeZone) -> Result<(), String> {
        let log = local.log()?;
        // A workload that has left the file keeps its log.
        if log.is_empty() {
            local.check_name()?;
        }
        let moment = replay::moment(&log, self.unix_ms);
        self.workload = local.name.clone();
        match (&moment.in_force, moment.first_unix_ms) {
            (None, None) => self.notes.push(format!("No decision has been logged in {}.", local.state.display())),
            (None, Some(first)) => self.notes.push(format!("The log begins at {}.", time::shown(first, zone))),
            (Some(last), _) if self.unix_ms - last.unix_ms > SILENT_INTERVALS * i64::from(moment.interval_ms) => {
                let silence = time::length(self.unix_ms - last.unix_ms);
                self.notes.push(format!(
                    "Nothing was logged in the {silence} after that decision: the daemon was not running, could not read \
                     the target, or could not write the log."
                ));
            }
            _ => {}
        }
        if let Some((unix_ms, next)) = moment.next_change {
            self.note_next(unix_ms, next.replicas, next.desired, zone);
        }
        self.note_mode(local.spec().map(|spec| spec.mode));
        if moment.is_damaged {
            self.notes.push("A part of the log is damaged, and is left out.".into());
        }
        (self.decision, self.last_change) = (moment.in_force, moment.changes.into_iter().rfind(Account::is_change));
        Ok(())
    }

    /// A status has the changes, the beginning and end of each hold, and the latest decision.
    #[cfg(feature = "kubernetes")]
    fn read_status(&mut self, status: trimtab_config::spec::status::Status, zone: &TimeZone) -> Result<(), String> {
        use base64::prelude::{BASE64_STANDARD, Engine};

        let packed = BASE64_STANDARD.decode(status.saved.changes.unwrap_or_default());
        let kept = crate::account::packed::unpack(&packed.map_err(|error| format!("status.saved.changes: {error}"))?)?;
        let (before, after): (Vec<_>, Vec<_>) = kept.into_iter().partition(|account| account.unix_ms <= self.unix_ms);
        let written_ms =
            status.last_update_time.and_then(|time| time.parse().ok()).map(jiff::Timestamp::as_millisecond);
        let latest = || {
            let (unix_ms, explanation) = (written_ms.filter(|&ms| ms <= self.unix_ms)?, status.explanation?);
            let (replicas, ready, desired) =
                (status.current_replicas?, status.ready_replicas?, status.desired_replicas?);
            let account = Account {
                unix_ms,
                replicas,
                ready,
                desired,
                reason: status.reason?,
                explanation,
                ..Account::default()
            };
            // The status's time is cut to the second, and it may show the last change, which is told more fully.
            Some(account)
                .filter(|it| after.is_empty() && before.last().is_none_or(|last| last.explanation != it.explanation))
        };
        let latest = latest();
        match (before.last(), after.first()) {
            _ if latest.is_some() => {}
            (None, Some(first)) => {
                self.notes.push(format!("The record begins at {}.", time::shown(first.unix_ms, zone)))
            }
            (None, None) => self.notes.push("The Autoscaler has no change on record.".into()),
            (Some(_), Some(_)) => self.notes.push("Decisions that left the count as it was are not kept.".into()),
            (Some(_), None) => {}
        }
        if let Some(next) = after.iter().find(|account| account.is_change()) {
            self.note_next(next.unix_ms, next.replicas, next.desired, zone);
        }
        self.note_mode(status.mode);
        self.decision = latest.or(before.last().cloned());
        self.last_change = before.into_iter().rfind(Account::is_change);
        Ok(())
    }

    fn note_mode(&mut self, mode: Option<Mode>) {
        if mode == Some(Mode::Shadow) {
            self.notes.push("It is now in shadow, where its counts are those of a modelled fleet.".into());
        }
    }

    fn note_next(&mut self, unix_ms: i64, from: u32, to: u32, zone: &TimeZone) {
        self.notes.push(format!("The next change, from {from} to {to}, was at {}.", time::shown(unix_ms, zone)));
    }

    fn in_words(&self, zone: &TimeZone) -> String {
        let mut lines = vec![format!("{} at {}", self.workload, time::shown(self.unix_ms, zone))];
        let mut tell = |title: &str, account: &Account| {
            let cause = account.rule.as_ref().filter(|_| account.is_change()).map(|rule| format!(", by {rule}"));
            lines.push(String::new());
            lines.push(format!("{title} at {}{}:", time::shown(account.unix_ms, zone), cause.unwrap_or_default()));
            lines.extend(account.explanation.lines().map(|line| format!("  {line}")));
            let readings = account.readings.iter().map(|(name, &value)| crate::account::reading(name, value));
            let facts: Vec<_> = readings.chain([format!("{} of {} ready", account.ready, account.replicas)]).collect();
            lines.push(format!("    read {}", facts.join(", ")));
        };
        match (&self.decision, &self.last_change) {
            (None, _) => lines.push("No decision is on record for that time.".into()),
            (Some(decision), Some(change)) if decision == change => tell("The decision in force is a change,", change),
            (Some(decision), change) => {
                tell("The decision in force was made", decision);
                match change {
                    Some(change) => tell("The last change was", change),
                    None => lines.extend([String::new(), "No earlier change is on record.".into()]),
                }
            }
        }
        lines.extend(self.notes.first().map(|_| String::new()).into_iter().chain(self.notes.clone()));
        lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
    }
}
