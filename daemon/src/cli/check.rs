//! `trimtabd check`: one turn of every workload, which changes nothing and may run beside the daemon.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::StreamExt;
use trimtab_config::spec::traffic::Origin;
use trimtab_config::spec::{Autoscaler, Commands, Http, Target, Workload};

use super::{UNMODELLED, print};
use crate::fault::Fault;
use crate::holds::{Holds, Order};
use crate::io::clock;
use crate::io::command::Program;
use crate::io::journal::printable;
use crate::providers::{Connector, Document, File, Provider};
use crate::sources::{Answer, Found, Readings, Round, Source, Value};
use crate::stores::{Folder, Store};
use crate::workload::{self, Definition, TargetKind};

/// How many workloads are read at once.
const AT_ONCE: usize = 32;

#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if a source or a target fails, and with 2 if the file is refused.")]
pub struct Options {
    /// The configuration file or, with --offline or --prometheus, manifests that hold Autoscalers
    config: PathBuf,
    /// Only validate the file and its policies: run no command and reach no server
    #[arg(long)]
    offline: bool,
    /// Read each Autoscaler's traffic from this server, with no cluster
    #[arg(long, value_name = "URL", conflicts_with = "offline")]
    prometheus: Option<String>,
    /// The namespace of an Autoscaler that names none
    #[arg(short, long, default_value = "default", requires = "prometheus")]
    namespace: String,
}

pub async fn run(options: Options) -> Result<ExitCode, String> {
    let document = Document::open(&options.config)?;
    let valid = || print(format!("{} is valid.\n", options.config.display())).map(|()| ExitCode::SUCCESS);
    if let Some(url) = &options.prometheus {
        let (autoscalers, http) = (read_autoscalers(&document)?, Http { url: url.clone(), ..Http::default() });
        if autoscalers.is_empty() {
            return Err("--prometheus: is for Autoscalers, and the file has none".into());
        }
        return print_all(autoscalers.into_iter().map(|each| check_traffic(each, &http, &options.namespace))).await;
    }
    if options.offline && document.mappings.iter().any(Autoscaler::is_meant_by) {
        return read_autoscalers(&document).and_then(|_| valid());
    }
    let folder = document.folder.clone();
    let (settings, File { workloads, .. }) = File::load(document)?;
    let mut warnings = workloads.iter().flat_map(|(_, definition)| definition.warnings());
    warnings.try_for_each(|warning| print(printable(&warning) + "\n"))?;
    drop(warnings);
    if options.offline {
        return valid();
    }
    let state = Folder::look_at(&settings.state.unwrap_or_default(), settings.limits);
    let holds = Holds::default();
    drop(state.follow_holds(holds.clone()));
    let checks = workloads.into_iter().map(|(stem, definition)| {
        let order = holds.get(&definition.name);
        check(definition, state.store(&stem), order, &folder)
    });
    print_all(checks).await
}

