//! What KEDA does to an External metric before its HPA sees it.

use super::{Form, Hpa};
use crate::keys::key;
use crate::model::{Basis, ConditionReason, Context, Reading};
use crate::number::{ceil_exact, finite, usable};
use crate::rules::interface::Desk;
use crate::settings::{Refused, Section};

/// Bounds the search for a divisor.
const MAX_PARTITIONS: u32 = 10_000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Trigger {
    activation: f64,
    /// 0 if the count is not capped by partitions.
    partitions: u32,
    even: bool,
}

impl Trigger {
    /// `applies` is whether the rule is an External metric of a policy that has `keda.polling`.
    pub fn compile(rule: &Section, applies: bool) -> Result<Option<Self>, Refused> {
        for key in [key::activation, key::keda_partitions, key::keda_even] {
            rule.ensure(applies || !rule.has(key), key, "needs keda.polling and an External source")?;
        }
        let (partitions, even) = (rule.whole(key::keda_partitions), rule.flag(key::keda_even).unwrap_or(false));
        let in_range = partitions.is_none_or(|partitions| (1..=MAX_PARTITIONS).contains(&partitions));
        rule.ensure(in_range, key::keda_partitions, "must be from 1 to 10000")?;
        rule.ensure(!even || partitions.is_some(), key::keda_even, "needs partitions")?;
        Ok(applies.then(|| Self {
            activation: rule.number(key::activation).unwrap_or(0.0),
            partitions: partitions.unwrap_or(0),
            even,
        }))
    }

    /// Tells KEDA's loop whether the trigger is active or failing, and gives the HPA's metric in thousandths.
    #[inline(never)]
    pub fn read(&self, reading: &Reading, target: f64, desk: &mut Desk) -> Option<f64> {
        let series = reading.each.unwrap_or(core::slice::from_ref(&reading.value));
        // KEDA reads an unusable number as 0, but that is how a host says that a read has failed.
        if series.is_empty() || !series.iter().all(|&value| usable(value)) {
            return None;
        }
        let value = finite(series.iter().sum());
        desk.ballot.report_work(value, self.activation);
        let value = finite(libm::floor(value * 1000.0 + 0.5));
        let need = value / target;
        Some(if self.even {
            let divides = |count: &u32| self.partitions.checked_rem(*count) == Some(0);
            target * f64::from((ceil_exact(need).max(1)..self.partitions).find(divides).unwrap_or(self.partitions))
        } else if self.partitions > 0 && need as u32 > self.partitions {
            target * f64::from(self.partitions)
        } else {
            value
        })
    }
}

impl Hpa {
    /// An External metric with a target of one for each replica.
    pub(in crate::rules) const OF_REPLICAS: Self = Self {
        metric: 0,
        form: Form::Average,
        failure: ConditionReason::FailedGetExternalMetric,
        readiness: None,
        target: 1000.0,
        trigger: None,
    };

    pub(crate) const fn is_trigger(&self) -> bool {
        self.trigger.is_some()
    }

    /// KEDA cannot ask its HPA for a count, so it makes up a metric that yields one, subject to tolerance.
    pub(crate) fn made_up(&self, context: &Context, count: u32) -> Option<(u32, Basis)> {
        let total = self.target * f64::from(count);
        let value = match (self.form, context.observation.ready) {
            (Form::Value, 0) => return None,
            (Form::Value, ready) => libm::floor(total / f64::from(ready)),
            _ => total,
        };
        self.count_for(context, value)
    }
}
