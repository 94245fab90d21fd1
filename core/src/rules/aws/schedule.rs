//! `aws_schedule`: scheduled actions. Each is an event that overwrites the bounds or the count, and nothing reverts.

use bytemuck::{Pod, Zeroable};

use super::{Service, service};
use crate::calendar::{self, Cron, Dialect, Zone};
use crate::keys::{Key, key};
use crate::model::cell::{Count, Flag, Whole};
use crate::model::{Basis, Build, Context};
use crate::number::MAX_COUNT;
use crate::rules::interface::{Ask, Desk, Details, Figures, Proposer};
use crate::settings::{Refused, Section};
use crate::signal::Blind;
use crate::text::Text;

const FIELDS: [Key; 3] = [key::schedule_min, key::schedule_max, key::aws_desired];
/// An action's count is asked for until the host's count moves, but for no longer than this.
const PATIENCE_SECONDS: u64 = 120;
const NO_START: i64 = i64::MIN;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Actions {
    fingerprint: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Action {
    cron: Cron,
    zone: Zone,
    /// Unix seconds.
    start: i64,
    end: i64,
    every_seconds: u32,
    /// One more than what it sets each of [`FIELDS`] to, or 0.
    sets: [u32; 3],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Kept {
    has_started: Flag,
    /// The Unix seconds of the first step, of the latest one and of the next action.
    origin: Whole,
    seen: Whole,
    next: Whole,
    /// As in [`Action::sets`].
    set: [Count; 3],
    /// When an action last set the count, and what that was before.
    asked_at: Whole,
    asked_from: Count,
}

/// The bounds that the latest actions left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bounds {
    min: u32,
    max: u32,
    /// Until the next action, or 0 if there is none.
    seconds_left: i64,
}

impl Details for Bounds {
    fn figures(&self) -> Figures {
        [("min", self.min.into()), ("max", self.max.into()), ("seconds_left", self.seconds_left as f64)].into()
    }

    fn explain(&self, text: &mut Text) {
        text.put(" keeps its bounds").for_another(self.seconds_left);
        text.put(": at least ").whole(self.min).put(", at most ").whole(self.max);
    }
}

impl Proposer for Actions {
    type Details = Bounds;

    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        let dialect = if service(rule)? == Service::Ec2 { Dialect::Unix } else { Dialect::Aws };
        let mut fingerprint = calendar::fingerprint(&[build.plan.min, build.plan.max]);
        for item in rule.items(key::aws_actions) {
            let action = Action::compile(&item, dialect)?;
            fingerprint = fingerprint.wrapping_add(calendar::fingerprint(&action));
            build.store(&action);
        }
        build.keep::<Kept>(1);
        build.demands.moves_max = true;
        Ok(Self { fingerprint })
    }

    fn propose(&self, context: &Context, desk: &mut Desk, details: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let (table, cells) = desk.memory();
        let (Ok(actions @ [_, ..]), Ok([kept])) =
            (bytemuck::try_cast_slice::<_, Action>(table), bytemuck::try_cast_slice_mut::<_, Kept>(cells))
        else {
            return Ok(Ask::Silent);
        };
        let now = context.unix_ms.map(|unix_ms| Whole::new(unix_ms.div_euclid(1000)));
        if let Some(now) = now {
            if !kept.has_started.get() {
                let seen = Whole::new(now.get() - 1);
                *kept = Kept { has_started: Flag::new(true), origin: now, seen, next: now, ..Kept::zeroed() };
            }
            if now >= kept.next || now < kept.seen {
                kept.fire(actions, now, context.current);
            }
            kept.seen = now;
            if context.current != kept.asked_from.get() || now.get().abs_diff(kept.asked_at.get()) > PATIENCE_SECONDS {
                let [.., desired] = &mut kept.set;
                *desired = Count::new(0);
            }
        }
        let next = kept.next.get();
        let [min, max, desired] = kept.set.map(|field| field.get().checked_sub(1).map(|count| count.min(MAX_COUNT)));
        desk.ballot.move_bounds(min, max);
        let max = max.unwrap_or(context.plan.max);
        let min = min.unwrap_or(context.plan.min).min(max);
        let now = now.ok_or(Blind::missing(None))?;
        desk.finding.basis = Basis::Open;
        *details =
            Some(Bounds { min, max, seconds_left: if next < i64::MAX { next.saturating_sub(now.get()) } else { 0 } });
        let desired = desired.map(|count| count.max(min).min(max));
        Ok(desired.map_or(Ask::Silent, |count| Ask::Damped(count, Basis::Reading)))
    }

    fn fingerprint(&self) -> u64 {
        self.fingerprint.into()
    }
}

