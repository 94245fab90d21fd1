//! `trimtabd check`: one turn of every workload, which changes nothing and may run beside the daemon.

use std::path::PathBuf;
use std::process::ExitCode;

use futures_util::StreamExt;

use super::{UNMODELLED, print};
use crate::config;
use crate::fault::Fault;
use crate::io::journal::printable;
use crate::source::{Answer, Value};
use crate::store::{Folder, Store};
use crate::workload::{self, Definition};

/// How many workloads are read at once.
const AT_ONCE: usize = 32;

#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if a source or a target fails, and with 2 if the file is refused.")]
pub struct Options {
    /// The configuration file
    config: PathBuf,
    /// Only validate the file and its policies: run no command and reach no server
    #[arg(long)]
    offline: bool,
}

pub async fn run(options: Options) -> Result<ExitCode, String> {
    let config = config::load(&options.config)?;
    config.warnings.iter().try_for_each(|warning| print(printable(warning) + "\n"))?;
    if options.offline {
        return print(format!("{} is valid.\n", options.config.display())).map(|()| ExitCode::SUCCESS);
    }
    let folder = Folder::look_at(&config.state, config.limits);
    let checks = config.workloads.into_iter().map(|(stem, definition)| check(definition, folder.store(&stem)));
    let mut reports = futures_util::stream::iter(checks).buffered(AT_ONCE);
    let mut status = ExitCode::SUCCESS;
    while let Some(report) = reports.next().await {
        let report = report.map_err(|error| error.to_string())?;
        print(report.text)?;
        if report.failed {
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

struct Report {
    text: String,
    failed: bool,
}

impl Report {
    fn line(&mut self, text: &str) {
        self.text += &format!("  {}\n", printable(text));
    }

    fn fault(&mut self, place: &str, fault: Option<&Fault>) {
        if let Some(fault) = fault {
            self.line(&format!("{place}: error: {}", fault.in_full()));
            self.failed = true;
        }
    }
}

async fn check(mut definition: Definition, store: Box<dyn Store>) -> Result<Report, trimtab::Error> {
    let rehearsal = workload::rehearse(&mut definition, store).await?;
    let mut report =
        Report { text: format!("{} ({})\n", printable(&definition.name), definition.mode.name()), failed: false };
    if let Err(fault) = rehearsal.state {
        report.line(&format!("state: warning: deciding afresh: {}", fault.in_full()));
    }
    for ((name, _), answer) in definition.metrics.iter().zip(&rehearsal.answers) {
        let is_used = definition.policy.as_policy().metrics().any(|metric| metric == name);
        if let Some(value) = shown(answer) {
            report.line(&format!(
                "metrics.{name}: {value}{}",
                if is_used { "" } else { " (the policy does not read it)" }
            ));
        }
        report.fault(&format!("metrics.{name}"), answer.fault.as_ref());
    }
    if let Ok(fleet) = &rehearsal.fleet {
        report.line(&format!("target: {} requested, {} ready", fleet.requested, fleet.ready));
    }
    report.fault("target", rehearsal.fleet.err().as_ref());
    report.fault("target", definition.target.verify().err().as_ref());
    for name in rehearsal.shadow.iter().flat_map(|shadow| &shadow.unmodelled) {
        report.line(&format!("shadow: warning: {name} {UNMODELLED}"));
    }
    match rehearsal.decided {
        Some(decided) => decided.explanation.lines().for_each(|line| report.line(line)),
        None => report.line("Hold: there is no decision without the fleet's count."),
    }
    Ok(report)
}

fn shown(answer: &Answer) -> Option<String> {
    match &answer.value {
        Value::Missing => answer.fault.is_none().then(|| "missing".into()),
        Value::One(value) => Some(value.to_string()),
        Value::Each(values) => Some(format!("{values:?}")),
    }
}
