//! Joins `slo` to the pipeline.

use super::capacity::Capacity;
use super::constants::IDLE_TIME;
use super::{Cause, Learned, Reading, Sizing};
use crate::estimate::Clock;
use crate::keys::key;
use crate::model::{Alert, Build, Context, EPOCH};
use crate::number::MAX_COUNT;
use crate::record::Fields;
use crate::rules::interface::{Ask, Desk, Details, Figures, Proposer};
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
    served: Option<u8>,
    budget: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Findings {
    /// The requests a second that fill a replica, or 0 until one has been seen.
    capacity: f64,
    /// Replicas asked for beyond the expected demand, as a share of it (of one replica, where less is expected).
    headroom: f64,
    /// The slow share over about the last week, as a share of the budget.
    budget_used: f64,
    cause: Cause,
}

impl Details for Findings {
    fn figures(&self) -> Figures {
        [("capacity", self.capacity), ("headroom", self.headroom), ("budget_used", self.budget_used)].into()
    }

    fn explain(&self, text: &mut Text) {
        text.put(match self.cause {
            Cause::Plan => "",
            Cause::Unlearned => "; it has no earlier reading to go by",
            Cause::Caution => "; it is not yet safe to shrink",
            Cause::Trial => "; trying whether more replicas cure slow requests",
            Cause::Goodput => "; fewer replicas would serve fewer requests",
            Cause::Surge => "; the load is more than these replicas are trusted with",
            Cause::Overload => "; the fleet is overloaded",
        });
        if self.capacity > 0.0 {
            text.put("; learned capacity ").number(self.capacity).put(" a second");
        } else {
            text.put("; capacity not yet learned");
        }
        text.put(", headroom ").percent(self.headroom).put(", budget_used ").percent(self.budget_used);
    }
}

/// Utilization and the fleet behind it, if the policy has that metric.
type Utilization = Option<Result<(Sample, f64), Blind>>;

