//! `trimtab.Decision` and `trimtab.Proposal`.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use trimtab::{Alert, Condition, Controller, Heap};

/// The outcome of one step.
#[pyclass(module = "trimtab", frozen, eq)]
pub struct Decision {
    pub core: trimtab::Decision,
    proposals: Vec<trimtab::Proposal>,
    alerts: Vec<(Alert, i64)>,
    reference: Arc<Controller<Heap>>,
}

impl PartialEq for Decision {
    fn eq(&self, other: &Self) -> bool {
        (self.core, &self.proposals, &self.alerts) == (other.core, &other.proposals, &other.alerts)
    }
}

impl Decision {
    /// Keeps what explains `controller`'s latest decision. `reference` has the same policy.
    pub fn new(core: trimtab::Decision, controller: &Controller<Heap>, reference: &Arc<Controller<Heap>>) -> Self {
        let since = |alert| (alert, controller.alert_since(alert).unwrap_or(core.t_ms));
        let alerts = if core.alerts.is_empty() { Vec::new() } else { core.alerts.iter().map(since).collect() };
        Self { core, proposals: controller.proposals().collect(), alerts, reference: Arc::clone(reference) }
    }
}

/// A class has one block of methods, so this takes the others too, after the getters of the core's fields.
macro_rules! methods {
    ($($(#[doc = $doc:tt])+ $field:ident $(.$shown:ident())?: $kind:ty,)+ ; $($others:tt)+) => {
        #[pymethods]
        impl Decision {
            $($(#[doc = $doc])+ #[getter] fn $field(&self) -> $kind { self.core.$field$(.$shown())? })+
            $($others)+
        }
    };
}

methods! {
    /// The observation's time.
    t_ms: i64,
    /// The count that was requested before this decision.
    replicas: u32,
    /// The count to request now.
    desired: u32,
    /// The last stage that had a say in the count, such as `"down_window"`.
    reason.name(): &'static str,
    /// The largest proposal, before windows, limits and bounds.
    proposed: Option<u32>,
    /// The index of the rule that made the largest proposal.
    rule: Option<u8>,
    /// When the window, limit, cooldown or idle time named by `reason` next lets go.
    until_ms: Option<i64>,
    /// `"running"`, `"scaled_to_zero"` or `"paused"`.
    state.name(): &'static str,
    /// The share of load to admit until capacity arrives.
    admit: f64,
    /// The most requests to have in flight until capacity arrives.
    concurrency_limit: Option<u32>,
    /// How many prepared replicas to keep beside the fleet.
    warm_pool: Option<u32>,
    /// The start-up time as measured from requested and ready counts.
    startup_ms: Option<u32>,
    ;
    /// Each alert's name, and the `t_ms` at which it began.
    #[getter]
    fn alerts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.alerts.iter().map(|&(alert, since)| (alert.name(), since)).into_py_dict(py)
    }

    /// Each Kubernetes condition type that has been set, and its reason.
    #[getter]
    fn conditions<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        condition_reasons(py, &self.core)
    }

    /// What each rule asked for.
    #[getter]
    fn proposals(&self) -> Vec<Proposal> {
        let explanation = self.reference.explanation(&self.core);
        let convert = |proposal: &trimtab::Proposal| Proposal {
            rule: proposal.rule(),
            metric: proposal.metric().and_then(|index| self.reference.metrics().nth(index)).map(str::to_owned),
            count: proposal.count,
            basis: proposal.basis.name(),
            reading: proposal.reading,
            missing_ms: proposal.missing_ms,
            release_below: explanation.thresholds(proposal).map(|(release, _)| release),
            grow_above: explanation.thresholds(proposal).map(|(_, grow)| grow),
            details: proposal.details().collect(),
        };
        self.proposals.iter().map(convert).collect()
    }

    /// What each rule asked for, which stage bound the count, and what would change it.
    fn explain(&self) -> String {
        let since = |wanted| self.alerts.iter().find(|&&(alert, _)| alert == wanted).map(|&(_, since)| since);
        let mut text = String::new();
        let explanation = self.reference.explanation(&self.core);
        explanation.write(&mut self.proposals.iter().copied(), &since, &mut |piece| text.push_str(piece));
        text
    }

    fn __repr__(&self) -> String {
        format!("<Decision: {}>", self.explain().lines().next().unwrap_or_default())
    }
}

pub fn condition_reasons<'py>(py: Python<'py>, decision: &trimtab::Decision) -> PyResult<Bound<'py, PyDict>> {
    let reason = |&(condition, name, _): &(Condition, _, _)| Some((name, decision.conditions.get(condition)?.name()));
    Condition::ALL.iter().filter_map(reason).collect::<Vec<(&str, _)>>().into_py_dict(py)
}

/// What one rule asked for.
#[pyclass(module = "trimtab", frozen, get_all)]
pub struct Proposal {
    /// The kind of rule, such as `"target"`.
    rule: &'static str,
    /// The metric that `reading` and `basis` speak of.
    metric: Option<String>,
    /// The count, if the rule asked for one.
    count: Option<u32>,
    /// How the rule came to it, such as `"reading"` or `"missing"`.
    basis: &'static str,
    /// The rule's main reading, after aggregation.
    reading: Option<f64>,
    /// For how long the rule's signal has been missing.
    missing_ms: i64,
    /// The reading below which the rule would release a replica.
    release_below: Option<f64>,
    /// The reading above which the rule would add a replica.
    grow_above: Option<f64>,
    /// Figures that are particular to the kind of rule.
    details: std::collections::BTreeMap<&'static str, f64>,
}

#[pymethods]
impl Proposal {
    fn __repr__(&self) -> String {
        let count = self.count.map_or("nothing".to_owned(), |count| count.to_string());
        format!("<Proposal: {} asks for {count} ({})>", self.rule, self.basis)
    }
}
