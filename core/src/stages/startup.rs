//! Measures the start-up time from requested and ready counts.

use crate::model::{Counts, Moment, Observation, State};

/// Times one growth at a time, until all of it is ready.
pub(crate) fn measure(state: &mut State, moment: &Moment, observation: &Observation) {
    if state.last.starting_to != 0 || observation.replicas > state.last.replicas {
        time_growth(&mut state.at.starting, &mut state.last, moment, observation.replicas, observation.ready);
    }
}

fn time_growth(since: &mut i64, last: &mut Counts, moment: &Moment, current: u32, ready: u32) {
    if moment.unwatched || current < last.starting_to {
        last.starting_to = 0;
    } else if last.starting_to == 0 && current > last.replicas.max(last.ready) {
        *since = if last.desired > last.replicas { moment.previous() } else { moment.now };
        last.starting_to = current;
    }
    if last.starting_to != 0 && ready >= last.starting_to {
        let took_ms = u32::try_from(moment.now - *since).unwrap_or(u32::MAX);
        last.starting_to = 0;
        if took_ms > 0 {
            // One slow start moves the figure by a quarter of the difference.
            let blended = (3 * u64::from(last.startup_ms) + u64::from(took_ms)) / 4;
            last.startup_ms = if last.startup_ms == 0 { took_ms } else { blended as u32 };
        }
    }
}
