//! Takes in what has happened since the previous step: time, pauses, changes of count and start-ups.

use super::{clock, events, stabilize, startup, zero};
use crate::history::History;
use crate::model::{Ballot, Moment, Observation, Plan, State};
use crate::signal::fleet;

pub(crate) fn observe(
    plan: &Plan,
    state: &mut State,
    history: &mut History,
    observation: &Observation,
    ballot: &mut Ballot,
) -> Moment {
    let mut moment = clock::advance(plan, state, observation);
    moment.unwatched |= zero::notice_pause(plan, state, &moment, observation.replicas);
    events::note_applied(plan, state, history.events, &moment, observation.replicas, ballot);
    fleet::record(plan, history.ready_counts, &moment, observation.ready, ballot);
    startup::measure(state, &moment, observation);
    if moment.unwatched {
        (state.at.active, state.at.sighted) = (moment.now, moment.now);
        if !(moment.first && plan.windows_start_empty) {
            stabilize::restart(plan, history.highs, history.lows, moment.now, observation.replicas, ballot);
        }
    } else if moment.skipped_ms > 0 {
        state.at.active = (state.at.active + moment.skipped_ms).min(moment.now);
        stabilize::pause(history.highs, moment.now, moment.skipped_ms);
    }
    moment
}
