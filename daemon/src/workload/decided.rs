//! A decision, as the daemon shows it.

use serde::Serialize;
use trimtab::Decision;

use super::engine::Engine;
use crate::account::rule_name;
use crate::io::clock::Now;

/// A rule that learns a weekly pattern needs two weeks, so a shadow that has run for this long is a trial no more.
const FORGOTTEN_AFTER_S: f64 = 30.0 * 86_400.0;

/// The latest decision. In shadow, its counts are the modelled fleet's.
#[derive(Serialize)]
pub struct Decided {
    pub unix_ms: i64,
    pub replicas: u32,
    pub desired: u32,
    pub proposed: Option<u32>,
    pub reason: &'static str,
    /// The rule that the count comes from, such as `rules[0] total`.
    pub rule: Option<String>,
    pub state: &'static str,
    pub admit: f64,
    pub concurrency_limit: Option<u32>,
    pub warm_pool: Option<u32>,
    pub budget_used: Option<f64>,
    pub alerts: Vec<&'static str>,
    pub thresholds: Box<[Threshold]>,
    pub explanation: String,
}

/// The readings of a metric between which a rule keeps the present count.
#[derive(Serialize)]
pub struct Threshold {
    pub metric: Box<str>,
    pub grow_above: f64,
    pub release_below: f64,
}

impl Decided {
    pub(super) fn new(now: Now, engine: &Engine, decision: &Decision) -> Self {
        let (controller, account) = (&engine.controller, engine.controller.explanation(decision));
        let mut explanation = account.to_string();
        explanation.shrink_to_fit();
        let details = controller.proposals().flat_map(|proposal| proposal.details());
        let thresholds = controller.proposals().filter_map(|proposal| {
            let (release_below, grow_above) = account.thresholds(&proposal)?;
            Some(Threshold { metric: controller.metrics().nth(proposal.metric()?)?.into(), grow_above, release_below })
        });
        let is_forgotten = engine.shadow.as_ref().is_some_and(|shadow| shadow.seconds() >= FORGOTTEN_AFTER_S);
        let alerts = decision.alerts.iter().map(|alert| alert.name());
        Self {
            unix_ms: now.unix_ms,
            replicas: decision.replicas,
            desired: decision.desired,
            proposed: decision.proposed,
            reason: decision.reason.name(),
            rule: rule_name(controller, account.cause()),
            state: decision.state.name(),
            admit: decision.admit,
            concurrency_limit: decision.concurrency_limit,
            warm_pool: decision.warm_pool,
            budget_used: details.filter(|&(name, _)| name == "budget_used").map(|(_, used)| used).reduce(f64::max),
            alerts: alerts.chain(is_forgotten.then_some("shadow_forgotten")).collect(),
            thresholds: thresholds.collect(),
            explanation,
        }
    }

    /// Keeps the present count, as whoever reads `desired` may act on it.
    pub(super) fn withhold(&mut self, why: &str) {
        (self.desired, self.reason, self.state) = (self.replicas, "unsaved", trimtab::Workload::Running.name());
        self.explanation.insert_str(0, &format!("Hold at {} ({}): {why}.\n", self.replicas, self.reason));
    }
}
