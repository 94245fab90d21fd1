//! `aws_step`: a simple or step scaling policy, with the alarm that invokes it.

use bytemuck::{Pod, Zeroable};

use super::alarm::{Alarm, Evaluation, Gaps, State};
use super::series::{Head, MAX_PERIODS, Series, Statistic};
use super::{Activity, Waiting, answer, service};
use crate::keys::key;
use crate::model::cell::Count;
use crate::model::{Build, Context};
use crate::number::MAX_COUNT;
use crate::rules::interface::{Ask, Desk, Proposer, Timing};
use crate::settings::{Refused, Section};
use crate::signal::Blind;

const MAX_STEPS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Adjustment {
    Change,
    Exact,
    Percent,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct AlarmStep {
    pub waiting: Waiting,
    series: Series,
    alarm: Alarm,
    when: State,
    /// None for simple scaling, which does not look at the metric.
    aggregation: Option<Statistic>,
    adjustment: Adjustment,
    min_magnitude: u32,
}

/// The bounds are offsets from the threshold, and infinite where they are open.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Step {
    lower: f64,
    upper: f64,
    by: f64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Kept {
    activity: Activity,
    head: Head,
    /// The number of the alarm's [`State`].
    state: Count,
    /// The newest datapoint and the breaches at the latest evaluation.
    datapoint: f64,
    breaches: Count,
}

impl Proposer for AlarmStep {
    type Details = Evaluation;

    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        let simple = rule.flag(key::aws_simple).unwrap_or(false);
        let waiting = Waiting::compile(rule, service(rule)?, simple)?;
        let periods = rule.whole(key::aws_periods).unwrap_or(1);
        let needed = rule.whole(key::aws_datapoints).unwrap_or(periods);
        rule.ensure((1..=MAX_PERIODS).contains(&periods), key::aws_periods, "must be from 1 to 500")?;
        rule.ensure((1..=periods).contains(&needed), key::aws_datapoints, "must be from 1 to the periods evaluated")?;
        let comparisons = [(true, false), (true, true), (false, false), (false, true)];
        let (above, or_equal) = rule.required(key::aws_comparison, |rule, key| rule.choice(key, &comparisons))?;
        let gaps = [Gaps::Missing, Gaps::Ignore, Gaps::Breaching, Gaps::NotBreaching];
        let alarm = Alarm {
            threshold: rule.required(key::aws_threshold, Section::number)?,
            above,
            or_equal,
            gaps: rule.choice(key::aws_missing, &gaps).unwrap_or(Gaps::Missing),
            needed: needed as u16,
            periods: periods as u16,
        };
        let adjustments = [Adjustment::Change, Adjustment::Exact, Adjustment::Percent];
        let adjustment = rule.choice(key::aws_adjustment, &adjustments).unwrap_or(Adjustment::Change);
        store_steps(rule, build, simple, adjustment)?;
        build.keep::<Kept>(1);
        build.demands.fleet_span_ms = build.demands.fleet_span_ms.max(waiting.fleet_span_ms());
        let states = [State::Alarm, State::Ok, State::InsufficientData];
        let aggregation = rule.choice(key::aws_aggregation, &Statistic::ALL).unwrap_or(Statistic::Average);
        Ok(Self {
            waiting,
            series: Series::compile(rule, build, periods)?,
            alarm,
            when: rule.choice(key::aws_when, &states).unwrap_or(State::Alarm),
            aggregation: (!simple).then_some(aggregation),
            adjustment,
            min_magnitude: rule.whole(key::aws_min_magnitude).unwrap_or(0),
        })
    }

    fn propose(&self, context: &Context, desk: &mut Desk, details: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let (sample, periods) = (self.series.read(context), u32::from(self.alarm.periods));
        let Some((kept, cells)) = desk.state_and_cells::<Kept>() else { return Ok(Ask::Silent) };
        self.waiting.follow(context, &mut kept.activity);
        let datapoints = self.series.record(context, sample.ok(), &mut kept.head, cells);
        let mut metric = None;
        if datapoints.due {
            let (state, breaches) = self.alarm.evaluate(&datapoints);
            kept.state = state.map_or(kept.state, |state| Count::new(state as u32));
            kept.breaches = Count::new(breaches.into());
            kept.datapoint = datapoints.newest(periods).flatten().next().unwrap_or(0.0);
            if kept.state.get() == self.when as u32 {
                metric = self.aggregation.map_or(Some(0.0), |statistic| datapoints.summary(periods, statistic));
            }
        }
        let Kept { activity, datapoint, breaches, .. } = *kept;
        if sample.is_ok() {
            desk.show(datapoint, 0.0);
            *details = Some(Evaluation { alarm: self.alarm, breaches: breaches.get() });
        }
        let steps: &[Step] = bytemuck::try_cast_slice(desk.memory().0).unwrap_or_default();
        let step = metric.and_then(|metric| self.step_for(steps, metric - self.alarm.threshold));
        let count = step.map(|step| self.adjust(step.by as i32, context, &activity));
        answer(count, sample, desk)
    }

    fn timing(&self) -> Timing {
        self.waiting.timing(self.series.period_ms(), self.alarm.needed)
    }

    fn fingerprint(&self) -> u64 {
        self.series.fingerprint()
    }
}

