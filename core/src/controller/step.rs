//! The pipeline.

use super::memory::{Core, PartsMut};
use crate::error::{Error, ErrorKind};
use crate::history::History;
use crate::model::{Ballot, Context, Decision, Observation};
use crate::peers::kubernetes;
use crate::policy::Compiled;
use crate::rules::Rule;
use crate::stages::bound::bound;
use crate::stages::combine::combine;
use crate::stages::decide::decide;
use crate::stages::events;
use crate::stages::limit::limit;
use crate::stages::observe::observe;
use crate::stages::stabilize::stabilize;
use crate::stages::zero::idle_or_wake;

const NO_RULES: Error = Error::new(ErrorKind::TooSmall, "the memory holds no rules");

pub(super) fn step(parts: PartsMut, observation: &Observation) -> Result<Decision, Error> {
    let PartsMut { core: Core { policy: Compiled { plan, peer, rule_count, .. }, state }, rules, words, rings } = parts;
    observation.check(plan.metrics.into())?;
    let (rules, history) = (rules.get_mut(..*rule_count).ok_or(NO_RULES)?, &mut History::from(rings));
    let (ballot, mut decision) = (&mut Ballot::new(plan), Decision::hold(observation.t_ms, observation.replicas));

    let moment = observe(plan, state, history, observation, ballot);
    if peer.settles_before_rules(plan, state, &mut decision) {
        rules.iter_mut().for_each(Rule::stand_down);
    } else {
        let context = Context::new(plan, state, observation, moment, history.ready_counts);
        let tally = combine(&context, state, rules, words, ballot, &mut decision);
        if !peer.settles_after_rules(state, &moment, &tally, ballot, &mut decision) {
            stabilize(plan, state, history, &tally, ballot, &mut decision);
            let stabilized = tally.stands.then_some(decision.reason);
            let lowest = idle_or_wake(plan, state, &tally, ballot, &mut decision);
            limit(plan, state, history.events, &mut decision);
            bound(plan, state, ballot, lowest, &mut decision);
            kubernetes::note_metrics(plan, state, ballot, stabilized, &decision);
        }
    }
    events::note_asked(plan, state, history.events, &decision, ballot);
    kubernetes::report_conditions(plan, state, &mut decision);
    decide(plan, state, observation.ready, ballot, &mut decision);
    Ok(decision)
}