async fn print_all(
    checks: impl Iterator<Item = impl Future<Output = Result<Report, String>>>,
) -> Result<ExitCode, String> {
    let mut reports = futures_util::stream::iter(checks).buffered(AT_ONCE);
    let mut status = ExitCode::SUCCESS;
    while let Some(report) = reports.next().await {
        let report = report?;
        print(report.text)?;
        if report.failed {
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

/// Other objects in the file are passed over.
fn read_autoscalers(document: &Document) -> Result<Vec<Autoscaler>, String> {
    let mut all = Vec::new();
    for manifest in document.mappings.iter().filter(|mapping| Autoscaler::is_meant_by(mapping)) {
        let autoscaler = Autoscaler::read(manifest).map_err(|error| format!("{}: {error}", document.path.display()))?;
        for warning in autoscaler.workload.policy.warnings(SystemTime::now()) {
            print(printable(&format!("{}: warning: {warning}", autoscaler.name)) + "\n")?;
        }
        all.push(autoscaler);
    }
    Ok(all)
}

async fn check_traffic(autoscaler: Autoscaler, http: &Http, namespace: &str) -> Result<Report, String> {
    let (namespace, spec) = (autoscaler.namespace.as_deref().unwrap_or(namespace), &autoscaler.workload);
    let mut report = Report::new(&format!("{namespace}/{}", autoscaler.name), spec);
    let Some(traffic) = spec.traffic.as_ref().filter(|traffic| matches!(traffic.origin, Origin::Prometheus(_))) else {
        report.line("traffic: none is read from Prometheus");
        return Ok(report);
    };
    let source = Connector::new(Path::new("").into()).queried(traffic, spec, http, spec.subject(namespace, false));
    let mut source = source.map_err(|error| error.to_string())?;
    let round = Round {
        proxies: None,
        now: clock::now(),
        commanded: 0,
        min_window_ms: 0,
        is_early: false,
        baselines: &Default::default(),
        fleet: None,
    };
    let names = spec.quantities().into_iter().map(|quantity| quantity.name().to_owned());
    let readings = names.zip(source.read(&round).await).collect();
    report.traffic(spec, [&source as &dyn Source]);
    report.readings(spec, &readings);
    Ok(report)
}

struct Report {
    text: String,
    failed: bool,
}

impl Report {
    fn new(name: &str, spec: &Workload) -> Self {
        Self { text: format!("{} ({})\n", printable(name), spec.mode.name()), failed: false }
    }

    fn traffic<'a>(&mut self, spec: &Workload, sources: impl IntoIterator<Item = &'a dyn Source>) {
        spec.objective.iter().for_each(|objective| self.line(&format!("objective: {objective}")));
        for source in sources {
            let mut found = Found::default();
            source.tell(&mut found);
            found.note.iter().for_each(|note| self.line(&format!("objective: warning: {note}")));
            source.describe().iter().for_each(|line| self.line(&format!("traffic: {line}")));
        }
    }

    fn readings(&mut self, spec: &Workload, readings: &Readings) {
        for (name, answer) in readings {
            let is_used = spec.policy.policy.as_policy().metrics().any(|metric| metric == name);
            if let Some(value) = shown(answer) {
                self.line(&format!(
                    "metrics.{name}: {value}{}",
                    if is_used { "" } else { " (the policy does not read it)" }
                ));
            }
            self.fault(&format!("metrics.{name}"), answer.fault.as_ref());
        }
    }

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

async fn check(
    mut definition: Definition,
    store: Box<dyn Store>,
    order: Order,
    folder: &Arc<Path>,
) -> Result<Report, String> {
    let run = workload::dry_run(&mut definition, store, order).await.map_err(|error| error.to_string())?;
    let mut report = Report::new(&definition.name, &definition.spec);
    if let Some(fault) = run.state {
        report.line(&format!("state: warning: deciding afresh: {}", fault.in_full()));
    }
    report.traffic(&definition.spec, definition.sources.iter().map(|(_, source)| &**source));
    report.readings(&definition.spec, &run.readings);
    if let Ok(fleet) = &run.fleet {
        report.line(&format!("target: {} requested, {} ready", fleet.requested, fleet.ready));
    }
    report.fault("target", run.fleet.err().as_ref());
    // Only scaling runs these, so they are looked for instead.
    let found = match (&definition.spec.target, &definition.target) {
        (Target::Command(Commands { set: Some(words), .. }), _) => Program::new(words, folder).find(),
        (_, TargetKind::Workers(orders)) => orders.template.check(),
        _ => Ok(()),
    };
    report.fault("target", found.err().as_ref());
    for name in run.status.shadow.iter().flat_map(|shadow| &shadow.unmodelled) {
        report.line(&format!("shadow: warning: {name} {UNMODELLED}"));
    }
    match run.status.decision {
        Some(decided) => decided.explanation.lines().for_each(|line| report.line(line)),
        None => report.line("Hold: there is no decision without the fleet's count."),
    }
    Ok(report)
}

fn shown(answer: &Answer) -> Option<String> {
    match &answer.value {
        Value::Missing => answer.fault.is_none().then(|| "missing".into()),
        Value::One(value) if answer.is_partial => Some(format!("at least {value}")),
        Value::One(value) => Some(value.to_string()),
        Value::Each(values) => Some(format!("{values:?}")),
    }
}
