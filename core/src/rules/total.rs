//! `total`: a fleet-wide reading divided by what one replica should take.

use crate::keys::key;
use crate::model::{Build, Context};
use crate::rules::interface::{Ask, Desk, Proposer};
use crate::settings::{Refused, Section};
use crate::signal::{Blind, Signal};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Total {
    signal: Signal,
    per_replica: f64,
    limit: f64,
    activation: f64,
}

impl Proposer for Total {
    type Details = core::convert::Infallible;

    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        (build.demands.wakes, build.demands.damped) = (true, true);
        let signal = Signal::required(rule, key::metric, build)?;
        let per_replica = rule.required(key::per_replica, Section::number)?;
        let limit = rule.number(key::limit).unwrap_or(per_replica);
        rule.ensure(limit >= per_replica, key::limit, "must not be below per_replica")?;
        Ok(Self { signal, per_replica, limit, activation: rule.number(key::activation).unwrap_or(0.0) })
    }

    fn propose(&self, context: &Context, desk: &mut Desk, _: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let sample = self.signal.total(context)?;
        desk.show(sample.value, self.per_replica);
        desk.ballot.report_work(sample.value, self.activation);
        desk.ballot.report_partial(sample.partial);
        desk.ballot.report_load(sample.value / self.limit);
        desk.ballot.report_backlog(sample.value);
        let need = sample.value / self.per_replica;
        let ask = context.ask(context.settle(need), sample.partial);
        Ok(context.hold_if_full(ask, || self.signal.fills_the_ready(context, need)))
    }
}
