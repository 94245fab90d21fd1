//! The recent changes of count that rate limits and cooldowns are measured from.

use crate::history::{Entry, Ring, expire, is_full};
use crate::model::{Alert, Ballot, Decision, Moment, Plan, Reason, State};

/// Records as much of the previous decision as the host carried out, so that a repeated request counts once.
pub(crate) fn note_applied(
    plan: &Plan,
    state: &mut State,
    events: &mut Ring,
    moment: &Moment,
    current: u32,
    ballot: &mut Ballot,
) {
    let (before, asked) = (state.last.replicas, state.last.desired);
    if asked != before && !plan.quirks.decision_is_change {
        let reached = current.max(before.min(asked)).min(before.max(asked));
        note(plan, state, events, Entry { at: moment.previous(), value: reached as i32 - before as i32 }, ballot);
    }
}

/// Records the decision itself, where that counts as a change.
pub(crate) fn note_asked(plan: &Plan, state: &mut State, events: &mut Ring, decision: &Decision, ballot: &mut Ballot) {
    if decision.desired != decision.replicas && plan.quirks.decision_is_change {
        if plan.quirks.idle_moves_uncounted && matches!(decision.reason, Reason::Idle | Reason::Wake | Reason::Paused) {
            return;
        }
        let value = decision.desired as i32 - decision.replicas as i32;
        note(plan, state, events, Entry { at: state.at.now, value }, ballot);
    }
}

fn note(plan: &Plan, state: &mut State, events: &mut Ring, event: Entry, ballot: &mut Ballot) {
    if event.value == 0 {
        return;
    }
    let times = &mut state.at;
    let (same, other) = if event.value > 0 { (&mut times.grew, times.shrank) } else { (&mut times.shrank, times.grew) };
    if other > *same {
        let [_, second, third, fourth] = times.reversals;
        times.reversals = [second, third, fourth, event.at];
    }
    *same = event.at;

    let (up_ms, down_ms) = (plan.up.longest_limit_ms, plan.down.longest_limit_ms);
    if up_ms == 0 && down_ms == 0 {
        return;
    }
    if plan.quirks.changes_overwritten {
        let oldest = event.at - i64::from(if event.value > 0 { up_ms } else { down_ms });
        let outdated = |old: &&mut Entry| (old.value > 0) == (event.value > 0) && old.at <= oldest;
        if let Some(old) = events.iter_mut().rev().find(outdated) {
            *old = event;
            return;
        }
    } else {
        expire(events, event.at, up_ms.max(down_ms));
    }
    push(plan, events, event, ballot);
}

pub(crate) fn push(plan: &Plan, events: &mut Ring, event: Entry, ballot: &mut Ballot) {
    if is_full(events, plan.rings.events) {
        make_room(events);
        ballot.raise(Alert::HistoryMerged);
    }
    let _ = events.push_back(event);
}

/// Forgets a growth or counts a shrinking for longer. Either can only keep more capacity.
#[cold]
fn make_room(events: &mut Ring) {
    let Some(first) = events.pop_front().filter(|first| first.value < 0) else { return };
    if let Some(next) = events.iter_mut().find(|next| next.value < 0) {
        *next = Entry { at: next.at.max(first.at), value: next.value.saturating_add(first.value) };
    } else if let Some(growth) = events.front_mut() {
        *growth = first;
    }
}
