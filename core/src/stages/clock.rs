//! Turns the host's clock, which may jump either way, into the controller's own.

use crate::model::{END_OF_TIME, EPOCH, Host, Moment, Observation, Plan, State, flag};

/// The most time that one step can add, a little over a year.
const LONGEST_STEP_MS: i64 = 1 << 35;

/// A step that comes after more than this many intervals has missed a reading.
const LATE_INTERVALS: i64 = 2;
/// This many intervals without a step are an outage, and not a late timer.
const GAP_INTERVALS: i64 = 10;
/// The same for a host that is known to call seldom, as a multiple of its latest gap.
const SLOW_HOST_GAPS: i64 = 3;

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
    let (mut gap_ms, mut skipped_ms) = (GAP_INTERVALS * i64::from(plan.interval_ms), 0);
    if passed > LATE_INTERVALS * i64::from(plan.interval_ms) || (state.host.gap_ms | state.host.pace_ms) > 0 {
        skipped_ms = skipped(plan, &mut state.host, now - previous, gap_ms);
        gap_ms = follow_slow_host(plan, &mut state.host, now, passed, gap_ms);
        unwatched |= plan.rewatch && passed > gap_ms;
    }
    (state.at.now, state.marks.host_ms) = (now, observation.t_ms);
    if let Some(unix_ms) = observation.unix_ms {
        state.marks.calendar_offset = unix_ms.saturating_sub(now);
        state.set(flag::CALENDAR, true);
    }
    Moment { now, elapsed_ms: now - previous, skipped_ms, gap_ms, first, unwatched }
}

/// The time that a late step leaves unwatched. What is usual doubles while steps stay late, so that a host which
/// always calls late is soon watching all the time. A gap of over `gap_ms` is left to [`follow_slow_host`].
#[cold]
fn skipped(plan: &Plan, host: &mut Host, passed: i64, gap_ms: i64) -> i64 {
    let interval_ms = i64::from(plan.interval_ms);
    let usual_ms = core::mem::take(&mut host.pace_ms).max(interval_ms);
    if !plan.rewatch || passed <= LATE_INTERVALS * interval_ms || passed > gap_ms {
        return 0;
    }
    host.pace_ms = passed.min(LATE_INTERVALS * usual_ms);
    if passed > host.pace_ms { passed - usual_ms } else { 0 }
}

/// Gives the longest time between steps that is no outage.
///
/// One gap is an outage. If the next comes before a down window could be watched, gaps are how this host calls, and
/// starting the watch again at each would hold the fleet for ever.
#[cold]
fn follow_slow_host(plan: &Plan, host: &mut Host, now: i64, passed: i64, usual_ms: i64) -> i64 {
    let watched_ms = now - host.gap_ended - if passed > usual_ms { passed } else { 0 };
    if watched_ms > usual_ms.max(plan.down.window_ms.into()) {
        (host.gap_ms, host.gap_ended) = (0, 0);
    }
    let longest_ms = usual_ms.max(SLOW_HOST_GAPS * host.gap_ms);
    if passed > usual_ms {
        (host.gap_ms, host.gap_ended) = (passed, now);
    }
    longest_ms
}
