//! Joins `slo` to the pipeline.

use super::{Learned, Tick};
use crate::keys::key;
use crate::model::{Alert, Build, Context, EPOCH};
use crate::number::MAX_COUNT;
use crate::rules::interface::{Ask, Desk, Details, Proposer};
use crate::settings::{Refused, Section};
use crate::signal::{Across, Blind, Sample, Signal};
use crate::text::Text;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Slo {
    /// The other metrics are read with the same timing.
    rate: Signal,
    slow: u8,
    utilization: Option<u8>,
    in_flight: Option<u8>,
    budget: f64,
}

/// See [`Advice`](super::Advice).
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Findings {
    capacity: f64,
    headroom: f64,
    budget_used: f64,
}

impl Details for Findings {
    fn figure(&self, index: usize) -> Option<(&'static str, f64)> {
        [("capacity", self.capacity), ("headroom", self.headroom), ("budget_used", self.budget_used)]
            .get(index)
            .copied()
    }

    fn explain(&self, text: &mut Text) {
        if self.capacity > 0.0 {
            text.put("; learned capacity ").number(self.capacity).put(" a second");
        } else {
            text.put("; capacity not yet learned");
        }
        text.put(", headroom ").percent(self.headroom).put(", budget_used ").percent(self.budget_used);
    }
}

struct Readings {
    tick: Tick,
    /// A signal other than the rate is missing.
    blind: Option<Blind>,
    partial: bool,
}

impl Slo {
    /// `each` is the utilization and the fleet behind it. Reading that takes much stack, so the caller has done it.
    #[cfg_attr(target_os = "none", inline(never))]
    fn read(&self, context: &Context, each: Option<Result<(Sample, f64), Blind>>) -> Result<Readings, Blind> {
        let rate = self.rate.total(context)?;
        let (mut blind, mut partial) = (None, rate.partial);
        let mut take = |read: Result<Sample, Blind>| {
            // A fleet with no replica has nothing to report but its arrivals.
            blind = blind.or(read.err().filter(|_| context.observation.ready > 0));
            partial |= read.is_ok_and(|sample| sample.partial);
            read.ok().map(|sample| sample.value)
        };
        let slow = take(self.rate.of(self.slow).total(context));
        let in_flight = self.in_flight.and_then(|metric| take(self.rate.of(metric).total(context)));
        let utilization = each.and_then(|each| take(each.map(|(sample, _)| sample)));
        let tick = Tick {
            now_ms: context.moment.now - EPOCH,
            gap_ms: context.moment.gap_ms,
            interval_ms: context.plan.interval_ms,
            delay_ms: context.startup_ms.saturating_add(self.rate.delay_ms()),
            requested: context.current,
            ready: context.observation.ready,
            serving: each.and_then(Result::ok).map_or_else(|| self.rate.fleet(context, &rate), |(_, fleet)| fleet),
            min: context.plan.min,
            max: context.plan.max,
            budget: self.budget,
            rate: rate.value,
            slow,
            has_utilization: self.utilization.is_some(),
            utilization,
            in_flight,
            admitted: context.observation.admitted,
            could_flap: context.could_flap(),
        };
        Ok(Readings { tick, blind, partial })
    }
}

impl Proposer for Slo {
    type Details = Findings;

    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        build.keep::<Learned>(1);
        let slo = Self {
            rate: Signal::required(rule, key::rate, build)?,
            slow: Signal::required(rule, key::slow, build)?.metric,
            utilization: rule.metric(key::slo_utilization),
            in_flight: rule.metric(key::in_flight),
            budget: rule.required(key::budget, Section::number)?,
        };
        let has_gauge = slo.utilization.is_some() || slo.in_flight.is_some();
        rule.ensure(has_gauge, key::slo_utilization, "is required unless there is in_flight")?;
        rule.ensure(slo.budget > 0.0 && slo.budget < 1.0, key::budget, "must be above 0 and below 1")?;
        slo.rate.pair_with_fleet(build);
        build.demands.wakes = true;
        Ok(slo)
    }

    fn propose(&self, context: &Context, desk: &mut Desk, details: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let each = self.utilization.map(|metric| self.rate.of(metric).per_replica(context, Across::Mean));
        let read = self.read(context, each.map(|each| each.map(|each| (each.sample, each.fleet))));
        let Readings { tick, blind, partial } = read.as_ref().map_err(|blind| *blind)?;
        let Some(learned) = desk.state::<Learned>() else { return Ok(Ask::Silent) };
        let advice = super::step(learned, tick);
        let count = advice.count.min(MAX_COUNT);

        desk.show(tick.rate, 0.0);
        *details =
            Some(Findings { capacity: advice.capacity, headroom: advice.headroom, budget_used: advice.budget_used });
        desk.ballot.keep_awake_if(count > 0);
        desk.ballot.report_work(tick.rate, f64::INFINITY);
        // Requests that could still be in time are never shed, so all that counts is whether any replica is ready.
        desk.ballot.report_load(if tick.rate > 0.0 { 1.0 } else { 0.0 });
        for (raised, alert) in [(advice.futile, Alert::FutileGrowth), (advice.over_budget, Alert::OverBudget)] {
            if raised {
                desk.ballot.raise(alert);
            }
        }
        match *blind {
            Some(blind) => Err(blind.but_at_least(count)),
            None => Ok(context.ask_damped(count, *partial)),
        }
    }

    fn fingerprint(&self) -> u64 {
        // What was learned of a replica is in the units of one or the other.
        self.utilization.is_some().into()
    }
}
