//! Opens the daemon's file, and finds what its settings name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use trimtab_config::spec::{self, Settings};
use trimtab_config::{Error, Node, Translation, Value};

use crate::io::{file, listeners};

const MAX_FILE_BYTES: usize = 16 << 20;

/// A parsed file.
pub struct Document {
    pub path: PathBuf,
    /// Where its paths start from.
    pub folder: Arc<Path>,
    pub mappings: Vec<Node>,
}

impl Document {
    pub fn open(path: &Path) -> Result<Self, String> {
        let open = || {
            let mappings = spec::documents(&file::read(path, MAX_FILE_BYTES)?)?;
            let absolute = std::path::absolute(path)?;
            Ok(Self { path: path.into(), folder: absolute.parent().unwrap_or(&absolute).into(), mappings })
        };
        open().map_err(|error: Box<dyn std::error::Error>| format!("{}: {error}", path.display()))
    }

    /// What stands for no file.
    pub fn empty() -> Self {
        Self { path: PathBuf::new(), folder: Path::new("").into(), mappings: vec![Value::Map(Vec::new()).into()] }
    }

    /// Calls `read` on its one mapping, and gives a refusal its file and line.
    pub fn read<T>(&self, read: impl FnOnce(&Node) -> Result<(Settings, T), Error>) -> Result<(Settings, T), String> {
        let outcome = spec::File::only(&self.mappings).and_then(|node| {
            let outcome = read(node).and_then(|(settings, rest)| Ok((self.resolve(settings)?, rest)));
            outcome.map_err(|error| node.locate(error))
        });
        outcome.map_err(|error| format!("{}: {error}", self.path.display()))
    }

    /// `node` is its one mapping.
    pub fn workloads(&self, node: &Node) -> Result<(Settings, Vec<(String, spec::Workload)>), Error> {
        spec::File::workloads(node, &|path: &str| content(&self.folder.join(path)))
    }

    fn resolve(&self, given: Settings) -> Result<Settings, Error> {
        let address = |listen: String| {
            let problem = format!("must be an address and a port, such as {}", spec::DEFAULT_LISTEN);
            listeners::address(&listen)
                .map(|found| found.to_string())
                .ok_or_else(|| Error::new(problem).under("listen"))
        };
        let state = given.state.map(|state| self.folder.join(state));
        Ok(Settings { listen: given.listen.map(address).transpose()?, state, ..given })
    }
}

fn content(path: &Path) -> Result<Vec<u8>, Error> {
    file::read(path, MAX_FILE_BYTES).map_err(|error| Error::new(error.to_string()))
}

pub fn read_policy(path: &Path) -> Result<Translation, String> {
    content(path)
        .and_then(|content| trimtab_config::read(&content))
        .map_err(|error| format!("{}: {error}", path.display()))
}