impl Slo {
    /// Also gives the first signal that is missing. Reading `each` takes much stack, so the caller has done it.
    #[cfg_attr(target_os = "none", inline(never))]
    fn read(&self, context: &Context, clock: &Clock, each: Utilization) -> (Reading, Option<Blind>) {
        let (observation, arrivals) = (context.observation, self.rate.total(context));
        let (mut blind, mut partial) = (arrivals.err(), false);
        let mut take = |read: Result<Sample, Blind>| {
            // A fleet with no replica has nothing to report but its arrivals.
            blind = blind.or(read.err().filter(|_| observation.ready > 0));
            partial |= read.is_ok_and(|sample| sample.partial);
            // Readings saturate, so that no product of a few of them overflows.
            read.ok().map(|sample| sample.value.min(1e18))
        };
        let (rate, slow) = (take(arrivals), take(self.rate.of(self.slow).total(context)));
        let in_flight = self.in_flight.and_then(|metric| take(self.rate.of(metric).total(context)));
        // The rule can do without it, so its absence holds nothing.
        let served = self.served.and_then(|metric| self.rate.of(metric).total(context).ok());
        let served = served.filter(|sample| !sample.partial).map(|sample| sample.value.min(1e18));
        let utilization = each.and_then(|each| take(each.map(|(sample, _)| sample)));
        let serving = match (each, arrivals) {
            (Some(Ok((_, fleet))), _) => fleet,
            (_, Ok(sample)) => self.rate.fleet(context, &sample),
            _ => observation.ready.into(),
        };
        let gauge = if self.utilization.is_some() { utilization } else { in_flight.map(|all| all / serving) };
        let unaveraged = arrivals.ok().filter(|_| self.rate.averaged_ms == 0);
        let throughout = unaveraged.map(|sample| self.rate.ready_throughout(context, &sample));
        let (moment, plan) = (&context.moment, context.plan);
        let delay_ms = context.startup_ms.saturating_add(self.rate.delay_ms());
        let mut time = clock.timing(moment.now - EPOCH, moment.gap_ms, plan.interval_ms, delay_ms);
        // A reading does not stand for the steps that had none.
        time.elapsed = time.elapsed.min(moment.watched_ms().max(plan.interval_ms.into()) as f64 / 1e3);
        let reading = Reading {
            time,
            span: f64::from(self.rate.averaged_ms.max(plan.interval_ms)) / 1e3,
            delay: f64::from(self.rate.delay_ms()) / 1e3,
            budget: self.budget,
            min: plan.min,
            requested: context.current.into(),
            serving,
            tried: throughout.map_or(serving, |ready| serving.min(ready.into())),
            ready: observation.ready.into(),
            at_max: observation.ready >= plan.max,
            could_flap: context.could_flap(),
            rate,
            accepted: rate.unwrap_or(0.0) * observation.admitted,
            slow,
            served,
            fresh: 1.0,
            has_utilization: self.utilization.is_some(),
            gauge: gauge.filter(|_| serving > 0.0),
            in_flight,
            partial,
        };
        (reading, blind)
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
            served: rule.metric(key::served),
            budget: rule.required(key::budget, Section::number)?,
        };
        let has_gauge = slo.utilization.is_some() || slo.in_flight.is_some();
        rule.ensure(has_gauge, key::slo_utilization, "is required unless there is in_flight")?;
        rule.ensure(slo.budget > 0.0 && slo.budget < 1.0, key::budget, "must be above 0 and below 1")?;
        slo.rate.pair_with_fleet(build);
        (build.demands.wakes, build.demands.idle_after_ms) = (true, 1000 * IDLE_TIME as u32);
        Ok(slo)
    }

    fn propose(&self, context: &Context, desk: &mut Desk, details: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let each = self.utilization.map(|metric| self.rate.of(metric).per_replica(context, Across::Mean));
        let each = each.map(|each| each.map(|each| (each.sample, each.fleet)));
        let Some(learned) = desk.state::<Learned>() else { return Ok(Ask::Silent) };
        let (reading, blind) = &mut self.read(context, &learned.clock, each);
        learned.backlog.correct(reading);
        let (rate, utilization) = (reading.rate, reading.gauge.filter(|_| reading.has_utilization));
        let work = rate.unwrap_or(0.0).max(reading.in_flight.unwrap_or(0.0));
        // Without a count of the requests in flight, a busy replica may be serving a long one.
        let is_busy = work > 0.0 || (self.in_flight.is_none() && utilization > Some(learned.capacity.limit.full / 2.0));
        if let (None, Some(blind)) = (rate.or(utilization), *blind) {
            desk.ballot.keep_awake_if(is_busy);
            return Err(blind);
        }
        let Sizing { count, present, expected, cause } = learned.step(reading);
        let count = if work > 0.0 || context.current > 0 { (count as u32).min(MAX_COUNT) } else { 0 };
        let (demand, Capacity { limit, cost, .. }) = (present.max(expected), &learned.capacity);
        // What the step went by, which is not what was learned if the gauge says otherwise.
        let (requests, replicas) =
            rate.filter(|rate| rate * present > 0.0).map_or((limit.full, *cost), |rate| (rate, present));
        *details = Some(Findings {
            capacity: if replicas > 0.0 { requests / replicas } else { 0.0 },
            headroom: ((f64::from(count) - demand) / demand.max(1.0)).max(0.0),
            budget_used: learned.budget.used(self.budget),
            cause,
        });
        let is_losing = learned.trial.floor(reading) > 0.0 || learned.slowness.background > self.budget;
        if learned.slowness.uncured > self.budget && !reading.at_max {
            desk.ballot.raise(Alert::FutileGrowth);
        }
        if reading.at_max && is_losing {
            desk.ballot.raise(Alert::OverBudget);
        }
        desk.ballot.keep_awake_if(is_busy);
        desk.ballot.report_partial(reading.partial);
        if let Some(rate) = rate {
            desk.show(rate, 0.0);
            desk.ballot.report_work(work, 0.0);
            // Requests that could still be in time are never shed, so all that counts is whether any replica is ready.
            desk.ballot.report_load(if rate > 0.0 { 1.0 } else { 0.0 });
        }
        blind.map_or(Ok(context.ask_damped(count, reading.partial)), |blind| Err(blind.but_at_least(count)))
    }

    const LAYOUT: u32 = 1;

    fn restore(&self, stored: Fields, state: &mut [u64]) {
        if !super::migrate::from_0_2_0(stored, state, self.utilization.is_some()) {
            stored.fill(state);
        }
    }

    #[cfg(feature = "sim")]
    fn forget_fleet(&self, state: &mut [u64]) {
        if let Ok([learned]) = bytemuck::try_cast_slice_mut::<u64, Learned>(state) {
            learned.forget_replicas();
        }
    }

    fn fingerprint(&self) -> u64 {
        // What was learned of a replica is in the units of one or the other.
        self.utilization.is_some().into()
    }
}
