//! `queue`: enough replicas to serve arrivals and to clear the backlog within the drain time.

use super::futility::{Flow, Throughput};
use crate::keys::key;
use crate::model::{Alert, Basis, Build, Context};
use crate::number::finite;
use crate::rules::interface::{Ask, Desk, Details, Proposer};
use crate::settings::{Refused, Section};
use crate::signal::{Blind, Sample, Signal};
use crate::text::Text;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Queue {
    rate: Option<Signal>,
    backlog: Option<Signal>,
    served: Option<Signal>,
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
    fn figure(&self, index: usize) -> Option<(&'static str, f64)> {
        [("rate", self.rate), ("backlog", self.backlog), ("need", self.need)].get(index).copied()
    }

    fn explain(&self, text: &mut Text) {
        text.put("; ").number(self.rate).put(" arrivals a second and a backlog of ").number(self.backlog);
        text.put(" need ").number(self.need).put(" replicas");
    }
}

impl Proposer for Queue {
    type Details = Need;

    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        let (rate, backlog) = (Signal::optional(rule, key::rate, build)?, Signal::optional(rule, key::backlog, build)?);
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
        build.keep::<Throughput>(1);
        Ok(Self {
            rate,
            backlog,
            served: Signal::optional(rule, key::served, build)?,
            stops_when_futile: rule.choice(key::futile, &[true, false]).unwrap_or(true),
            capacity: rule.required(key::capacity, Section::number)?,
            drain_s: f64::from(drain_ms) / 1000.0,
            activation: rule.number(key::activation).unwrap_or(0.0),
        })
    }

    fn propose(&self, context: &Context, desk: &mut Desk, details: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let read = |signal: Option<Signal>| signal.map(|signal| signal.total(context)).transpose();
        let (rate, backlog) = (read(self.rate), read(self.backlog));
        let blind = rate.err().or(backlog.err());
        let (rate, backlog) = (rate.unwrap_or(None), backlog.unwrap_or(None));
        let value = |sample: Option<Sample>| sample.map_or(0.0, |sample| sample.value);
        let (arrivals, waiting) = (value(rate), value(backlog));
        if let (Some(blind), None, None) = (blind, rate, backlog) {
            return Err(blind);
        }

        let demand = finite(arrivals + waiting / self.drain_s);
        let need = demand / self.capacity;
        desk.show(if rate.is_some() { arrivals } else { waiting }, 0.0);
        *details = Some(Need { rate: arrivals, backlog: waiting, need });
        desk.ballot.report_work(arrivals.max(waiting), self.activation);
        desk.ballot.report_load(arrivals / self.capacity);
        desk.ballot.limit_in_flight(self.capacity * self.drain_s);
        desk.ballot.report_backlog(waiting);

        let (mut count, mut basis) = context.settle(need);
        let served = read(self.served).unwrap_or(None);
        // Judged before this step's readings, so that a higher reading never gives fewer replicas.
        let futile = desk.state::<Throughput>().is_some_and(|throughput| {
            let futile = throughput.is_futile();
            if let Some(backlog) = backlog {
                throughput.observe(context, self.capacity, Flow { rate, served, backlog });
            }
            futile
        });
        if futile {
            desk.ballot.raise(Alert::FutileGrowth);
            if self.stops_when_futile && count > context.current && context.current > 0 {
                (count, basis) = (context.current, Basis::Futile);
            }
        }
        match blind {
            // Half of the sum is still a lower bound, so it may grow the fleet.
            Some(blind) => Err(blind.but_at_least(count)),
            None => Ok(context.ask((count, basis), [rate, backlog].iter().flatten().any(|sample| sample.partial))),
        }
    }
}
