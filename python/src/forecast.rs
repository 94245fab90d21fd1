//! `Controller.prime` and `Controller.forecast`.

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{count, invalid, millis, number, refused, wrong};

type Core = trimtab::Controller<trimtab::Heap>;

pub fn prime(core: &mut Core, history: &Bound<PyAny>, rule: Option<&Bound<PyAny>>) -> PyResult<()> {
    let not_pairs = |_| wrong("history", "a trace, a series or pairs of Unix milliseconds and a reading", history);
    let pairs = history.py().import("trimtab._history")?.call_method1("as_pairs", (history,))?;
    let pairs = pairs.try_iter().map_err(not_pairs)?.map(|pair| {
        let [time, reading]: [Bound<PyAny>; 2] = pair?.extract().map_err(not_pairs)?;
        let value = if reading.is_none() { Some(f64::NAN) } else { number(&reading) };
        Ok((millis("history", &time)?, value.ok_or_else(|| wrong("history", "numbers", &reading))?))
    });
    let pairs = pairs.collect::<PyResult<Vec<_>>>()?;
    core.prime(rule_index(core, rule)?, pairs.iter().copied()).map_err(refused)
}

pub fn hour<'py>(py: Python<'py>, core: &Core, rule: usize, hour: u32) -> PyResult<Bound<'py, PyDict>> {
    let (expected, row) = (core.forecast(rule, hour).map_err(refused)?, PyDict::new(py));
    row.set_item("unix_ms", expected.unix_ms)?;
    row.set_item("demand", expected.demand)?;
    row.set_item("replicas", expected.replicas)?;
    row.set_item("confidence", expected.confidence)?;
    Ok(row)
}

/// The rule that was named, or else the only `forecast` rule.
pub fn rule_index(core: &Core, rule: Option<&Bound<PyAny>>) -> PyResult<usize> {
    if let Some(rule) = rule {
        return Ok(count("rule", rule)? as usize);
    }
    let forecasts: Vec<_> = (0..core.proposals().count()).filter(|&rule| core.forecast(rule, 0).is_ok()).collect();
    match forecasts[..] {
        [only] => Ok(only),
        [] => Err(invalid("rule", "the policy has no forecast rule")),
        _ => Err(invalid("rule", &format!("say which of the forecast rules {forecasts:?} is meant"))),
    }
}
