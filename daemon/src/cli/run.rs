//! `trimtabd run`: starts the workloads and the server, and answers signals.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustix::process::Signal;

use super::{listen_for, serve};
use crate::config::{self, Config};
use crate::io::journal;
use crate::server::View;
use crate::store::Folder;
use crate::workload::Registry;

#[derive(clap::Args)]
pub struct Options {
    /// The configuration file
    #[cfg_attr(feature = "kubernetes", arg(required_unless_present = "kubernetes"))]
    config: Option<PathBuf>,
    /// Run the Autoscalers of the cluster that kubectl would use, or of the one around this pod
    #[cfg(feature = "kubernetes")]
    #[arg(long)]
    kubernetes: bool,
    /// Print every decision, not only those that differ from the one before
    #[arg(short, long)]
    verbose: bool,
}

struct Daemon {
    listen: SocketAddr,
    state: PathBuf,
    folder: Arc<Folder>,
    registry: Registry,
}

pub async fn run(options: Options) -> Result<ExitCode, String> {
    #[cfg(feature = "kubernetes")]
    if options.kubernetes {
        return super::kubernetes::run(options.config.as_deref(), options.verbose).await;
    }
    let path = options.config.ok_or("a configuration file is required")?;
    let (mut hangup, mut terminate, mut interrupt) =
        (listen_for(Signal::HUP)?, listen_for(Signal::TERM)?, listen_for(Signal::INT)?);
    // A limit on the size of files is then one more way for a write to fail.
    let _too_large = listen_for(Signal::XFSZ)?;

    let config = config::load(&path)?;
    let folder = Folder::claim(&config.state, config.limits)?;
    let view = Arc::<View>::default();
    serve(config.listen, view.clone()).await?;
    let registry = Registry::new(view.board.clone(), options.verbose);
    let mut daemon = Daemon { listen: config.listen, state: config.state.clone(), folder, registry };
    daemon.apply(config)?;

    let reloads = async {
        while hangup.recv().await.is_some() {
            let path = path.clone();
            let loaded = tokio::task::spawn_blocking(move || config::load(&path)).await;
            let outcome = loaded.unwrap_or_else(|panic| Err(panic.to_string())).and_then(|config| daemon.apply(config));
            view.reload_failed.store(outcome.is_err(), Ordering::Relaxed);
            match outcome {
                Ok(()) => journal::note("reloaded"),
                Err(problem) => {
                    journal::note(format_args!("error: the reload is refused, and nothing has changed: {problem}"))
                }
            }
        }
    };
    tokio::select! {
        () = reloads => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    view.stopping.store(true, Ordering::Relaxed);
    journal::note("stopping");
    daemon.registry.stop().await;
    journal::flush();
    Ok(ExitCode::SUCCESS)
}

impl Daemon {
    fn apply(&mut self, config: Config) -> Result<(), String> {
        if (config.listen, &config.state) != (self.listen, &self.state) {
            return Err("listen and state can change only with a restart".into());
        }
        config.warnings.iter().for_each(journal::note);
        self.folder.set_limits(config.limits);
        let names: BTreeSet<_> = config.workloads.iter().map(|(_, definition)| definition.name.as_str()).collect();
        self.registry.retain(|name| names.contains(name));
        let among = config.workloads.len() as u32;
        for (place, (stem, definition)) in (0..).zip(config.workloads) {
            self.registry.apply(definition, self.folder.store(&stem), place, among);
        }
        Ok(())
    }
}
