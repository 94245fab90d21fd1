//! `trimtabd hold` and `trimtabd release`. Each leaves its order where the daemon looks, and waits to see it obeyed.

use std::process::ExitCode;
use std::time::Duration;

use jiff::tz::TimeZone;
use tokio::time::{sleep, timeout};
use trimtab_config::HumanDuration;
use trimtab_config::spec::{Hold, Mode, Target};

use super::subject::{self, Local, Subject};
use super::{print, time};
use crate::account::replay;
use crate::io::clock;
use crate::io::journal::printable;
use crate::stores::HoldFiles;

const PATIENCE: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    subject: subject::Options,
    /// The count to keep, even outside the policy's min and max. Without it, the count is left as it is
    #[arg(long, value_name = "COUNT")]
    replicas: Option<u32>,
    /// How long the hold lasts, such as 30m or 2h
    #[arg(long = "for", value_name = "DURATION", default_value_t = HumanDuration(Hold::USUAL))]
    length: HumanDuration,
}

/// What a daemon has made of an order.
enum Outcome {
    /// With the count that it then decided on.
    Obeyed(u32),
    Unseen,
    NoDaemon,
    /// There was nothing to release.
    Needless,
}

pub async fn hold(Options { subject, replicas, length }: Options) -> Result<ExitCode, String> {
    let hold = Hold::new(replicas, length.0, clock::unix_ms()).map_err(|error| error.to_string())?;
    order(subject, Some(hold)).await
}

pub async fn release(subject: subject::Options) -> Result<ExitCode, String> {
    order(subject, None).await
}

async fn order(subject: subject::Options, hold: Option<Hold>) -> Result<ExitCode, String> {
    let (name, outcome, warning) = match subject.open().await? {
        Subject::Local(local) => {
            let warning = check(&local, hold)?;
            (local.name.clone(), order_by_file(&local, hold).await?, warning)
        }
        #[cfg(feature = "kubernetes")]
        Subject::Remote(remote) => {
            let status = remote.status().await?;
            let bounds = status.min_replicas.zip(status.max_replicas).zip(status.mode);
            remote.annotate(hold).await?;
            let outcome = until_obeyed(async || {
                let status = remote.status().await.ok()?;
                status.desired_replicas.filter(|_| status.hold == hold.map(|hold| hold.to_string()))
            });
            let (outcome, warning) = (outcome.await, bounds.and_then(|(bounds, mode)| warning(hold?, bounds, mode)));
            (remote.name, outcome, warning)
        }
    };
    let at = |count: Option<u32>| count.map(|count| format!(" at {count}")).unwrap_or_default();
    let what = |count: Option<u32>| match hold {
        Some(hold) => format!("held{} until {}", at(count), time::shown(hold.until_unix_ms, &TimeZone::system())),
        None => format!("released{}", at(count)),
    };
    let pinned = hold.and_then(|hold| hold.replicas);
    let said = match outcome {
        Outcome::Obeyed(count) => format!("{name} is {}.", what(Some(count))),
        Outcome::Needless => format!("{name} was not held."),
        Outcome::NoDaemon => format!("{name} is {}. No daemon is running; the next one will obey that.", what(pinned)),
        Outcome::Unseen => format!(
            "{name} is {}, but no decision has shown that within {}. `trimtabd status` may say why.",
            what(pinned),
            HumanDuration(PATIENCE)
        ),
    };
    let lines = [said].into_iter().chain(warning.map(|warning| format!("warning: {warning}")));
    print(lines.map(|line| printable(&line) + "\n").collect::<String>()).map(|()| ExitCode::SUCCESS)
}

/// Gives a warning.
fn check(local: &Local, hold: Option<Hold>) -> Result<Option<String>, String> {
    local.check_name()?;
    let Some((hold, spec)) = hold.and_then(|hold| Some((hold, local.spec()?))) else { return Ok(None) };
    let controller =
        trimtab::Controller::on_heap(&spec.policy.policy.as_policy()).map_err(|error| error.to_string())?;
    let (min, max) = (controller.settings().min, controller.settings().max);
    if matches!(spec.target, Target::Processes(_)) && hold.replicas > Some(max) {
        return Err(format!("--replicas: the daemon's own workers cannot number more than the policy's max of {max}"));
    }
    Ok(warning(hold, (min, max), spec.mode))
}

fn warning(hold: Hold, (min, max): (u32, u32), mode: Mode) -> Option<String> {
    match hold.replicas {
        _ if mode == Mode::Shadow => Some("it is in shadow, so this holds only its modelled fleet".into()),
        Some(count) if count > max => {
            Some(format!("that is above the policy's max of {max}, which applies again when the hold ends"))
        }
        Some(count) if count < min => Some(format!("that is below the policy's min of {min}")),
        _ => None,
    }
}

async fn order_by_file(local: &Local, hold: Option<Hold>) -> Result<Outcome, String> {
    let files = HoldFiles::new(&local.state);
    let written = hold.map_or_else(|| files.remove(&local.stem), |hold| files.write(&local.stem, hold).map(|()| true));
    if !written.map_err(|error| format!("{}: cannot write to the state folder: {error}", local.state.display()))? {
        return Ok(Outcome::Needless);
    }
    if !local.folder.is_in_use() {
        return Ok(Outcome::NoDaemon);
    }
    Ok(until_obeyed(async || {
        let log = local.log().ok()?;
        let step = replay::last_step(&log)?;
        let logged = replay::seen(&step, &mut Vec::new(), |seen| {
            let offset_ms = seen.unix_ms? - seen.t_ms;
            seen.hold.map(|hold| Hold { replicas: hold.replicas, until_unix_ms: hold.until_ms + offset_ms })
        });
        (logged? == hold).then(|| step.decision().desired)
    })
    .await)
}

async fn until_obeyed(count: impl AsyncFn() -> Option<u32>) -> Outcome {
    let obeyed = async {
        loop {
            match count().await {
                Some(count) => return Outcome::Obeyed(count),
                None => sleep(LOOK_EVERY).await,
            }
        }
    };
    timeout(PATIENCE, obeyed).await.unwrap_or(Outcome::Unseen)
}
