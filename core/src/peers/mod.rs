//! What other autoscalers do differently: the quirks that each turns on, and the parts of a step that only it has.

pub(crate) mod aws;
#[cfg(feature = "peers")]
pub(crate) mod keda;
pub(crate) mod kubernetes;

use crate::model::{Ballot, Decision, Demands, Faults, Moment, Plan, Quirks, State};
use crate::settings::{Refused, Section};

/// The quirks of the peer that a policy follows, or `None` for a native policy.
pub(crate) fn quirks(top: &Section) -> Result<Option<Quirks>, Refused> {
    let (kubernetes, aws) = (kubernetes::quirks(top)?, aws::quirks(top)?);
    #[cfg(feature = "peers")]
    let kubernetes = keda::quirks(top, kubernetes)?;
    #[cfg(not(feature = "peers"))]
    top.ensure(!top.has(crate::keys::key::keda_polling), crate::keys::key::keda_polling, "is not in this build")?;
    Ok(kubernetes.or(aws))
}

/// A peer's own control loop, which may settle the count in place of the stages.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PeerLoop {
    #[cfg(feature = "peers")]
    keda: Option<keda::Keda>,
}

#[cfg_attr(not(feature = "peers"), allow(unused_variables))]
impl PeerLoop {
    pub fn compile(top: &Section, plan: &mut Plan, demands: Demands) -> Self {
        Self {
            #[cfg(feature = "peers")]
            keda: keda::Keda::compile(top, plan, demands),
        }
    }

    /// Whether the count is settled before any rule is asked.
    pub fn settles_before_rules(&self, plan: &Plan, state: &mut State, decision: &mut Decision) -> bool {
        #[cfg(feature = "peers")]
        if let Some(keda) = &self.keda {
            return keda.pauses(decision);
        }
        plan.quirks.bounds_before_metrics && kubernetes::settles_out_of_bounds(plan, state, decision)
    }

    /// Whether the count is settled on what the rules said, without windows and limits.
    pub fn settles_after_rules(
        &self,
        state: &mut State,
        moment: &Moment,
        faults: Faults,
        ballot: &mut Ballot,
        decision: &mut Decision,
    ) -> bool {
        #[cfg(feature = "peers")]
        if let Some(keda) = &self.keda {
            return keda.settles(state, moment, faults, ballot, decision);
        }
        false
    }
}
