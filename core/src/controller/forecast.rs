//! Priming a `forecast` rule from history, and asking it about the hours ahead.

use super::Controller;
use super::memory::Memory;
use crate::calendar::Zone;
use crate::error::{Error, ErrorKind};
use crate::number::ceil_count;
use crate::rules::forecast::Learned;
use crate::rules::{Kind, Rule};

const HOURS_AHEAD: u32 = 7 * 24;
const NO_SUCH_RULE: Error = Error::new(ErrorKind::Observation, "rule: must be the index of a forecast rule");

/// What a `forecast` rule expects of one hour.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Forecast {
    /// When the hour begins, if the rule has had calendar time.
    pub unix_ms: Option<i64>,
    /// The highest demand expected in it, if that time of day has been seen.
    pub demand: Option<f64>,
    /// The replicas for that demand, buffer included, before the policy's bounds.
    pub replicas: u32,
    /// How well the rule's recent forecasts came true, from 0 to 1. It is the same for every hour.
    pub confidence: f64,
}

impl<M: Memory> Controller<M> {
    /// Replaces what the `forecast` rule at index `rule` has learnt with what `history` teaches: pairs of Unix
    /// milliseconds and a reading of its metric, oldest first, at any interval. NaN is a gap.
    pub fn prime(&mut self, rule: usize, history: impl Iterator<Item = (i64, f64)> + Clone) -> Result<(), Error> {
        let parts = self.memory.parts_mut();
        let rule = parts.rules.get(rule).filter(|_| rule < parts.core.policy.plan.rules.into());
        let rule = rule.filter(|rule| matches!(rule.kind, Kind::Forecast(_))).ok_or(NO_SUCH_RULE)?;
        let (zone, learned) = rule.extent.table_and_state::<Zone, Learned>(parts.words).ok_or(NO_SUCH_RULE)?;
        if history.clone().next().is_none() || !history.clone().is_sorted_by_key(|(unix_ms, _)| unix_ms) {
            return Err(Error::new(ErrorKind::Observation, "history: must have readings, oldest first"));
        }
        learned.prime(zone, history);
        Ok(())
    }

    /// What the `forecast` rule at index `rule` expects of one of the next 168 hours. Hour 0 is the one that holds the
    /// latest step, or the end of the history that it was since primed with.
    pub fn forecast(&self, rule: usize, hour: u32) -> Result<Forecast, Error> {
        let parts = self.memory.parts();
        let Some(rule @ Rule { kind: Kind::Forecast(forecaster), .. }) = parts.active_rules().get(rule) else {
            return Err(NO_SUCH_RULE);
        };
        if hour >= HOURS_AHEAD {
            return Err(Error::new(ErrorKind::Observation, "hours: a forecast reaches no further than")
                .with(HOURS_AHEAD as usize));
        }
        let zone: &Zone = view(parts.words.get(rule.extent.table()))?;
        let learned: &Learned = view(parts.words.get(rule.extent.state()))?;
        let (unix_ms, demand) = learned.hour_ahead(zone, hour);
        Ok(Forecast {
            unix_ms,
            demand,
            replicas: ceil_count(forecaster.need(demand.unwrap_or(0.0))),
            confidence: learned.model.confidence(),
        })
    }
}

fn view<T: bytemuck::Pod>(words: Option<&[u64]>) -> Result<&T, Error> {
    words.and_then(|words| bytemuck::try_cast_slice(words).ok()?.first()).ok_or(NO_SUCH_RULE)
}