impl AlarmStep {
    /// A bound belongs to the step that is farther from the threshold. The threshold belongs to the alarm's side.
    fn step_for<'a>(&self, steps: &'a [Step], breach: f64) -> Option<&'a Step> {
        let above = if breach == 0.0 { self.alarm.above == (self.when != State::Ok) } else { breach > 0.0 };
        let edge = |step: &Step| if above { step.lower } else { step.upper };
        steps.iter().find(|step| (step.lower < breach && breach < step.upper) || breach == edge(step))
    }

    fn adjust(&self, by: i32, context: &Context, activity: &Activity) -> u32 {
        let from = if by > 0 { self.waiting.capacity(context, activity) } else { context.current };
        let magnitude = match self.adjustment {
            Adjustment::Exact => return by.unsigned_abs(),
            Adjustment::Change => by.unsigned_abs(),
            Adjustment::Percent if by == 0 => 0,
            Adjustment::Percent => {
                let truncated = u64::from(from) * u64::from(by.unsigned_abs()) / 100;
                u32::try_from(truncated).unwrap_or(u32::MAX).max(from.min(1)).max(self.min_magnitude)
            }
        };
        if by > 0 {
            from.saturating_add(magnitude).min(MAX_COUNT).max(context.current)
        } else {
            from.saturating_sub(magnitude)
        }
    }
}

fn store_steps(rule: &Section, build: &mut Build, simple: bool, adjustment: Adjustment) -> Result<(), Refused> {
    let steps = || rule.items(key::aws_steps);
    let bounds = |item: &Section| {
        (item.number(key::aws_lower).unwrap_or(f64::NEG_INFINITY), item.number(key::aws_upper).unwrap_or(f64::INFINITY))
    };
    rule.ensure((1..=MAX_STEPS).contains(&steps().count()), key::aws_steps, "must number from 1 to 20")?;
    for item in steps() {
        let ((lower, upper), by) = (bounds(&item), item.required(key::aws_by, Section::number)?);
        item.ensure(f64::from(by as i32) == by, key::aws_by, "must be a whole number")?;
        item.ensure(by >= 0.0 || adjustment != Adjustment::Exact, key::aws_by, "is a capacity, so must be 0 or more")?;
        item.ensure(lower < upper, key::aws_upper, "must be above the lower bound")?;
        if simple != (lower.is_infinite() && upper.is_infinite()) {
            return Err(item.invalid(if simple { "takes no bounds in simple scaling" } else { "needs a bound" }));
        }
        let others = steps().filter(|other| other.place != item.place).map(|other| bounds(&other));
        let (mut next, mut is_lowest) = (f64::INFINITY, true);
        for (other_lower, other_upper) in others {
            if other_lower < upper && lower < other_upper {
                return Err(item.invalid("overlaps another step"));
            }
            next = if other_lower >= upper { next.min(other_lower) } else { next };
            is_lowest &= other_lower > lower;
        }
        let is_closed = upper == next || (next.is_infinite() && upper <= 0.0);
        item.ensure(is_closed, key::aws_upper, "leaves a gap; the next step must begin here")?;
        let is_closed = !is_lowest || lower >= 0.0 || lower.is_infinite();
        item.ensure(is_closed, key::aws_lower, "leaves a gap; another step must end here")?;
        build.store(&Step { lower, upper, by });
    }
    Ok(())
}
