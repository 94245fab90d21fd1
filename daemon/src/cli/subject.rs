//! The workload that `why`, `hold` and `release` are about.

use std::path::PathBuf;
use std::sync::Arc;

use trimtab_config::{spec, suggest};

use crate::providers::Document;
use crate::stores::Folder;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The daemon's configuration file
    #[cfg_attr(feature = "kubernetes", arg(required_unless_present = "kubernetes"))]
    #[cfg_attr(not(feature = "kubernetes"), arg(required = true))]
    config: Option<PathBuf>,
    /// The workload's name
    #[cfg_attr(feature = "kubernetes", arg(required_unless_present = "kubernetes"))]
    #[cfg_attr(not(feature = "kubernetes"), arg(required = true))]
    workload: Option<String>,
    /// In place of both, an Autoscaler in the cluster that kubectl would use
    #[cfg(feature = "kubernetes")]
    #[arg(long, value_name = "[NAMESPACE/]NAME", conflicts_with_all = ["config", "workload"])]
    kubernetes: Option<String>,
}

pub enum Subject {
    Local(Local),
    #[cfg(feature = "kubernetes")]
    Remote(super::remote::Remote),
}

/// A workload with files in a state folder.
pub struct Local {
    pub name: String,
    pub stem: String,
    pub state: PathBuf,
    pub folder: Arc<Folder>,
    /// The file's workloads, unless it is that of `run --kubernetes`.
    names: Option<Vec<String>>,
    document: Document,
}

impl Options {
    #[cfg_attr(not(feature = "kubernetes"), expect(clippy::unused_async, reason = "only a cluster is waited for"))]
    pub async fn open(self) -> Result<Subject, String> {
        #[cfg(feature = "kubernetes")]
        if let Some(name) = self.kubernetes {
            return super::remote::Remote::connect(&name).await.map(Subject::Remote);
        }
        let (document, name) = (Document::open(&self.config.unwrap_or_default())?, self.workload.unwrap_or_default());
        let (settings, names) = document.read(spec::File::outline)?;
        let state = settings.state.ok_or("the file names no state folder: for an Autoscaler, use --kubernetes")?;
        let (stem, folder) = (Folder::stem(&name)?, Folder::look_at(&state, settings.limits));
        Ok(Subject::Local(Local { name, stem, state, folder, names, document }))
    }
}

impl Local {
    pub fn check_name(&self) -> Result<(), String> {
        const MOST_LISTED: usize = 12;
        let names = self.names.as_ref().ok_or("the file has no workloads: for an Autoscaler, use --kubernetes")?;
        if names.contains(&self.name) {
            return Ok(());
        }
        let hint = suggest(&self.name, &Vec::from_iter(names.iter().map(String::as_str)));
        let is_short = hint.ends_with('?') || (1..=MOST_LISTED).contains(&names.len());
        let hint = if is_short { format!("; {hint}") } else { String::new() };
        Err(format!("{}: has no workload '{}'{hint}", self.document.path.display(), self.name))
    }

    /// There is none if the rest of the file is in the middle of an edit.
    pub fn spec(&self) -> Option<spec::Workload> {
        let (_, workloads) = self.document.read(|node| self.document.workloads(node)).ok()?;
        workloads.into_iter().find_map(|(name, spec)| (name == self.name).then_some(spec))
    }

    pub fn log(&self) -> Result<Vec<u8>, String> {
        self.folder.log(&self.stem).map_err(|error| format!("{}: cannot read the log: {error}", self.state.display()))
    }
}
