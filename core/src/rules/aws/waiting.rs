//! Cooldowns and warm-up, which differ between the two services and their kinds of policy.

use bytemuck::{Pod, Zeroable};

use super::Service;
use crate::keys::key;
use crate::model::cell::{Count, Whole};
use crate::model::{Context, Reason};
use crate::rules::interface::Timing;
use crate::settings::{Refused, Section};
use crate::signal::fleet;

/// The default of both services.
const DEFAULT_COOLDOWN_MS: u32 = 300_000;
/// The end of a cooldown is not known while its change is in progress.
const IN_PROGRESS: i64 = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Style {
    /// EC2's simple scaling: an activity and its cooldown block every simple policy.
    Simple,
    /// EC2's other policies: warming instances count towards growth, and block shrinking.
    Warmup,
    /// Application Auto Scaling: growth within the cooldown counts towards more, and shrinking blocks shrinking.
    Cooldown,
}

/// How one policy waits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Waiting {
    style: Style,
    out_ms: u32,
    in_ms: u32,
}

/// The latest change that a policy made. It stands first in the rule's state.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Activity {
    /// The previous step's count.
    count: Count,
    /// The sign of a change that the host has yet to carry out, and the capacity that it was worked out from.
    asked: Whole,
    asked_from: Count,
    /// The latest change that it did carry out, and the capacity that it was worked out from.
    change: Whole,
    from: Count,
    /// When its cooldown ends, or [`IN_PROGRESS`].
    until: Whole,
}

impl Activity {
    /// Notes what this step asks of the host on the policy's behalf: `count`, or nothing.
    pub fn ask(&mut self, waiting: &Waiting, context: &Context, count: Option<u32>) {
        self.asked_from = Count::new(waiting.capacity(context, self));
        self.asked = Whole::new(count.map_or(0, |count| if count > context.current { 1 } else { -1 }));
    }

    const fn grew(&self) -> bool {
        self.change.get() > 0
    }

    const fn shrank(&self) -> bool {
        self.change.get() < 0
    }
}

impl Waiting {
    pub(super) fn compile(rule: &Section, service: Service, simple: bool) -> Result<Self, Refused> {
        let style = match service {
            Service::Ec2 if simple => Style::Simple,
            Service::Ec2 => Style::Warmup,
            Service::Application => Style::Cooldown,
        };
        rule.ensure(!simple || style == Style::Simple, key::aws_simple, "is only for aws.service ec2")?;
        for key in [key::aws_cooldown, key::aws_in_cooldown] {
            rule.ensure(style != Style::Warmup || !rule.has(key), key, "has no place here, as EC2 uses warmup")?;
        }
        let given = if style == Style::Warmup { rule.or_top(key::warmup).whole(key::warmup) } else { None };
        let out_ms = given.or(rule.whole(key::aws_cooldown)).unwrap_or(DEFAULT_COOLDOWN_MS);
        Ok(Self { style, out_ms, in_ms: rule.whole(key::aws_in_cooldown).unwrap_or(out_ms) })
    }

    /// For a policy that grows once `datapoints` of `period_ms` each have breached.
    pub(super) fn timing(&self, period_ms: u32, datapoints: u16) -> Timing {
        let (window_ms, warmup_ms) =
            (period_ms.saturating_mul(datapoints.saturating_sub(1).into()), self.fleet_span_ms());
        Timing { period_ms, window_ms, cooldown_ms: self.out_ms - warmup_ms, warmup_ms }
    }

    /// For how long the ready count must be remembered.
    pub(super) fn fleet_span_ms(&self) -> u32 {
        if self.style == Style::Warmup { self.out_ms } else { 0 }
    }

    /// Starts the cooldown once the host has carried out the policy's change, and all of it is ready.
    pub(super) fn follow(&self, context: &Context, activity: &mut Activity) {
        let before = core::mem::replace(&mut activity.count, Count::new(context.current));
        let moved = i64::from(context.current) - i64::from(before.get());
        if moved > 0 && activity.shrank() && self.style == Style::Cooldown {
            activity.until = Whole::new(0);
        }
        if moved != 0 && core::mem::replace(&mut activity.asked, Whole::new(0)).get().signum() == moved.signum() {
            (activity.change, activity.from) = (Whole::new(moved), activity.asked_from);
            activity.until = Whole::new(IN_PROGRESS);
        }
        if activity.until.get() <= IN_PROGRESS {
            if activity.shrank() {
                activity.until = Whole::new(context.moment.previous() + i64::from(self.in_ms));
            } else if context.observation.ready >= context.current {
                activity.until =
                    Whole::new(fleet::completed_at(context.plan, &context.moment) + i64::from(self.out_ms));
            }
        }
    }

    /// The least time for which the policy's own cooldown will still run.
    fn left_ms(&self, context: &Context, activity: &Activity) -> i64 {
        match activity.until.get() {
            ..=IN_PROGRESS => self.out_ms.max(1).into(),
            until => (until - context.moment.now).max(0).min(self.out_ms.max(self.in_ms).into()),
        }
    }

    /// The capacity that growth is worked out from. The rest of the current count goes towards it.
    pub(super) fn capacity(&self, context: &Context, activity: &Activity) -> u32 {
        let now = context.moment.now;
        context.current.min(match self.style {
            Style::Warmup => fleet::ready_throughout(context.ready_counts, now - i64::from(self.out_ms), now)
                .unwrap_or(context.observation.ready),
            Style::Cooldown if activity.grew() && self.left_ms(context, activity) > 0 => activity.from.get(),
            _ => u32::MAX,
        })
    }

    /// The policy's cooldown, if other policies must also sit it out.
    pub fn shared(&self, context: &Context, activity: &Activity) -> Option<i64> {
        let blocks = self.style == Style::Simple || (self.style == Style::Cooldown && activity.shrank());
        Some(self.left_ms(context, activity)).filter(|&left_ms| blocks && left_ms > 0)
    }

    /// Why the policy's `count` leaves the fleet as it is, and for how long if that is known.
    pub fn hold(
        &self,
        context: &Context,
        activity: &Activity,
        count: u32,
        shared_ms: Option<i64>,
    ) -> Option<(Reason, Option<i64>)> {
        let current = context.current;
        let cooling = if count < current { Reason::DownCooldown } else { Reason::UpCooldown };
        let is_counted = self.capacity(context, activity) < current;
        match self.style {
            Style::Simple if count == current => None,
            Style::Simple if shared_ms.is_some() || context.observation.ready < current => Some((cooling, shared_ms)),
            Style::Warmup if count <= current && is_counted => Some((Reason::Warming, None)),
            Style::Cooldown if count < current && shared_ms.is_some() => Some((cooling, shared_ms)),
            Style::Cooldown if count == current && is_counted => Some((cooling, Some(self.left_ms(context, activity)))),
            _ => None,
        }
    }
}
