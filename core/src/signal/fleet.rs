//! Remembers the ready count, so that a late reading is paired with the fleet that produced it.

use crate::history::{Entry, Ring, is_full};
use crate::model::{Alert, Ballot, Moment, Plan};

/// Each entry is a ready count and the time from which it held.
pub(crate) fn record(plan: &Plan, ring: &mut Ring, moment: &Moment, ready: u32, ballot: &mut Ballot) {
    if plan.fleet_span_ms == 0 {
        return;
    }
    let value = ready as i32;
    let at = match ring.back() {
        None => 0,
        Some(last) if last.value == value => return,
        // A change came at some time between two steps. The smaller fleet is assumed, as it cannot overshoot.
        Some(last) if last.value > value => (moment.previous() + 1).min(moment.now),
        Some(_) if plan.quirks.ready_after_startup => completed_at(plan, moment),
        Some(_) => moment.now,
    };
    let oldest = moment.now - i64::from(plan.fleet_span_ms);
    while ring.iter().nth(1).is_some_and(|second| second.at <= oldest) {
        ring.pop_front();
    }
    if is_full(ring, plan.rings.fleet) {
        ring.pop_front();
        ballot.raise(Alert::HistoryMerged);
    }
    let _ = ring.push_back(Entry { at, value });
}

/// When replicas that are first seen ready at this step became so, for the waits that AWS counts from then.
pub(crate) fn completed_at(plan: &Plan, moment: &Moment) -> i64 {
    moment.now.min(moment.previous() + i64::from(plan.startup_ms))
}

/// The ready counts from `to` back to `from`, each with the time for which it held.
fn spells(ring: &Ring, from: i64, to: i64) -> impl Iterator<Item = (u32, i64)> {
    let mut entries = ring.iter().rev().skip_while(move |entry| entry.at > to);
    let mut end = Some(to);
    core::iter::from_fn(move || {
        let (until, entry) = (end?, entries.next()?);
        end = Some(entry.at).filter(|&at| at > from);
        Some((entry.value as u32, until - entry.at.max(from)))
    })
}

/// The ready count at `at`, if it is remembered.
pub(crate) fn ready_at(ring: &Ring, at: i64) -> Option<u32> {
    let newest = ring.back()?;
    let entry = if newest.at <= at { newest } else { ring.iter().rfind(|entry| entry.at <= at).or(ring.front())? };
    Some(entry.value as u32)
}

/// The fleet behind a per-replica reading averaged from `from` to `to`.
///
/// That average is load times the mean of 1/ready, so the harmonic mean gives the load back.
pub(crate) fn ready_over(ring: &Ring, from: i64, to: i64) -> Option<f64> {
    let (mut time, mut weighted) = (0.0, 0.0);
    for (ready, held_ms) in spells(ring, from, to).filter(|&(ready, _)| ready > 0) {
        time += held_ms as f64;
        weighted += held_ms as f64 / f64::from(ready);
    }
    (weighted > 0.0).then(|| time / weighted)
}

/// How many replicas were ready throughout the time from `from` to `to`.
pub(crate) fn ready_throughout(ring: &Ring, from: i64, to: i64) -> Option<u32> {
    spells(ring, from, to).map(|(ready, _)| ready).min()
}
