//! `schedule`: a window in calendar time that sets a floor, a cap or both.

use bytemuck::{Pod, Zeroable};

use crate::calendar::{self, Dialect, Window};
use crate::keys::key;
use crate::model::cell::{Flag, Whole};
use crate::model::{Basis, Build, Context};
use crate::rules::interface::{Ask, Desk, Details, Figures, Proposer};
use crate::settings::{Refused, Section};
use crate::signal::Blind;
use crate::text::Text;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Schedule {
    floor: u32,
    /// 0 if the floor is only a count.
    multiple: f64,
    cap: u32,
    /// No other rule can ask for fewer replicas, so this one brings the count back to the minimum.
    alone: bool,
    fingerprint: u32,
}

/// The Unix seconds `since..until` over which the window stays as it is, so that most steps search no calendar.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Spell {
    since: Whole,
    until: Whole,
    is_open: Flag,
}

/// What the window asks for now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bounds {
    is_open: bool,
    pub floor: u32,
    cap: u32,
    /// Until the window opens or closes, or 0 if it never will.
    seconds_left: i64,
    /// 0 unless the window is open and multiplies the count.
    pub multiple: f64,
    /// The window was already open when the controller started.
    pub opened_unseen: bool,
}

impl Details for Bounds {
    fn figures(&self) -> Figures {
        [("min", self.floor.into()), ("max", self.cap.into()), ("seconds_left", self.seconds_left as f64)].into()
    }

    fn explain(&self, text: &mut Text) {
        text.put(if self.is_open { " is open" } else { " is closed" }).for_another(self.seconds_left);
        if self.is_open {
            text.put(": at least ").whole(self.floor).put(", at most ").whole(self.cap);
        }
    }
}

impl Proposer for Schedule {
    type Details = Bounds;

    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        let window = Window::of(rule, Dialect::Unix)?;
        rule.ensure(window.from != window.until, key::until, "must differ from `from`")?;
        if let Some(end) = window.until.only_firing(&window.zone) {
            let closes = window.from.latest_by(&window.zone, i64::MAX) < Some(end);
            rule.ensure(closes, key::until, "must be later than every `from`")?;
        }
        let (floor, multiple) = (rule.whole(key::schedule_min), rule.number(key::schedule_multiple));
        let cap = rule.whole(key::schedule_max);
        rule.ensure(floor.or(cap).is_some() || multiple.is_some(), key::schedule_min, "is required unless max is set")?;
        let (floor, cap) = (floor.unwrap_or(0), cap.unwrap_or(u32::MAX));
        rule.ensure(floor <= cap, key::schedule_min, "must not be above max")?;

        build.demands.wakes_on_time |= floor > 0 || multiple.is_some();
        build.demands.multiplies |= multiple.is_some();
        build.store(&window);
        build.keep::<Spell>(1);
        let only_raises =
            |(kind, rule): (_, Section)| matches!(kind, key::schedule | key::forecast) || rule.has(key::only);
        let alone = rule.all_rules().all(only_raises);
        // An `only: up` rule that has just grown the fleet needs the down window to keep it there.
        build.demands.damped |= alone && rule.all_rules().any(|(_, rule)| rule.has(key::only));
        Ok(Self { floor, multiple: multiple.unwrap_or(0.0), cap, alone, fingerprint: calendar::fingerprint(&window) })
    }

    fn propose(&self, context: &Context, desk: &mut Desk, details: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let now = context.unix_ms.ok_or(Blind::missing(None))?.div_euclid(1000);
        let Some((window, spell)) = desk.table_and_state::<Window, Spell>() else { return Ok(Ask::Silent) };
        if !(spell.since..spell.until).contains(&Whole::new(now)) {
            *spell = window.spell(now);
        }
        let (since, until, is_open) = (spell.since.get(), spell.until.get(), spell.is_open.get());
        let (floor, cap, multiple) = if is_open { (self.floor, self.cap, self.multiple) } else { (0, u32::MAX, 0.0) };
        let open_for_ms = now.saturating_sub(since).saturating_mul(1000);
        *details = Some(Bounds {
            is_open,
            floor,
            cap: cap.min(context.plan.max),
            seconds_left: if until < i64::MAX { until.saturating_sub(now) } else { 0 },
            multiple,
            opened_unseen: context.moment.first && open_for_ms > context.plan.interval_ms.into(),
        });
        desk.finding.basis = if is_open { Basis::Open } else { Basis::Closed };
        desk.ballot.raise_floor(floor);
        desk.ballot.lower_cap(cap);
        Ok(if self.alone { Ask::Damped(context.plan.min, Basis::Reading) } else { Ask::Silent })
    }

    fn fingerprint(&self) -> u64 {
        self.fingerprint.into()
    }
}

impl Window {
    /// Looking back, not ahead, keeps an end that has no start of its own from opening the window.
    #[cold]
    fn spell(&self, now: i64) -> Spell {
        let (started, ended) = (self.from.latest_by(&self.zone, now), self.until.latest_by(&self.zone, now));
        let is_open = started > ended;
        let next = if is_open { &self.until } else { &self.from }.next_after(&self.zone, now);
        Spell {
            since: Whole::new(started.max(ended).unwrap_or(i64::MIN)),
            until: Whole::new(next.unwrap_or(i64::MAX)),
            is_open: Flag::new(is_open),
        }
    }
}
