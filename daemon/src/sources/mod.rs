//! Where readings come from. A source that cannot give a true number gives none: missing is never 0.

mod command;
#[cfg(feature = "kubernetes")]
mod external;
mod json;
pub mod prometheus;
mod rate;
#[cfg(feature = "kubernetes")]
mod resource;
mod scrape;
pub mod traffic;

use std::collections::BTreeMap;

pub use command::Command;
use futures_util::future::BoxFuture;
pub use json::Json;
pub use prometheus::Prometheus;
pub use rate::Rate;
pub use scrape::{Baselines, Collector, Counters, Exporter, Exporters, Page, Pages, Sample, Scrape, hash};
use trimtab::Reading;
use trimtab_config::spec::traffic::Quantity;
use trimtab_config::spec::{self, Findings};
#[cfg(feature = "kubernetes")]
pub(crate) use {external::External, resource::Usage};

use crate::fault::Fault;
use crate::fleet::Fleet;
use crate::io::clock::Now;
use crate::proxies::Proxies;

pub trait Source: Send + Sync {
    /// Reads once, and gives an answer for each of its metrics. It ends within the source's own timeout.
    fn read<'a>(&'a mut self, round: &'a Round) -> BoxFuture<'a, Vec<Answer>>;

    /// Whether the target is to be read first, so that the round has its fleet.
    fn needs_fleet(&self) -> bool {
        false
    }

    /// Finds what must be known before the stored state is restored.
    fn prepare(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    /// Adds what it has found that bears on the objective.
    fn tell(&self, _: &mut Found) {}

    /// What it wrote for itself to read, and what each of those last gave.
    fn describe(&self) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Default)]
pub struct Found {
    pub findings: Findings,
    /// Beyond this a request counts as slow, which may be short of the objective's latency. The note then says so.
    pub bound_s: Option<f64>,
    pub note: Option<String>,
}

/// What the reads of one turn share.
pub struct Round<'a> {
    pub now: Now,
    /// The count that the daemon last set or resumed.
    pub commanded: u32,
    /// The shortest time over which a rate means something.
    pub min_window_ms: i64,
    /// Whether a held request has woken this turn before it was due.
    pub is_early: bool,
    pub baselines: &'a Baselines,
    pub proxies: Option<&'a Proxies>,
    /// What the target said, if it is read first and answered.
    pub fleet: Option<&'a Fleet>,
}

#[cfg(feature = "kubernetes")]
impl Round<'_> {
    fn members(&self) -> Result<&crate::kubernetes::pods::Members, Fault> {
        let members = &self.fleet.ok_or_else(|| Fault::new("the target could not be read"))?.members;
        members.as_ref().ok_or_else(|| Fault::new("the target's scale has no selector, so its pods are unknown"))
    }
}

/// Each metric's answer, by its name.
pub type Readings = BTreeMap<String, Answer>;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Missing,
    One(f64),
    /// One for each replica. NaN stands for one that did not report.
    Each(Vec<f64>),
}

/// A list that lacks some replicas has a value and a fault. A rate needs two reads, so the first has neither.
#[derive(Debug, PartialEq)]
pub struct Answer {
    pub value: Value,
    /// The time that the value averages, or 0 if the source does not know.
    pub window_ms: u32,
    /// When it was measured, on the steady clock, if the source knows.
    pub taken_ms: Option<i64>,
    /// Each replica's resource request, if the value is to be taken as a share of that.
    pub requests: Vec<f64>,
    /// Some of the data is lacking, so the value is a lower bound.
    pub is_partial: bool,
    pub fault: Option<Fault>,
}

impl Answer {
    pub fn new(value: Value, fault: Option<Fault>) -> Self {
        Self { value, window_ms: 0, taken_ms: None, requests: Vec::new(), is_partial: false, fault }
    }

    pub fn reading(&self) -> Reading<'_> {
        let reading = match &self.value {
            Value::Missing => Reading::MISSING,
            Value::One(value) => Reading::value(*value).window(self.window_ms),
            Value::Each(values) => Reading::per_replica(values).window(self.window_ms).requests(&self.requests),
        };
        self.taken_ms.map_or(reading, |taken_ms| reading.taken_at(taken_ms)).partial(self.is_partial)
    }

    /// The same as a lower bound, for this reason.
    pub fn in_part(self, fault: Fault) -> Self {
        Self { is_partial: self.value != Value::Missing, fault: Some(fault), ..self }
    }

    /// One number to show, in the unit that the rules see: a list's mean, of shares if there are requests.
    pub fn shown(&self) -> Option<f64> {
        match &self.value {
            Value::Missing => None,
            Value::One(value) => Some(*value),
            Value::Each(values) => {
                let shares = values.iter().enumerate().map(|(at, value)| value / self.requests.get(at).unwrap_or(&1.0));
                let known = shares.filter(|value| value.is_finite());
                Some(known.clone().sum::<f64>() / known.count() as f64).filter(|mean| mean.is_finite())
            }
        }
    }

    pub fn awaits_second_read(&self) -> bool {
        self.value == Value::Missing && self.fault.is_none()
    }

    fn each(values: impl Iterator<Item = Result<f64, Fault>>) -> Self {
        let mut fault = None;
        let values: Vec<_> =
            values.map(|value| value.unwrap_or_else(|error| (fault = Some(error), f64::NAN).1)).collect();
        let value = if values.iter().all(|value| value.is_nan()) { Value::Missing } else { Value::Each(values) };
        Self::new(value, fault)
    }
}

impl From<Result<f64, Fault>> for Answer {
    fn from(outcome: Result<f64, Fault>) -> Self {
        match outcome.and_then(usable) {
            Ok(value) => Self::new(Value::One(value), None),
            Err(fault) => Self::new(Value::Missing, Some(fault)),
        }
    }
}

/// The core would take these for missing by itself. This is so that a person learns why.
fn usable(value: f64) -> Result<f64, Fault> {
    match value {
        _ if !value.is_finite() => Err(Fault::new(format!("the value is {value}"))),
        _ if value < 0.0 => Err(Fault::new("the value is negative")),
        _ => Ok(value),
    }
}

/// Whether it is known to count events a second.
pub fn gives_rate(source: &spec::Source) -> bool {
    match source {
        spec::Source::Rate(_) | spec::Source::Traffic(Quantity::Rate | Quantity::Served) => true,
        spec::Source::Scrape(_, series) => series.measure.is_rate(),
        spec::Source::Prometheus { query, .. } => prometheus::Outline::of(query).is_rate(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn use_of_a_resource_is_shown_as_the_share_that_the_rules_see() {
        let cores = || Answer::new(Value::Each(vec![0.1, 0.375, 9.0]), None);
        assert_eq!(Answer { requests: vec![0.2, 0.5, f64::NAN], ..cores() }.shown(), Some(0.625));
        assert_eq!(cores().shown(), Some(9.475 / 3.0));
    }
}
