//! Floors that are a multiple of the count when a schedule's window opened.

use crate::model::{Ballot, Context, Decision};
use crate::number::ceil_count;
use crate::rules::{AnyDetails, Rule};

/// Raises the floor to the open windows' multiples, once every rule has spoken.
///
/// `base` is the count that they multiply, and is 0 once the fleet no longer shows their effect. Until then every
/// window multiplies that same count, so windows that overlap, follow each other or are edited do not compound.
#[cold]
pub(super) fn raise_floors(
    context: &Context,
    base: &mut u32,
    rules: &mut [Rule],
    ballot: &mut Ballot,
    decision: &Decision,
) {
    let (current, wanted) = (context.current, decision.proposed.unwrap_or(0).max(ballot.min()).max(1));
    let (mut largest, mut opened_unseen) = (0.0, false);
    for rule in &*rules {
        if let Some(AnyDetails::Schedule(window)) = &rule.details
            && window.multiple > 0.0
        {
            (largest, opened_unseen) = (window.multiple.max(largest), opened_unseen || window.opened_unseen);
        }
    }
    if largest == 0.0 {
        if current <= wanted.max(ballot.floor) {
            *base = 0;
        }
        return;
    }
    if *base == 0 {
        // After a restart in mid-window, the fleet may have been multiplied already.
        let unmultiplied = wanted.min(current).max(ceil_count(f64::from(current) / largest).min(current));
        *base = if opened_unseen { unmultiplied } else { current }.max(ballot.min()).max(1);
    }
    for rule in rules {
        if let Some(AnyDetails::Schedule(window)) = &mut rule.details {
            window.floor = window.floor.max(ceil_count(f64::from(*base) * window.multiple));
            ballot.raise_floor(window.floor);
        }
    }
}
