//! Raises the alerts that the pipeline itself can see, and remembers since when each has held.

use crate::model::{Alert, Alerts, Ballot, Decision, FLAPPING_DEAD_TIMES, Plan, State};

/// How long an alert for something that happened once stays up, so that monitoring sees it.
const NOTICE_MS: i64 = 3_600_000;

/// Starts `since` when `holds` becomes true, and gives the time for which it has held.
fn held_for(since: &mut i64, holds: bool, now: i64) -> Option<i64> {
    *since = if !holds {
        0
    } else if *since == 0 {
        now
    } else {
        *since
    };
    holds.then(|| now - *since)
}

pub(super) fn finish(plan: &Plan, state: &mut State, ready: u32, ballot: &Ballot, decision: &mut Decision) {
    let (now, mut alerts) = (state.at.now, ballot.alerts);
    let startup_ms = state.startup_ms(plan);
    let dead_time_ms = i64::from(startup_ms) + i64::from(plan.interval_ms);
    let proposed = decision.proposed.unwrap_or(0);
    let backlog = ballot.backlog.to_bits() as i64;
    let backlog_before = core::mem::replace(&mut state.marks.backlog, backlog);
    let [fourth_last, ..] = state.at.reversals;
    let flapping = now - fourth_last < FLAPPING_DEAD_TIMES * dead_time_ms;
    if proposed <= ready.min(decision.desired) && ready > 0 && !flapping && (alerts.0 | state.last.alerts) == 0 {
        (state.at.waking, state.at.backlog_growing) = (0, 0);
        return;
    }

    if proposed > decision.desired && decision.desired >= ballot.max.min(ballot.cap) {
        alerts.raise(Alert::AtMaximum);
    }
    if ready == 0 && ballot.waiting {
        alerts.raise(Alert::WaitingAtZero);
    }
    if let Some(waited_ms) = held_for(&mut state.at.waking, ready == 0 && decision.desired > 0, now)
        && waited_ms > plan.wake_budget_ms.map_or(dead_time_ms + i64::from(startup_ms), i64::from)
    {
        alerts.raise(Alert::WakeOverBudget);
    }

    // A reading repeated between scrapes neither starts nor ends the growth.
    let rising = backlog > backlog_before;
    let unhelped = proposed > ready && ready <= state.last.ready;
    let growing = unhelped && (rising || (backlog == backlog_before && state.at.backlog_growing != 0));
    if held_for(&mut state.at.backlog_growing, growing, now).is_some_and(|grown_ms| grown_ms > dead_time_ms)
        && (rising || Alerts(state.last.alerts).contains(Alert::BacklogGrowing))
    {
        alerts.raise(Alert::BacklogGrowing);
    }
    if flapping {
        alerts.raise(Alert::Flapping);
    }
    if Alerts(state.last.alerts).contains(Alert::LearningDiscarded)
        && let Some(since) = state.alert_since.get_mut(Alert::LearningDiscarded as usize)
        && held_for(since, true, now) < Some(NOTICE_MS)
    {
        alerts.raise(Alert::LearningDiscarded);
    }
    if alerts.0 != state.last.alerts {
        for (bit, since) in state.alert_since.iter_mut().enumerate() {
            held_for(since, alerts.0 >> bit & 1 != 0, now);
        }
        state.last.alerts = alerts.0;
    }
    decision.alerts = alerts;
}
