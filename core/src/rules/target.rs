//! `target`: holds a per-replica reading at a value, by sizing for the load on the fleet that produced it.

use bytemuck::{Pod, Zeroable};

use crate::keys::key;
use crate::model::cell::Count;
use crate::model::{Alert, Basis, Build, Context};
use crate::number::{NOISE, ceil_count, finite};
use crate::rules::interface::{Ask, Desk, Proposer};
use crate::settings::{Refused, Section};
use crate::signal::{Across, Blind, Signal, Summary};

/// Idle replicas still use some CPU, so less than this share of one replica's load is not work.
const IDLE_LOAD: f64 = 0.5;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    signal: Signal,
    across: Across,
    value: f64,
    gain: f64,
    max_factor: f64,
    /// Infinite if the rule takes no part in admission.
    limit: f64,
    activation: Option<f64>,
}

/// With a gain below 1, the replicas that have been found spare so far, fractions included.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Carry {
    spare: f64,
    /// The count that they are spare of.
    of: Count,
}

impl Proposer for Target {
    type Details = core::convert::Infallible;

    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused> {
        let signal = Signal::required(rule, key::metric, build)?;
        let across = rule.text(key::across).map_or(Some(Across::Mean), Across::parse).filter(|&how| how != Across::Sum);
        let target = Self {
            signal,
            across: across.ok_or_else(|| rule.error(key::across, "must be mean, max, min or a percentile like p95"))?,
            value: rule.required(key::value, Section::number)?,
            gain: rule.number(key::gain).unwrap_or(1.0),
            max_factor: rule.number(key::max_factor).unwrap_or(f64::INFINITY),
            limit: rule.number(key::limit).unwrap_or(f64::INFINITY),
            activation: rule.number(key::activation),
        };
        rule.ensure(target.gain > 0.0, key::gain, "must be above 0")?;
        rule.ensure(target.max_factor > 1.0, key::max_factor, "must be above 1")?;
        rule.ensure(target.limit >= target.value, key::limit, "must not be below value")?;
        signal.pair_with_fleet(build);
        build.demands.damped = true;
        build.keep::<Carry>(usize::from(target.gain < 1.0));
        Ok(target)
    }

    fn propose(&self, context: &Context, desk: &mut Desk, _: &mut Option<Self::Details>) -> Result<Ask, Blind> {
        let current = context.current;
        if current == 0 {
            return Ok(Ask::Silent);
        }
        let read = self.signal.per_replica(context, self.across)?;
        if read.fleet == 0.0 {
            return Ok(if read.sample.value >= self.value { Ask::Count(current, Basis::Unready) } else { Ask::Silent });
        }
        let reading = context.unshed(read.sample.value, self.limit);
        let load = read.fleet * reading;
        let need = load / self.value;
        desk.show(reading, self.value / read.fleet);
        desk.ballot.report_load(finite(load) / self.limit);
        if !desk.only_up {
            desk.ballot.report_partial(read.sample.partial);
            desk.ballot.keep_awake_if(self.activation.map_or(need > IDLE_LOAD, |activation| reading > activation));
        }
        if read.each.is_some_and(|each| self.has_hot_replica(&each)) {
            desk.ballot.raise(Alert::HotReplica);
        }

        let (mut count, mut basis) = context.settle(need);
        if count > current {
            let ratio = reading / self.value;
            let factor = (1.0 + self.gain * (ratio - 1.0)).min(self.max_factor);
            count = count.min(ceil_count(read.fleet * factor)).max(current);
            if read.warming {
                (count, basis) = (current, Basis::Warming);
            }
        }
        if self.gain < 1.0
            && let Some(carry) = desk.state::<Carry>()
        {
            count = carry.ease_down(context, self.gain, need, count);
        }
        Ok(context.hold_if_full(context.ask((count, basis), read.sample.partial), || reading >= self.value))
    }
}

impl Target {
    /// One replica is over target and has twice the load of the others, which are under it.
    fn has_hot_replica(&self, each: &Summary) -> bool {
        let others = (each.sum - each.largest) / f64::from(each.count.saturating_sub(1));
        each.count >= 3 && each.largest > self.value && others < self.value && each.largest >= 2.0 * others
    }
}

impl Carry {
    /// Moves towards a lower `count` at the pace of `gain`. Rounding up each step's share would never get there.
    fn ease_down(&mut self, context: &Context, gain: f64, need: f64, count: u32) -> u32 {
        let current = f64::from(context.current);
        let removed = f64::from(self.of.get()) - current;
        let carried = if removed < 0.0 { 0.0 } else { finite(self.spare - removed).max(0.0) };
        *self = Self { spare: 0.0, of: Count::new(context.current) };
        if count >= context.current {
            return count;
        }
        let intervals = context.moment.elapsed_ms as f64 / f64::from(context.plan.interval_ms);
        let pace = if context.moment.first { gain } else { gain * intervals.min(1.0) };
        self.spare = (carried + pace * (current - need)).min(current - need);
        count.max(context.current.saturating_sub((self.spare * (1.0 + NOISE)) as u32))
    }
}
