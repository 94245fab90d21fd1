//! `objective`, and the `slo` rule that it adds to a policy.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::duration::HumanDuration;
use crate::error::{Error, Under, require};
use crate::node::{Entry, Node, Value};
use crate::scalars;

/// The metric that the rule takes for a replica's utilization.
pub const CPU: &str = "cpu";

#[derive(Clone, Debug, PartialEq)]
pub struct Objective {
    pub latency: Duration,
    /// The share of requests that may be slow or fail.
    pub budget: f64,
    /// The policy as it was written.
    policy: Node,
    /// Whether there is a metric `served`.
    pub(super) has_served: bool,
    /// Whether the fleet is woken when its traffic cannot be read, which may be because it is at zero.
    pub(super) wakes_when_blind: bool,
}

/// What the rule depends on, and only a look at the outside tells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Findings {
    /// The time between a server's scrapes, and the time that its rates are over.
    pub timing: Option<(Duration, Duration)>,
    pub has_cpu: bool,
}

/// The share of requests that must succeed within a time. It adds an slo rule to the policy.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Written {
    /// A duration such as 250ms.
    #[schemars(with = "String")]
    latency: Scalar,
    /// A share such as 99% or 0.99.
    #[schemars(with = "serde_json::Value", extend("x-kubernetes-preserve-unknown-fields" = true))]
    target: Scalar,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a value such as 250ms or 99%")]
enum Scalar {
    Number(f64),
    Text(String),
}

impl Written {
    pub(super) fn check(self, policy: &Node) -> Result<Objective, Error> {
        let latency = match self.latency {
            Scalar::Text(text) if scalars::decimal(text.trim()).is_none() => {
                text.parse::<HumanDuration>().under("latency")?.0
            }
            _ => return Err(Error::new("needs a unit, as in 250ms or 2s").under("latency")),
        };
        require(!latency.is_zero(), "latency", "must be above 0")?;
        let target = match self.target {
            Scalar::Number(number) => Some(number),
            Scalar::Text(text) => scalars::percentage(text.trim()).or_else(|| scalars::decimal(text.trim())),
        };
        let problem = "must be the share of requests that are in time, from 50% to under 100%, such as 99% or 0.99";
        let target =
            target.filter(|target| (0.5..1.0).contains(target)).ok_or_else(|| Error::new(problem).under("target"))?;
        // Rounded, so that 99% gives the same policy as a budget of 0.01.
        let budget = ((1.0 - target) * 1e12).round() / 1e12;
        require(budget > 0.0, "target", problem)?;
        Ok(Objective { latency, budget, policy: policy.clone(), has_served: false, wakes_when_blind: false })
    }
}

impl Objective {
    /// The policy with its last rule. What the user has stated stands.
    pub fn policy(&self, findings: Findings) -> Node {
        let lacks = |key| self.policy.child(key).value == Value::Null;
        let text = |text: &str| Value::Text(text.into());
        let mut slo = ["rate", "slow", "in_flight"].map(|name| (name, text(name))).to_vec();
        slo.extend(self.has_served.then(|| ("served", text("served"))));
        slo.extend(findings.has_cpu.then(|| ("utilization", text(CPU))));
        slo.push(("budget", Value::real(self.budget)));
        if let Some((lag, averaged)) = findings.timing {
            // A `max_age` that is stated must not be under the lag.
            let timing = [("lag", lag, lacks("max_age")), ("averaged", averaged, true)].into_iter();
            let timing = timing.filter(|&(key, _, may)| may && lacks(key));
            slo.extend(timing.map(|(key, time, _)| (key, text(&HumanDuration(time).to_string()))));
        }
        if self.wakes_when_blind && lacks("fallback") {
            slo.push(("fallback", map([("replicas", Value::whole(1)), ("mode", text("at_least"))])));
        }

        let learns = (lacks("startup") && lacks("adopt_startup")).then_some(("adopt_startup", Value::Bool(true)));
        with_rule(&amended(&self.policy, learns), map([("slo", map(slo))]))
    }

    pub fn target(&self) -> f64 {
        ((1.0 - self.budget) * 1e12).round() / 1e12
    }
}

/// Such as `99% under 250ms`.
impl fmt::Display for Objective {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}% under {}", (self.target() * 1e12).round() / 1e10, HumanDuration(self.latency))
    }
}

/// The policy with one more rule, unless its `rules` are no list.
pub(super) fn with_rule(policy: &Node, rule: Value) -> Node {
    let rules = match &policy.child("rules").value {
        Value::Null => &[][..],
        Value::List(rules) => rules,
        _ => return policy.clone(),
    };
    amended(policy, [("rules", Value::List(rules.iter().cloned().chain([rule.into()]).collect()))])
}

/// The mapping with these keys set. Each keeps its line.
pub(super) fn amended<'a>(mapping: &Node, pairs: impl IntoIterator<Item = (&'a str, Value)>) -> Node {
    let mut mapping = mapping.clone();
    if let Value::Map(entries) = &mut mapping.value {
        for (key, value) in pairs {
            let line = entries.iter().position(|entry| entry.key == key).and_then(|at| entries.remove(at).line);
            entries.push(Entry { key: key.into(), line, node: value.into() });
        }
    }
    mapping
}

pub(super) fn map<'a>(pairs: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    Value::Map(
        pairs.into_iter().map(|(key, value)| Entry { key: key.into(), line: None, node: value.into() }).collect(),
    )
}
