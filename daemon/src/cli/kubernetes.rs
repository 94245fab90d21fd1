//! `trimtabd run --kubernetes` and `trimtabd crd`.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustix::process::Signal;

use super::{listen_for, print, serve};
use crate::io::journal;
use crate::server::View;
use crate::{config, kubernetes};

pub fn crd() -> Result<ExitCode, String> {
    print(kubernetes::CRD).map(|()| ExitCode::SUCCESS)
}

pub async fn run(config: Option<&Path>, verbose: bool) -> Result<ExitCode, String> {
    let (mut hangup, mut terminate, mut interrupt) =
        (listen_for(Signal::HUP)?, listen_for(Signal::TERM)?, listen_for(Signal::INT)?);
    let _too_large = listen_for(Signal::XFSZ)?;
    let config = config::kubernetes::load(config)?;
    let view = Arc::<View>::default();
    if let Some(address) = config.listen {
        serve(address, view.clone()).await?;
    }
    let stop = async {
        loop {
            tokio::select! {
                _ = hangup.recv() => journal::note("on Kubernetes, the configuration changes only with a restart"),
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
            }
        }
        view.stopping.store(true, Ordering::Relaxed);
        journal::note("stopping");
    };
    let outcome = kubernetes::run(config, view.board.clone(), verbose, stop).await;
    journal::flush();
    outcome.map(|()| ExitCode::SUCCESS)
}
