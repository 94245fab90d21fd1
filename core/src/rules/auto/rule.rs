//! Joins `auto` to the pipeline.

use super::{Goal, Learned, Outlook, Tick};
use crate::keys::key;
use crate::model::{Alert, Build, Context, EPOCH};
use crate::number::MAX_COUNT;
use crate::rules::flow::FlowSignals;
use crate::rules::interface::{Ask, Desk, Details, Figures, Proposer};
use crate::settings::{Refused, Section};
use crate::signal::Blind;
use crate::text::Text;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Auto {
    signals: FlowSignals,
    goal: Goal,
}

impl Details for Outlook {
    fn figures(&self) -> Figures {
        [("expected", self.expected), ("headroom", self.headroom), ("budget_used", self.budget_used)].into()
    }

    fn explain(&self, text: &mut Text) {
        text.put("; expected ").number(self.expected).put(" a second, headroom ").percent(self.headroom);
        text.put(", budget_used ").percent(self.budget_used);
    }
}

impl Proposer for Auto {
    type Details = Outlook;

    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        build.keep::<Learned>(1);
        let signals = FlowSignals::compile(rule, build)?;
        let has_arrivals = signals.rate.is_some() || signals.can_infer();
        rule.ensure(has_arrivals, key::rate, "is required unless there are both backlog and served")?;
        rule.ensure(signals.served.is_none() || signals.can_infer(), key::backlog, "is required with served")?;
        let goal = Goal {
            capacity: rule.required(key::capacity, Section::number)?,
            loss: rule.required(key::loss, Section::number)?,
            max_wait_ms: rule.required(key::max_wait, Section::whole)?,
        };
        rule.ensure(goal.loss > 0.0 && goal.loss < 1.0, key::loss, "must be above 0 and below 1")?;
        build.demands.wakes = true;
        if rule.top_of_policy().has(key::idle_after) {
            // A job leaves the backlog as it starts.
            build.demands.let_work_finish(1.0 / goal.capacity);
        }
        Ok(Self { signals, goal })
    }

    fn propose(&self, context: &Context, desk: &mut Desk, details: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let Some((learned, cells)) = desk.state_and_cells::<Learned>() else { return Ok(Ask::Silent) };
        let flow = self.signals.read(context, cells);
        let partial = flow.is_partial();
        let tick = Tick {
            now_ms: context.moment.now - EPOCH,
            gap_ms: context.moment.gap_ms,
            watched_ms: if context.plan.rewatch { context.moment.watched_ms() } else { i64::MAX },
            partial,
            interval_ms: context.plan.interval_ms,
            startup_ms: context.startup_ms,
            requested: context.current,
            ready: context.observation.ready,
            min: context.plan.min,
            max: context.plan.max,
            rate: flow.arrivals.map(|sample| sample.value),
            backlog: flow.backlog.map(|sample| sample.value),
            served: flow.served.filter(|_| flow.inferred).map(|sample| sample.value),
            admitted: context.observation.admitted,
            could_flap: context.could_flap(),
        };
        let goal = self.goal;
        let advice = super::step(&goal, learned, &tick);
        let count = advice.count.unwrap_or(0).min(MAX_COUNT);

        if context.is_idle_time_stated() {
            let serving = flow.served.is_some_and(|served| served.value > 0.0) && context.could_stop();
            desk.ballot.keep_awake_if(tick.rate.is_some_and(|rate| rate > 0.0) || advice.is_waiting || serving);
        } else {
            desk.ballot.keep_awake_if(count > 0);
        }
        desk.ballot.report_partial(partial);
        desk.ballot.report_backlog(tick.backlog.unwrap_or(0.0));
        if advice.over_budget {
            desk.ballot.raise(Alert::OverBudget);
        }
        if let Some(rate) = tick.rate {
            if let Some(reading) = self.signals.main_reading(&flow) {
                desk.show(reading, 0.0);
            }
            *details = Some(advice.outlook);
            desk.ballot.report_work(rate.max(tick.backlog.unwrap_or(0.0)), f64::INFINITY);
            desk.ballot.report_load(advice.load);
            desk.ballot.limit_in_flight(goal.capacity * f64::from(goal.max_wait_ms) / 1000.0);
        }
        if let Some(blind) = flow.blind {
            return Err(blind.but_at_least(count));
        }

        let full = || self.signals.fill_the_ready(context, tick.rate.unwrap_or(0.0) / goal.capacity);
        Ok(context.hold_if_full(context.ask_damped(count, partial), full))
    }

    fn fingerprint(&self) -> u64 {
        // What was learned is in replicas' worth of work.
        self.goal.capacity.to_bits()
    }
}
