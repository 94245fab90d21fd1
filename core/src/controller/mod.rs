//! The controller: a compiled policy and its state.

mod explain;
#[cfg(feature = "forecast")]
mod forecast;
pub(crate) mod memory;
mod step;

pub use explain::Explanation;
#[cfg(feature = "forecast")]
pub use forecast::Forecast;
use memory::{Core, Inline, Memory, PartsMut};

use crate::error::{Error, ErrorKind};
use crate::model::{Alert, Decision, Observation, Plan};
use crate::policy::Policy;
use crate::rules::{Proposal, Rule};
use crate::settings::Source;

/// Decides how many replicas one workload needs.
///
/// The host observes, calls [`step`](Self::step) about once every `interval`, and requests the count that comes
/// back. The controller reads no clock and does no I/O. Calls may be irregular, and a step backwards in time
/// counts as no time passing.
///
/// ```
/// use trimtab::{Controller, Observation, Policy, Reading, set};
///
/// let settings = [set::max(50), set::total(), set::metric("jobs"), set::per_replica(30.0)];
/// let mut controller = Controller::new(&Policy::new(&settings)?)?;
///
/// let decision = controller.step(&Observation::new(0, 4, &[Reading::value(500.0)]))?;
/// assert_eq!(decision.desired, 17);
///
/// // Missing is not zero.
/// let decision = controller.step(&Observation::new(15_000, 17, &[Reading::MISSING]))?;
/// assert_eq!((decision.desired, decision.reason.name()), (17, "signal_missing"));
/// # Ok::<(), trimtab::Error>(())
/// ```
#[derive(Clone)]
pub struct Controller<M = Inline> {
    pub(crate) memory: M,
}

impl Controller {
    /// A fresh controller in the default memory, which holds up to eight rules that do not learn.
    ///
    /// The rules `auto` and `forecast` need more. With the feature `alloc`, `Controller::on_heap` fits any policy.
    /// Without it, give [`with_memory`](Self::with_memory) a larger [`Inline`]:
    ///
    /// ```
    /// use core::time::Duration;
    /// use trimtab::builder::Auto;
    /// use trimtab::{Controller, Inline, Policy};
    ///
    /// let mut buffer = [0; 128];
    /// let auto = Auto::new("arrivals", 10.0, Duration::from_secs(10), 0.001);
    /// let policy = Policy::builder(100, &[auto.into()]).build_in(&mut buffer)?;
    ///
    /// assert!(Controller::new(&policy).unwrap_err().to_string().contains("Controller::with_memory"));
    /// let controller = Controller::with_memory(&policy, Inline::<1024>::default())?;
    /// # Ok::<(), trimtab::Error>(())
    /// ```
    pub fn new(policy: &Policy) -> Result<Self, Error> {
        const TOO_FEW_RULES: &str = "rules: too many for Controller::new; use Controller::on_heap (feature alloc), or \
            Controller::with_memory with an Inline, whose RULES must be at least";
        const TOO_FEW_WORDS: &str = "the policy is too large for Controller::new; use Controller::on_heap (feature \
            alloc), or Controller::with_memory with an Inline, whose WORDS must be at least";
        let (memory, needs) = (<Inline>::default(), policy.needs());
        let (problem, needed) = if needs.rules > memory.parts().rules.len() {
            (TOO_FEW_RULES, needs.rules)
        } else {
            (TOO_FEW_WORDS, needs.words)
        };
        Self::with_memory(policy, memory).map_err(|error| match error.kind() {
            ErrorKind::TooSmall => Error::new(ErrorKind::TooSmall, problem).with(needed),
            _ => error,
        })
    }
}

impl<M: Memory> Controller<M> {
    /// A fresh controller in a larger or smaller [`Inline`], or in a `&mut` one that lives in a static.
    pub fn with_memory(policy: &Policy, mut memory: M) -> Result<Self, Error> {
        install(policy, memory.parts_mut())?;
        Ok(Self { memory })
    }

    /// The controller that `memory` already holds.
    #[doc(hidden)]
    pub const fn resume(memory: M) -> Self {
        Self { memory }
    }

