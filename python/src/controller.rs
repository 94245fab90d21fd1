//! `trimtab.Controller`.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple, PyType};
use trimtab::log::Event;
use trimtab::{Heap, Observation, Resume};

use crate::convert::{bytes, count, invalid, millis, number, refused, resume, written, wrong};
use crate::decision::Decision;
use crate::forecast;
use crate::log::Log;
use crate::observation::{self, Readings};

/// Decides how many replicas one workload needs, under `policy`.
///
/// `log` is a path or a binary file, to which each observation and decision is appended.
#[pyclass(module = "trimtab")]
pub struct Controller {
    /// The policy that the controller follows.
    #[pyo3(get)]
    policy: Py<PyAny>,
    pub core: trimtab::Controller<Heap>,
    /// A controller that is never stepped, which decisions share in order to explain themselves later.
    reference: Arc<trimtab::Controller<Heap>>,
    readings: Readings,
    log: Option<Log>,
}

impl Controller {
    fn logging_to(self, target: Option<&Bound<PyAny>>) -> PyResult<Self> {
        Ok(Self { log: target.map(|target| Log::open(target, &self.core)).transpose()?, ..self })
    }
}

#[pymethods]
impl Controller {
    #[new]
    #[pyo3(signature = (policy, *, log=None))]
    fn new(policy: &Bound<PyAny>, log: Option<&Bound<PyAny>>) -> PyResult<Self> {
        let stored = crate::policy::stored(policy)?;
        let core = crate::policy::controller(stored.as_bytes())?;
        let controller = Self {
            policy: policy.clone().unbind(),
            reference: Arc::new(core.clone()),
            readings: Readings::new(policy.py(), core.metrics()),
            core,
            log: None,
        };
        controller.logging_to(log)
    }

    /// Decides on one observation.
    ///
    /// `t_ms` is a steady clock, `replicas` the count now requested and `ready` the count serving. `metrics` is a
    /// dict by name or a list in the policy's order. `admitted` is the share of load that was let in.
    #[pyo3(signature = (*, t_ms, replicas, ready=None, metrics=None, unix_ms=None, status_replicas=None, pods=None, admitted=None))]
    #[allow(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn step(
        &mut self,
        t_ms: &Bound<PyAny>,
        replicas: &Bound<PyAny>,
        ready: Option<&Bound<PyAny>>,
        metrics: Option<&Bound<PyAny>>,
        unix_ms: Option<&Bound<PyAny>>,
        status_replicas: Option<&Bound<PyAny>>,
        pods: Option<&Bound<PyAny>>,
        admitted: Option<&Bound<PyAny>>,
    ) -> PyResult<Decision> {
        self.readings.fill(metrics)?;
        let pods = pods.map(observation::pods).transpose()?;
        let mut seen =
            Observation::new(millis("t_ms", t_ms)?, count("replicas", replicas)?, &[]).with_foreign(&self.readings);
        seen.ready = ready.map_or(Ok(seen.replicas), |ready| count("ready", ready))?;
        seen.unix_ms = unix_ms.map(|unix_ms| millis("unix_ms", unix_ms)).transpose()?;
        seen.status_replicas = status_replicas.map(|status| count("status_replicas", status)).transpose()?;
        seen.pods = pods.as_deref();
        if let Some(admitted) = admitted {
            seen.admitted = number(admitted).ok_or_else(|| wrong("admitted", "a number from 0 to 1", admitted))?;
        }
        let decision = match &mut self.log {
            Some(log) => log.step(t_ms.py(), &mut self.core, &seen)?,
            None => self.core.step(&seen).map_err(refused)?,
        };
        Ok(Decision::new(decision, &self.core, &self.reference))
    }

    /// Notes in the log, if there is one, that `replicas` were `"commanded"` or `"activated"` at `t_ms`.
    #[pyo3(signature = (event, *, t_ms, replicas))]
    fn log_event(&mut self, event: &Bound<PyAny>, t_ms: &Bound<PyAny>, replicas: &Bound<PyAny>) -> PyResult<()> {
        let named = Event::ALL.iter().find(|(_, name, _)| event.eq(name).unwrap_or(false));
        let happened = named.ok_or_else(|| wrong("event", "\"commanded\" or \"activated\"", event))?.0;
        let (t_ms, replicas) = (millis("t_ms", t_ms)?, count("replicas", replicas)?);
        self.log.as_mut().map_or(Ok(()), |log| log.event(event.py(), &self.core, happened, t_ms, replicas))
    }

    /// Replaces what a `forecast` rule has learnt with what `history` teaches.
    ///
    /// That is a `Trace`, a pandas series indexed by time, or pairs of Unix milliseconds and a reading.
    #[pyo3(signature = (history, *, rule=None))]
    fn prime(&mut self, history: &Bound<PyAny>, rule: Option<&Bound<PyAny>>) -> PyResult<()> {
        forecast::prime(&mut self.core, history, rule)?;
        self.log.iter_mut().for_each(Log::interrupt);
        Ok(())
    }

    /// What a `forecast` rule expects of each coming hour, 48 of them unless `hours` says otherwise.
    #[pyo3(signature = (*, hours=None, rule=None))]
    fn forecast<'py>(
        &self,
        py: Python<'py>,
        hours: Option<&Bound<PyAny>>,
        rule: Option<&Bound<PyAny>>,
    ) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let rule = forecast::rule_index(&self.core, rule)?;
        let hours = hours.map_or(Ok(48), |hours| count("hours", hours))?;
        (0..hours).map(|hour| forecast::hour(py, &self.core, rule, hour)).collect()
    }

    /// All the controller's state, as bytes that every later release and every platform can restore.
    fn snapshot<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        written(py, self.core.snapshot_len(), |buffer| self.core.snapshot(buffer))
    }

    /// A controller with a snapshot's state. The policy may have been edited since.
    ///
    /// If the clock has a new origin, give `now_ms` and, if it is known, the `downtime_ms` since the last step. Or give
    /// the present `unix_ms` in its place, and the downtime is worked out from the snapshot's calendar time.
    #[classmethod]
    #[pyo3(signature = (policy, snapshot, *, now_ms=None, downtime_ms=None, unix_ms=None, log=None))]
    fn restore(
        _class: &Bound<PyType>,
        policy: &Bound<PyAny>,
        snapshot: &Bound<PyAny>,
        now_ms: Option<&Bound<PyAny>>,
        downtime_ms: Option<&Bound<PyAny>>,
        unix_ms: Option<&Bound<PyAny>>,
        log: Option<&Bound<PyAny>>,
    ) -> PyResult<Self> {
        let mut controller = Self::new(policy, None)?;
        let resume = match (unix_ms, resume(now_ms, downtime_ms)?) {
            (None, resume) => resume,
            (Some(unix_ms), Resume::NewClock { now_ms, downtime_ms: None }) => {
                Resume::Calendar { now_ms, unix_ms: millis("unix_ms", unix_ms)? }
            }
            (Some(_), _) => {
                return Err(invalid("unix_ms", "needs now_ms, and stands in place of downtime_ms"));
            }
        };
        controller.core.restore(bytes("snapshot", snapshot)?.as_bytes(), resume).map_err(refused)?;
        controller.logging_to(log)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        (py.get_type::<Self>().getattr("restore")?, (&self.policy, self.snapshot(py)?)).into_pyobject(py)
    }

    fn __repr__(&self, py: Python) -> PyResult<String> {
        Ok(format!("Controller({})", self.policy.bind(py).repr()?))
    }
}
