//! Writing a controller's decision log.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use trimtab::log::{self, Event};
use trimtab::{Decision, Heap, Observation};

use crate::convert::{count, millis, refused, written, wrong};

type Core = trimtab::Controller<Heap>;

/// A `trimtab._logs.sink.Sink`, which knows the file.
pub struct Log(Py<PyAny>);

impl Log {
    /// Begins a segment in `target`, a path or a binary file.
    pub fn open(target: &Bound<PyAny>, core: &Core) -> PyResult<Self> {
        let py = target.py();
        Ok(Self(py.import("trimtab._logs.sink")?.call_method1("Sink", (target, segment(py, core)?))?.unbind()))
    }

    /// Steps `core`. A segment that is due holds the state before the step.
    pub fn step(&self, py: Python, core: &mut Core, seen: &Observation) -> PyResult<Decision> {
        let start = self.segment_if_due(py, core)?;
        let decision = core.step(seen).map_err(refused)?;
        let record = written(py, log::step_len(seen, &decision), |buffer| log::step(seen, &decision, buffer))?;
        self.0.call_method1(py, "append", (start, record))?;
        Ok(decision)
    }

    pub fn event(&self, core: &Core, record: &Bound<PyBytes>) -> PyResult<()> {
        let py = record.py();
        self.0.call_method1(py, "append", (self.segment_if_due(py, core)?, record)).map(drop)
    }

    /// Has the next record begin a segment, since the state has changed other than by a step.
    pub fn interrupt(&self, py: Python) -> PyResult<()> {
        self.0.call_method0(py, "interrupt").map(drop)
    }

    fn segment_if_due<'py>(&self, py: Python<'py>, core: &Core) -> PyResult<Bound<'py, PyBytes>> {
        if self.0.call_method0(py, "needs_segment")?.is_truthy(py)? {
            segment(py, core)
        } else {
            Ok(PyBytes::new(py, b""))
        }
    }
}

fn segment<'py>(py: Python<'py>, core: &Core) -> PyResult<Bound<'py, PyBytes>> {
    written(py, log::segment_len(core), |buffer| log::segment(core, buffer))
}

pub fn event_record<'py>(
    event: &Bound<'py, PyAny>,
    t_ms: &Bound<PyAny>,
    replicas: &Bound<PyAny>,
) -> PyResult<Bound<'py, PyBytes>> {
    let named = Event::ALL.iter().find(|(_, name, _)| event.eq(name).unwrap_or(false));
    let happened = named.ok_or_else(|| wrong("event", "\"commanded\" or \"activated\"", event))?.0;
    let (t_ms, replicas) = (millis("t_ms", t_ms)?, count("replicas", replicas)?);
    written(event.py(), log::event_len(), |buffer| log::event(happened, t_ms, replicas, buffer))
}
