//! Turns the host's clock, which may jump either way, into the controller's own.

use crate::model::{END_OF_TIME, EPOCH, Moment, Observation, Plan, State, flag};

/// The most time that one step can add, a little over a year.
const LONGEST_STEP_MS: i64 = 1 << 35;

pub(crate) fn advance(plan: &Plan, state: &mut State, observation: &Observation) -> Moment {
    let (mut previous, first) = (state.at.now, state.at.now == 0);
    let mut unwatched = false;
    let usual =
        observation.t_ms.checked_sub(state.marks.host_ms).filter(|passed| (0..LONGEST_STEP_MS).contains(passed));
    let passed = usual.filter(|_| !first && !state.is(flag::REWATCH)).unwrap_or_else(|| {
        (previous, unwatched) = (previous.max(EPOCH), first || state.is(flag::REWATCH));
        state.set(flag::REWATCH, false);
        if first { 0 } else { observation.t_ms.saturating_sub(state.marks.host_ms).clamp(0, LONGEST_STEP_MS) }
    });
    let now = (previous + passed).min(END_OF_TIME);
    unwatched |= plan.rewatch && passed > plan.gap_ms();
    (state.at.now, state.marks.host_ms) = (now, observation.t_ms);
    if let Some(unix_ms) = observation.unix_ms {
        state.marks.calendar_offset = unix_ms.saturating_sub(now);
        state.set(flag::CALENDAR, true);
    }
    Moment { now, elapsed_ms: now - previous, first, unwatched }
}