    /// Decides. An observation that is refused changes nothing.
    pub fn step(&mut self, observation: &Observation) -> Result<Decision, Error> {
        self.step_into(observation, &mut None).copied()
    }

    /// [`step`](Self::step), for a binding that keeps the latest decision and need not copy it.
    #[doc(hidden)]
    pub fn step_into<'a>(
        &mut self,
        observation: &Observation,
        latest: &'a mut Option<Decision>,
    ) -> Result<&'a Decision, Error> {
        let PartsMut { core: Core { policy, state }, rules, words, rings } = self.memory.parts_mut();
        observation.check(policy.plan.metrics.into())?;
        let used = rules.len().min(policy.plan.rules.into());
        let rules = rules.get_mut(..used).unwrap_or_default();
        let decision = latest.insert(Decision::hold(observation.t_ms, observation.replicas));
        step::step(policy, state, rules, words, &mut rings.into(), observation, decision);
        Ok(decision)
    }

    /// The names of the metrics, in the order in which an observation gives their readings.
    pub fn metrics(&self) -> impl Iterator<Item = &str> {
        Source::Records(self.memory.parts().source()).metric_names()
    }

    /// The place of the metric `name` among an observation's readings. A host that looks it up keeps working when
    /// the policy's keys or rules are reordered. Where an HPA has several metrics of one name, this is the first.
    pub fn metric_index(&self, name: &str) -> Option<usize> {
        self.metrics().position(|metric| metric == name)
    }

    /// How often the policy expects a step.
    pub fn interval_ms(&self) -> u32 {
        self.settings().interval_ms
    }

    /// The count that the latest step asked for, even if that was before a snapshot.
    #[doc(hidden)]
    pub fn last_desired(&self) -> Option<u32> {
        let state = &self.memory.parts().core.state;
        (state.at.now != 0).then_some(state.last.desired)
    }

    /// What each rule asked for at the latest step.
    pub fn proposals(&self) -> impl Iterator<Item = Proposal> {
        self.memory.parts().active_rules().iter().map(Rule::proposal)
    }

    /// When `alert` began, on the host's clock, if the latest decision carries it. That is not kept for
    /// [`Alert::HeldTooLow`].
    pub fn alert_since(&self, alert: Alert) -> Option<i64> {
        self.memory.parts().core.state.alert_since(alert)
    }

    /// Gives an account of the latest decision to `write` in pieces: what each rule asked for, which stage bound
    /// the count, and what would change it.
    pub fn explain(&self, decision: &Decision, write: &mut dyn FnMut(&str)) {
        self.explanation(decision).describe(write);
    }

    /// The same account of the latest decision, to print.
    pub fn explanation<'a>(&'a self, decision: &'a Decision) -> Explanation<'a> {
        Explanation { parts: self.memory.parts(), decision }
    }

    /// The delays that each rule adds.
    #[doc(hidden)]
    pub fn timings(&self) -> impl Iterator<Item = crate::rules::Timing> {
        self.memory.parts().active_rules().iter().map(|rule| rule.kind.timing())
    }

    /// The settings of the whole pipeline, with defaults filled in.
    #[doc(hidden)]
    pub fn settings(&self) -> &Plan {
        &self.memory.parts().core.policy.plan
    }
}

impl<M: Memory> core::fmt::Debug for Controller<M> {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let parts = self.memory.parts();
        let mut fields = formatter.debug_struct("Controller");
        fields.field("settings", self.settings()).field("last", &parts.core.state.last).finish_non_exhaustive()
    }
}

fn install(policy: &Policy, parts: PartsMut) -> Result<(), Error> {
    let needs = policy.needs();
    if parts.rules.len() < needs.rules {
        return Err(Error::new(ErrorKind::TooSmall, "rules: the memory's RULES must be at least").with(needs.rules));
    }
    let Some(words) = parts.words.get_mut(..needs.words) else {
        return Err(Error::new(ErrorKind::TooSmall, "the memory's WORDS must be at least").with(needs.words));
    };
    parts.core.reset();
    parts.core.policy.compile(policy.source, parts.rules, words)?;
    for ring in parts.rings {
        ring.clear();
    }
    Ok(())
}
