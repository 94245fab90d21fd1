//! One workload's loop: read, decide, record, act. It knows its sources, target and store only by their traits.

mod engine;
mod history;
mod registry;
mod status;
mod task;

use futures_util::future::{join, join_all};
pub use registry::{Board, Registry};
pub use status::{Decided, Part, Shadowed, Status};
pub use task::rehearse;
use trimtab::OwnedPolicy;

use crate::fault::Fault;
use crate::source::{Answer, Source};
use crate::target::{Fleet, Target};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Act,
    /// Decides for a modelled fleet, and changes nothing.
    Shadow,
}

impl Mode {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Act => "act",
            Self::Shadow => "shadow",
        }
    }
}

pub struct Definition {
    pub name: String,
    pub mode: Mode,
    pub policy: OwnedPolicy,
    /// A metric that the policy names and this lacks is always missing. Any other is read only to be shown.
    pub metrics: Vec<(String, Box<dyn Source>)>,
    pub target: Box<dyn Target>,
}

impl Definition {
    /// Reads every source and the target at once, unless the sources need the target's pods.
    async fn read(&mut self) -> (Vec<Answer>, Result<Fleet, Fault>) {
        let answers = async { join_all(self.metrics.iter_mut().map(|(_, source)| source.read())).await };
        if self.target.lists_pods() {
            let fleet = self.target.observe().await;
            return (answers.await, fleet);
        }
        join(answers, self.target.observe()).await
    }
}
