//! Rate limits and cooldowns. They slow a change and never reverse it.

use crate::history::Ring;
use crate::model::{Decision, Direction, Limit, Plan, Quirks, Reason, Select, State};
use crate::number::{MAX_COUNT, ceil_count, ceil_exact};

impl Direction {
    /// How far from `current` the count may move, and how long until an earlier change stops counting.
    #[cold]
    fn room(&self, quirks: &Quirks, events: &Ring, now: i64, current: u32, up: bool) -> Option<(i64, Option<i64>)> {
        if self.select == Select::Disabled {
            return Some((0, None));
        }
        let rooms = self.limits.iter().take(self.limit_count.into()).map(|limit| {
            let (mut start, mut wait_ms) = (i64::from(current), i64::from(limit.per_ms));
            for event in events.iter().filter(|event| quirks.limits_count_both_directions || (event.value > 0) == up) {
                let left_ms = event.at + i64::from(limit.per_ms) - now;
                if left_ms > 0 {
                    (start, wait_ms) = (start - i64::from(event.value), wait_ms.min(left_ms));
                }
            }
            let reach = limit.reach(quirks, start, up);
            ((if up { reach - i64::from(current) } else { i64::from(current) - reach }).max(0), Some(wait_ms))
        });
        rooms.reduce(
            |chosen, other| if (other.0 > chosen.0) == (self.select == Select::Loosest) { other } else { chosen },
        )
    }
}

impl Limit {
    /// The farthest count that this limit allows from the count at the `start` of its period.
    fn reach(self, quirks: &Quirks, start: i64, up: bool) -> i64 {
        let share = -self.allowance / 100.0;
        let allowance = self.allowance;
        let step = match allowance {
            replicas if replicas > 0.0 => replicas as i64,
            _ if quirks.percent_scales_count && up => return ceil_exact(start as f64 * (1.0 + share)).into(),
            _ if quirks.percent_scales_count => return ((start as f64 * (1.0 - share)) as i32).into(),
            // At least one, so that a percentage can leave zero.
            _ => ceil_count(start as f64 * share).max(1).into(),
        };
        if up { start + step } else { start - step }
    }
}

pub(crate) fn limit(plan: &Plan, state: &State, events: &Ring, decision: &mut Decision) {
    if decision.desired == decision.replicas {
        return;
    }
    let (current, now) = (decision.replicas, state.at.now);
    let up = decision.desired > current;
    let (direction, changed_at, limited, cooling) = match up {
        true => (&plan.up, state.at.grew, Reason::UpLimit, Reason::UpCooldown),
        false => (&plan.down, state.at.shrank, Reason::DownLimit, Reason::DownCooldown),
    };
    let cooldown_left_ms = changed_at + i64::from(direction.cooldown_ms) - now;
    if cooldown_left_ms > 0 {
        return decision.amend(current, cooling, Some(cooldown_left_ms));
    }
    if up && plan.quirks.doubles_at_most {
        decision.amend(decision.desired.min((2 * current).max(4)), limited, None);
    }
    if let Some((room, wait_ms)) = direction.room(&plan.quirks, events, now, current, up) {
        let step = decision.desired.abs_diff(current).min(room.min(MAX_COUNT.into()) as u32);
        decision.amend(if up { current + step } else { current - step }, limited, wait_ms);
    }
}