impl Kept {
    /// Applies the actions since the previous step. Each field goes to the latest one that names it.
    #[cold]
    fn fire(&mut self, actions: &[Action], now: Whole, current: u32) {
        let (mut latest, mut next) = ([self.seen.get(); 3], i64::MAX);
        for action in actions {
            let (last, coming) = action.around(now.get(), self.origin.get());
            next = next.min(coming.unwrap_or(i64::MAX));
            let Some(last) = last.filter(|&last| last > self.seen.get()) else { continue };
            for ((latest, field), &value) in latest.iter_mut().zip(&mut self.set).zip(&action.sets) {
                if value > 0 && last >= *latest {
                    (*latest, *field) = (last, Count::new(value));
                }
            }
        }
        let [.., at] = latest;
        if at > self.seen.get() {
            (self.asked_at, self.asked_from) = (now, Count::new(current));
        }
        self.next = Whole::new(next);
    }
}

fn cron_of(item: &Section, key: Key, dialect: Dialect) -> Result<Option<Cron>, Refused> {
    item.text(key).map(|text| Cron::parse(text, dialect).map_err(|why| item.error(key, why))).transpose()
}

#[inline(never)]
fn instant_of(item: &Section, key: Key, dialect: Dialect) -> Result<Option<i64>, Refused> {
    let only = |cron: Cron| cron.only_firing(&Zone::zeroed()).ok_or_else(|| item.error(key, "must be one time"));
    cron_of(item, key, dialect)?.map(only).transpose()
}

impl Action {
    fn compile(item: &Section, dialect: Dialect) -> Result<Self, Refused> {
        let (recurrence, every_ms) = (cron_of(item, key::aws_cron, dialect)?, item.whole(key::aws_every));
        let start = instant_of(item, key::aws_start, dialect)?;
        let end = instant_of(item, key::aws_end, dialect)?.unwrap_or(i64::MAX);
        item.ensure(start < Some(end), key::aws_end, "must be after the start")?;
        item.ensure(every_ms.is_none() || recurrence.is_none(), key::aws_every, "contradicts cron")?;
        item.ensure(every_ms.is_none_or(|every_ms| every_ms >= 60_000), key::aws_every, "must be a minute or more")?;
        let is_timed = recurrence.is_some() || every_ms.is_some() || start.is_some();
        item.ensure(is_timed, key::aws_cron, "is required unless there is a start")?;
        let fields @ [min, max, desired] = FIELDS.map(|key| item.whole(key));
        if fields == [None; 3] {
            return Err(item.invalid("sets no bound and no capacity"));
        }
        let (min, max) = (min.unwrap_or(0), max.unwrap_or(MAX_COUNT));
        item.ensure(min <= max, key::schedule_min, "must not be above the maximum")?;
        let is_within = desired.is_none_or(|desired| (min..=max).contains(&desired));
        item.ensure(is_within, key::aws_desired, "must be within the action's bounds")?;
        Ok(Self {
            cron: recurrence.unwrap_or(Cron::zeroed()),
            zone: Zone::of(item)?,
            start: start.unwrap_or(NO_START),
            end,
            every_seconds: every_ms.unwrap_or(0) / 1000,
            sets: fields.map(|field| field.map_or(0, |count| count + 1)),
        })
    }

    /// The latest firing by `now`, and the next one. A start is a firing too, and a rate without one runs from `origin`.
    fn around(&self, now: i64, origin: i64) -> (Option<i64>, Option<i64>) {
        if now < self.start {
            return (None, Some(self.start));
        }
        let (until, start) = (now.min(self.end), Some(self.start).filter(|&start| start != NO_START));
        let (last, next) = if self.every_seconds > 0 {
            let (first, every) = (start.unwrap_or(origin), i64::from(self.every_seconds));
            let last = until.saturating_sub(until.saturating_sub(first).rem_euclid(every));
            (Some(last).filter(|&last| last >= first), last.checked_add(every))
        } else if self.cron == Cron::zeroed() {
            (None, None)
        } else {
            (self.cron.latest_by(&self.zone, until), self.cron.next_after(&self.zone, now))
        };
        (last.max(start), next.filter(|&next| next <= self.end))
    }
}
