//! The pipeline.

use crate::history::History;
use crate::model::{Ballot, Context, Decision, Observation, State, flag};
use crate::peers::kubernetes;
use crate::policy::Compiled;
use crate::rules::Rule;
use crate::stages::bound::bound;
use crate::stages::combine::combine;
use crate::stages::decide::decide;
use crate::stages::events;
use crate::stages::hold::hold;
use crate::stages::limit::limit;
use crate::stages::observe::observe;
use crate::stages::propose::propose;
use crate::stages::stabilize::stabilize;
use crate::stages::zero::{self, idle_or_wake};

/// Amends `decision`, which begins as one to hold, on an observation that has been checked.
pub(super) fn step(
    Compiled { plan, peer, .. }: &Compiled,
    state: &mut State,
    rules: &mut [Rule],
    words: &mut [u64],
    history: &mut History,
    observation: &Observation,
    decision: &mut Decision,
) {
    let ballot = &mut Ballot::new(plan);
    let moment = observe(plan, state, history, observation, ballot);
    if peer.settles_before_rules(plan, state, decision) {
        rules.iter_mut().for_each(Rule::stand_down);
    } else {
        let context = Context::new(plan, state, observation, moment, history.ready_counts);
        let faults = propose(&context, rules, words, ballot);
        let tally = combine(&context, state, rules, words, faults, ballot, decision);
        if !peer.settles_after_rules(state, &context.moment, faults, ballot, decision) {
            stabilize(plan, state, history, &moment, &tally, ballot, decision);
            let stabilized = tally.stands.then_some(decision.reason);
            let lowest = idle_or_wake(plan, state, &tally, ballot, decision);
            limit(plan, state, history.events, decision);
            bound(plan, state, ballot, lowest, decision);
            kubernetes::note_metrics(plan, state, ballot, stabilized, decision);
        }
    }
    if cfg!(feature = "hold") && (observation.hold.is_some() || state.is(flag::HELD_AT_ZERO)) {
        hold(plan, state, history.highs, observation.hold, ballot, decision);
    }
    events::note_asked(plan, state, history.events, decision, ballot);
    zero::note_asked(plan, state, decision);
    kubernetes::report_conditions(plan, state, decision);
    decide(plan, state, observation.ready, ballot, decision);
}
