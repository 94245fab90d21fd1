//! `traffic.listen`: the daemon's own front door, and what it needs of a policy.

use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;
use serde::Deserialize;
use trimtab::{Controller, Heap};

use super::objective::{amended, map, with_rule};
use super::source::Quantity;
use super::values::Period;
use crate::error::{Error, Under, require};
use crate::node::{Node, Value};
use crate::translate::translate;

/// Its readings are instant, and whoever is held waits for a decision. Knative's is the same.
const INTERVAL: &str = "2s";
/// As a `limit`, it sheds nothing.
const PLENTY: i128 = 1_000_000;
pub(super) const USUAL_MAX_HELD: u32 = 16_384;
const USUAL_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq)]
pub struct Door {
    pub address: String,
    /// Once the workload has been checked, there is one.
    pub max_wait: Option<Duration>,
    pub max_held: u32,
    pub timeout: Duration,
    pub concurrency: Option<u32>,
    pub trusted: Vec<IpNet>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Written {
    address: String,
    max_wait: Option<Period>,
    max_held: Option<u32>,
    timeout: Option<Period>,
    concurrency: Option<u32>,
    #[serde(default)]
    trusted: Vec<String>,
}

impl From<String> for Written {
    fn from(address: String) -> Self {
        Self { address, ..Self::default() }
    }
}

impl Written {
    pub(super) fn check(self) -> Result<Door, Error> {
        for (key, value) in [("max_held", self.max_held), ("concurrency", self.concurrency)] {
            require(value != Some(0), key, "must be at least 1")?;
        }
        let network = |text: &String| text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        let trusted = self.trusted.iter().map(network).collect::<Result<_, _>>();
        let trusted =
            trusted.map_err(|_| Error::new("must be addresses, or networks such as 10.0.0.0/8")).under("trusted")?;
        Ok(Door {
            address: self.address,
            max_wait: self.max_wait.map(|period| period.0),
            max_held: self.max_held.unwrap_or(USUAL_MAX_HELD),
            timeout: self.timeout.unwrap_or(Period::seconds::<300>()).0,
            concurrency: self.concurrency,
            trusted,
        })
    }
}

/// A request is held for as long as a wake may take.
pub(super) fn usual_wait(startup_ms: u32, wake_budget_ms: Option<u32>) -> Duration {
    let [startup, budget] = [Some(startup_ms), wake_budget_ms].map(|ms| ms.map(|ms| Duration::from_millis(ms.into())));
    let slow_start = startup.filter(|&startup| startup > USUAL_WAIT).map(|startup| 2 * startup);
    budget.or(slow_start).unwrap_or(USUAL_WAIT)
}

/// The policy as a door or proxies need it. What the user has stated stands, and one that is refused is left to be.
pub(super) fn policy(written: &Node, has_objective: bool, runs_workers: bool) -> Node {
    let lacks = |node: &Node, key| node.child(key).value == Value::Null;
    let text = |text: &str| Value::Text(text.into());
    let policy = amended(written, (runs_workers && lacks(written, "interval")).then(|| ("interval", text(INTERVAL))));
    let own = translate(&policy).ok().and_then(|it| Controller::on_heap(&it.policy.as_policy()).ok());
    let sleeps_through = |own: &Controller<Heap>| {
        let (settings, in_flight) = (own.settings(), Quantity::InFlight.name());
        settings.idle.map_or(settings.min, |idle| idle.replicas) == 0 && own.metrics().all(|metric| metric != in_flight)
    };
    let (metric, per_replica) = match &own {
        // `slo` needs minutes to learn a capacity, and a queue shows it in a second.
        _ if has_objective => (Quantity::Needed, 1),
        // Whatever the other rules read, a request that is held or running needs one worker.
        Some(own) if sleeps_through(own) => (Quantity::InFlight, PLENTY),
        _ => return policy,
    };
    let keys =
        [("metric", text(metric.name())), ("per_replica", Value::whole(per_replica)), ("limit", Value::whole(PLENTY))];
    // This kind of rule would bring a down window to a policy whose own rules have none.
    let has_window = own.is_some_and(|own| own.settings().down.window_ms > 0);
    let down = match policy.child("down") {
        down if has_window || !lacks(down, "window") => None,
        Node { value: Value::Null, .. } => Some(map([("window", text("0s"))])),
        down => Some(amended(down, [("window", text("0s"))]).value),
    };
    with_rule(&amended(&policy, down.map(|down| ("down", down))), map([("total", map(keys))]))
}
