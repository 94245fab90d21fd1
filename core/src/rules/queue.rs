//! `queue`: enough replicas to serve arrivals and to clear the backlog within the drain time.

use super::flow::{Flow, FlowSignals};
use super::futility::Throughput;
use crate::estimate::Overload;
use crate::keys::key;
use crate::model::{Alert, Basis, Build, Context};
use crate::number::finite;
use crate::rules::interface::{Ask, Desk, Details, Figures, Proposer};
use crate::settings::{Refused, Section};
use crate::signal::{Blind, Sample};
use crate::text::Text;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Queue {
    signals: FlowSignals,
    stops_when_futile: bool,
    capacity: f64,
    drain_s: f64,
    activation: f64,
}

/// What the count is the sum of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Need {
    rate: f64,
    backlog: f64,
    /// In replicas.
    need: f64,
}

impl Details for Need {
    fn figures(&self) -> Figures {
        [("rate", self.rate), ("backlog", self.backlog), ("need", self.need)].into()
    }

    fn explain(&self, text: &mut Text) {
        text.put("; ").number(self.rate).put(" arrivals a second and a backlog of ").number(self.backlog);
        text.put(" need ").number(self.need).put(" replicas");
    }
}

impl Queue {
    /// The arrivals that cannot wait, in replicas. Work may wait for as long as a fleet of `count` drains it in time.
    fn load(&self, context: &Context, flow: &Flow, earlier_rate: Option<f64>, count: u32) -> f64 {
        let demand = flow.arrivals.map_or(0.0, |sample| sample.value / self.capacity);
        if self.signals.backlog.is_none() {
            return demand;
        }
        let (ready, interval) = (context.observation.ready, f64::from(context.plan.interval_ms) / 1000.0);
        let coming = f64::from(count.min(context.plan.max).saturating_sub(ready));
        let serving_for = (interval + self.drain_s - f64::from(context.startup_ms) / 1000.0).max(0.0);
        let overload = Overload {
            demand,
            earlier_demand: earlier_rate.map(|rate| rate / self.capacity),
            backlog: flow.backlog.map_or(0.0, |sample| sample.value / self.capacity),
            servable: f64::from(ready) * self.drain_s + coming * serving_for,
            interval,
            shedding: context.observation.admitted < 1.0,
        };
        overload.load()
    }
}

impl Proposer for Queue {
    type Details = Need;

    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        build.keep::<Throughput>(1);
        let signals @ FlowSignals { rate, backlog, .. } = FlowSignals::compile(rule, build)?;
        rule.ensure(rate.is_some() || backlog.is_some(), key::backlog, "is required unless there is a rate")?;
        let drain_ms = match backlog {
            Some(backlog) => {
                backlog.pair_with_fleet(build);
                rule.required(key::drain, Section::whole)?
            }
            None => rule.whole(key::drain).unwrap_or(build.plan.interval_ms),
        };
        rule.ensure(drain_ms > 0, key::drain, "must be above 0")?;
        (build.demands.wakes, build.demands.damped) = (true, true);
        let capacity = rule.required(key::capacity, Section::number)?;
        // A job leaves the backlog as it starts.
        build.demands.let_work_finish(1.0 / capacity);
        Ok(Self {
            signals,
            stops_when_futile: rule.choice(key::futile, &[true, false]).unwrap_or(true),
            capacity,
            drain_s: f64::from(drain_ms) / 1000.0,
            activation: rule.number(key::activation).unwrap_or(0.0),
        })
    }

    fn propose(&self, context: &Context, desk: &mut Desk, details: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let Some((throughput, cells)) = desk.state_and_cells::<Throughput>() else { return Ok(Ask::Silent) };
        let flow = self.signals.read(context, cells);
        let value = |sample: Option<Sample>| sample.map_or(0.0, |sample| sample.value);
        let (arrivals, waiting) = (value(flow.arrivals), value(flow.backlog));
        if let (Some(blind), None, None) = (flow.blind, flow.arrivals, flow.backlog) {
            return Err(blind);
        }
        // Judged before this step's readings, so that a higher reading never gives fewer replicas.
        let (futile, earlier_rate) = (throughput.is_futile(), throughput.earlier_rate());
        throughput.observe(context, self.capacity, &flow);

        let demand = finite(arrivals + waiting / self.drain_s);
        let need = demand / self.capacity;
        desk.show(self.signals.main_reading(&flow).unwrap_or(waiting), 0.0);
        *details = Some(Need { rate: arrivals, backlog: waiting, need });
        desk.ballot.report_work(arrivals.max(waiting), self.activation);
        desk.ballot.keep_awake_if(value(flow.served) > self.activation && context.could_stop());
        desk.ballot.limit_in_flight(self.capacity * self.drain_s);
        desk.ballot.report_backlog(waiting);

        let (mut count, mut basis) = context.settle(need);
        if futile {
            desk.ballot.raise(Alert::FutileGrowth);
            if self.stops_when_futile && count > context.current && context.current > 0 {
                (count, basis) = (context.current, Basis::Futile);
            }
        }
        desk.ballot.report_load(self.load(context, &flow, earlier_rate, count));
        let partial = flow.is_partial();
        desk.ballot.report_partial(partial);
        let full = || self.signals.fill_the_ready(context, need);
        match flow.blind {
            // Half of the sum is still a lower bound, so it may grow the fleet.
            Some(blind) => Err(blind.but_at_least(count)),
            None => Ok(context.hold_if_full(context.ask((count, basis), partial), full)),
        }
    }
}
