//! `aws_tracking`: a model of target tracking. AWS publishes no formula; the alarms are those that its users report.

use bytemuck::{Pod, Zeroable};

use super::alarm::{Alarm, Evaluation, Gaps, State};
use super::series::{Head, Series, Statistic};
use super::{Activity, Service, Waiting, answer, service};
use crate::keys::key;
use crate::model::cell::Count;
use crate::model::{Build, Context};
use crate::number::ceil_count;
use crate::rules::interface::{Ask, Desk, Proposer, Timing};
use crate::settings::{Refused, Section};
use crate::signal::{Blind, fleet};

const HIGH_PERIODS: u16 = 3;
const LOW_PERIODS: u16 = 15;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tracking {
    pub waiting: Waiting,
    pub scales_in: bool,
    series: Series,
    target: f64,
    low: f64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Kept {
    activity: Activity,
    head: Head,
    /// The newest datapoint and the breaches on its side at the latest evaluation.
    datapoint: f64,
    breaches: Count,
}

impl Proposer for Tracking {
    type Details = Evaluation;

    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        let service = service(rule)?;
        let waiting = Waiting::compile(rule, service, false)?;
        let target = rule.required(key::value, Section::number)?;
        build.keep::<Kept>(1);
        build.demands.fleet_span_ms = build.demands.fleet_span_ms.max(waiting.fleet_span_ms());
        Ok(Self {
            waiting,
            scales_in: rule.flag(key::aws_scale_in).unwrap_or(true),
            series: Series::compile(rule, build, LOW_PERIODS.into())?,
            target,
            low: target / 10.0 * if service == Service::Ec2 { 7.0 } else { 9.0 },
        })
    }

    fn propose(&self, context: &Context, desk: &mut Desk, details: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let (sample, current) = (self.series.read(context), context.current);
        let Some((kept, cells)) = desk.state_and_cells::<Kept>() else { return Ok(Ask::Silent) };
        self.waiting.follow(context, &mut kept.activity);
        let datapoints = self.series.record(context, sample.ok(), &mut kept.head, cells);
        let mut count = None;
        if let Some(newest) = datapoints.due.then(|| datapoints.newest(1).next()).flatten().flatten() {
            let alarm = self.alarm_for(newest);
            let (state, breaches) = alarm.evaluate(&datapoints);
            (kept.datapoint, kept.breaches) = (newest, Count::new(breaches.into()));
            let for_target = |capacity: u32, metric: f64| ceil_count(f64::from(capacity) * metric / self.target);
            if state == Some(State::Alarm) && alarm.above {
                let serving = sample.ok().and_then(|sample| fleet::ready_at(context.ready_counts, sample.at));
                let capacity = self.waiting.capacity(context, &kept.activity);
                let capacity = capacity.min(serving.unwrap_or(context.observation.ready));
                count = Some(for_target(capacity, newest).max(current).max(1));
            } else if state == Some(State::Alarm) {
                // Sizing for the worst of the quiet spell is what makes scaling in gradual.
                let highest = datapoints.summary(LOW_PERIODS.into(), Statistic::Maximum);
                count = highest.map(|highest| for_target(current, highest).min(current));
            }
        }
        let Kept { datapoint, breaches, .. } = *kept;
        if sample.is_ok() {
            desk.show(datapoint, 0.0);
            *details = Some(Evaluation { alarm: self.alarm_for(datapoint), breaches: breaches.get() });
        }
        answer(count, sample, desk)
    }

    fn timing(&self) -> Timing {
        self.waiting.timing(self.series.period_ms(), HIGH_PERIODS)
    }

    fn fingerprint(&self) -> u64 {
        self.series.fingerprint()
    }
}

impl Tracking {
    /// Only the alarm on the newest datapoint's side can be firing.
    fn alarm_for(&self, newest: f64) -> Alarm {
        let above = newest >= self.low || !self.scales_in;
        let (threshold, periods) = if above { (self.target, HIGH_PERIODS) } else { (self.low, LOW_PERIODS) };
        Alarm { threshold, above, or_equal: false, gaps: Gaps::Missing, needed: periods, periods }
    }
}
