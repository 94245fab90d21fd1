//! Shrinks only to the highest recent proposal, and grows only to the lowest.
//!
//! Each window is a monotonic queue, so a step takes amortised constant time at any length.

use crate::history::{Entry, History, Ring, expire, is_full};
use crate::model::{Alert, Ballot, Decision, Moment, Plan, Reason, State, Tally};

/// Damps the decision's proposal, and remembers it as it was.
pub(crate) fn stabilize(
    plan: &Plan,
    state: &mut State,
    history: &mut History,
    moment: &Moment,
    tally: &Tally,
    ballot: &mut Ballot,
    decision: &mut Decision,
) {
    let (now, proposal, current) = (state.at.now, decision.desired, decision.replicas);
    if !tally.stands {
        if plan.rewatch && !moment.unwatched {
            pause(history.highs, now, moment.watched_ms());
        }
        if plan.rewatch && tally.faults.blind && now - state.at.sighted > moment.gap_ms {
            restart(plan, history.highs, history.lows, now, current, ballot);
        }
        return;
    }
    state.at.sighted = now;
    expire(history.highs, now, plan.down.window_ms);
    let left_of = |entry: &Entry, window_ms: u32| Some(entry.at + i64::from(window_ms) - now);
    let by_highs = proposal < current || plan.quirks.grows_to_window_high;
    if by_highs && let Some(high) = history.highs.front().filter(|high| high.value as u32 > proposal) {
        let highest = high.value as u32;
        let held = if plan.quirks.grows_to_window_high { highest } else { current.min(highest) };
        decision.amend(held, Reason::DownWindow, left_of(high, plan.down.window_ms));
    }
    if let Some(high) = if plan.down.explicit_window { Some(proposal) } else { tally.undamped } {
        push_high(plan, history.highs, Entry { at: now, value: high.min(plan.window_ceiling) as i32 }, ballot);
    }

    if plan.up.window_ms > 0 {
        expire(history.lows, now, plan.up.window_ms);
        let entry = Entry { at: now, value: proposal.min(plan.window_ceiling) as i32 };
        if let Some(low) = history.lows.front().filter(|low| !by_highs && low.value < entry.value) {
            decision.amend(current.max(low.value as u32), Reason::UpWindow, left_of(low, plan.up.window_ms));
        }
        push_low(plan, history.lows, entry, ballot);
    }
}

/// Keeps `unwatched_ms` from using up the down window.
#[cold]
pub(super) fn pause(highs: &mut Ring, now: i64, unwatched_ms: i64) {
    highs.iter_mut().for_each(|high| high.at = (high.at + unwatched_ms).min(now));
}

/// Holds `current` for a whole down window.
#[cold]
pub(super) fn restart(plan: &Plan, highs: &mut Ring, lows: &mut Ring, now: i64, current: u32, ballot: &mut Ballot) {
    let entry = Entry { at: now, value: current.min(plan.window_ceiling) as i32 };
    expire(highs, now, plan.down.window_ms);
    push_high(plan, highs, entry, ballot);
    if plan.quirks.start_holds_up_window {
        expire(lows, now, plan.up.window_ms);
        push_low(plan, lows, entry, ballot);
    }
}

pub(crate) fn push_high(plan: &Plan, highs: &mut Ring, entry: Entry, ballot: &mut Ballot) {
    if plan.down.window_ms > 0 {
        push(highs, plan.rings.highs, entry, |older| older <= entry.value, ballot);
    }
}

pub(crate) fn push_low(plan: &Plan, lows: &mut Ring, entry: Entry, ballot: &mut Ballot) {
    if plan.up.window_ms > 0 {
        push(lows, plan.rings.lows, entry, |older| older >= entry.value, ballot);
    }
}

fn push(ring: &mut Ring, size: u16, mut entry: Entry, supersedes: impl Fn(i32) -> bool, ballot: &mut Ballot) {
    let mut made_room = false;
    while ring.back().is_some_and(|last| supersedes(last.value)) {
        made_room = ring.pop_back().is_some();
    }
    if !made_room && is_full(ring, size) {
        // The two newest become one with the higher count and the later time, which can only keep more capacity.
        entry.value = ring.pop_back().map_or(entry.value, |last| last.value.max(entry.value));
        ballot.raise(Alert::HistoryMerged);
    }
    let _ = ring.push_back(entry);
}
