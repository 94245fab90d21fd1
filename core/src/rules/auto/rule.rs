//! Joins `auto` to the pipeline.

use super::{Goal, Learned, Tick};
use crate::keys::key;
use crate::model::{Alert, Build, Context, Direction, EPOCH};
use crate::number::MAX_COUNT;
use crate::rules::interface::{Ask, Desk, Details, Proposer};
use crate::settings::{Refused, Section};
use crate::signal::{Blind, Signal};
use crate::text::Text;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Auto {
    rate: Signal,
    backlog: Option<Signal>,
    capacity: f64,
    loss: f64,
    max_wait_ms: u32,
}

/// See [`Advice`](super::Advice).
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Outlook {
    expected: f64,
    headroom: f64,
    budget_used: f64,
}

impl Details for Outlook {
    fn figure(&self, index: usize) -> Option<(&'static str, f64)> {
        [("expected", self.expected), ("headroom", self.headroom), ("budget_used", self.budget_used)]
            .get(index)
            .copied()
    }

    fn explain(&self, text: &mut Text) {
        text.put("; expected ").number(self.expected).put(" a second, headroom ").percent(self.headroom);
        text.put(", budget_used ").percent(self.budget_used);
    }
}

impl Proposer for Auto {
    type Details = Outlook;

    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        let auto = Self {
            rate: Signal::required(rule, key::rate, build)?,
            backlog: Signal::optional(rule, key::backlog, build)?,
            capacity: rule.required(key::capacity, Section::number)?,
            loss: rule.required(key::loss, Section::number)?,
            max_wait_ms: rule.required(key::max_wait, Section::whole)?,
        };
        rule.ensure(auto.loss > 0.0 && auto.loss < 1.0, key::loss, "must be above 0 and below 1")?;
        build.demands.wakes = true;
        build.keep::<Learned>(1);
        Ok(auto)
    }

    fn propose(&self, context: &Context, desk: &mut Desk, details: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let rate = self.rate.total(context);
        let backlog = self.backlog.map(|signal| signal.total(context)).transpose();
        let tick = Tick {
            now_ms: context.moment.now - EPOCH,
            interval_ms: context.plan.interval_ms,
            startup_ms: context.startup_ms,
            requested: context.current,
            ready: context.observation.ready,
            min: context.plan.min,
            max: context.plan.max,
            rate: rate.ok().map(|sample| sample.value),
            backlog: backlog.unwrap_or(None).map(|sample| sample.value),
        };
        let goal = Goal { capacity: self.capacity, max_wait_ms: self.max_wait_ms, loss: self.loss };
        let Some(learned) = desk.state::<Learned>() else { return Ok(Ask::Silent) };
        let advice = super::step(&goal, learned, &tick);
        let count = advice.count.unwrap_or(0).min(MAX_COUNT);

        desk.ballot.keep_awake_if(count > 0);
        desk.ballot.report_backlog(tick.backlog.unwrap_or(0.0));
        if advice.over_budget {
            desk.ballot.raise(Alert::OverBudget);
        }
        let rate = rate.map_err(|blind| blind.but_at_least(count))?;
        desk.show(rate.value, 0.0);
        *details =
            Some(Outlook { expected: advice.expected, headroom: advice.headroom, budget_used: advice.budget_used });
        desk.ballot.report_work(rate.value.max(tick.backlog.unwrap_or(0.0)), f64::INFINITY);
        if !advice.can_wait {
            desk.ballot.report_load(rate.value / self.capacity);
        }
        desk.ballot.limit_in_flight(self.capacity * f64::from(self.max_wait_ms) / 1000.0);
        backlog.map_err(|blind| blind.but_at_least(count))?;

        let explicit = |direction: &Direction| if direction.explicit_tolerance { direction.tolerance } else { 0.0 };
        let count = if advice.count.is_some() { count } else { context.current };
        let settled = context.settle_within(f64::from(count), explicit(&context.plan.down), explicit(&context.plan.up));
        Ok(match context.ask(settled, rate.partial) {
            Ask::Count(count, basis) => Ask::Damped(count, basis),
            other => other,
        })
    }

    fn fingerprint(&self) -> u64 {
        // What was learned is in replicas' worth of work.
        self.capacity.to_bits()
    }
}
