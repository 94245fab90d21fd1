//! `traffic`: where a workload's requests are counted, and the one way from there to `rate`, `slow` and `in_flight`.
//!
//! ```text
//! Traffic -- scopes --> Scope -- survey --> Plan -- queries --> Values -- measure --> Measured
//! ```
//!
//! A scrape has no server to survey, and takes its selectors from the [`Scope`].

mod convention;
mod history;
mod labels;
mod plan;
mod scope;
mod survey;
mod terms;
pub(super) mod written;

use std::sync::Arc;
use std::time::Duration;

pub use convention::{CONVENTIONS, Convention};
pub use history::History;
pub use plan::{PART, Plan, together};
pub use scope::{Scope, Subject};
pub use survey::{Ask, Vector, absence};
pub use terms::{Filters, Measured, Term, Values};

use super::door::Door;
use super::proxies::Proxies;
pub use super::source::Quantity;
use super::source::{Exporters, Server};
use super::target::{Processes, Target};

#[derive(Clone, Debug, PartialEq)]
pub struct Traffic {
    pub origin: Origin,
    /// Without one, the daemon holds, and lists those that it finds.
    pub convention: Option<Arc<Convention>>,
    /// The objective's latency.
    pub threshold: Option<Duration>,
    /// Whether the workload can go to zero, with nothing else to wake it.
    pub(super) must_see_zero: bool,
    /// The user's selector, labels and exclusions.
    tests: Vec<labels::Test>,
    labels: convention::Patterns,
    ignored: convention::Patterns,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Prometheus(Server),
    Scrape(Exporters),
    Door(Box<Door>),
    Proxies(Box<Proxies>),
}

/// For an origin that has no histogram.
impl From<Origin> for Traffic {
    fn from(origin: Origin) -> Self {
        let (convention, threshold, must_see_zero, tests, labels, ignored) = Default::default();
        Self { origin, convention, threshold, must_see_zero, tests, labels, ignored }
    }
}

impl Traffic {
    pub fn door(&self) -> Option<&Door> {
        if let Origin::Door(door) = &self.origin { Some(door) } else { None }
    }

    pub fn proxies(&self) -> Option<&Proxies> {
        if let Origin::Proxies(proxies) = &self.origin { Some(proxies) } else { None }
    }

    /// Whether whatever counts its requests also holds them at zero, and sends them to the daemon's workers.
    pub const fn is_fronted(&self) -> bool {
        matches!(self.origin, Origin::Door(_) | Origin::Proxies(_))
    }

    /// Whether its requests are still counted while there are no replicas.
    pub(super) fn can_see_zero(&self, target: &Target) -> bool {
        let is_of_replicas = match (&self.origin, target) {
            (Origin::Scrape(Exporters::Urls(urls)), Target::Processes(Processes { first_port: Some(first), .. })) => {
                urls.iter()
                    .any(|http| http.url.split('/').nth(2).is_some_and(|server| server.ends_with(&format!(":{first}"))))
            }
            (origin, _) => matches!(origin, Origin::Scrape(Exporters::Pods(..) | Exporters::Workers(_))),
        };
        !is_of_replicas && self.convention.as_ref().is_none_or(|known| known.views.iter().any(|view| view.at_zero))
    }
}
