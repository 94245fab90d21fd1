//! Walking through a decision log.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use trimtab::host::ForeignReadings;
use trimtab::log::{Entry, Reader, Step};
use trimtab::{Decision, ErrorKind, Observation, Reading};

use crate::controller::Controller;
use crate::convert::refused;
use crate::decision::condition_reasons;

/// A controller that is given a segment's observations, and for each of its metrics the index of the logged reading.
type Follower<'py> = (Bound<'py, Controller>, Vec<usize>);

/// Calls `visitor`'s `segment`, `step`, `event` and `cut_off` for each entry, and its `damage` for what is skipped.
///
/// `segment` returns the controllers to step, and `step` is given their decisions, or why they refused to make one.
#[pyfunction]
pub fn walk_log(data: &[u8], visitor: &Bound<PyAny>) -> PyResult<()> {
    let (mut reader, mut followers) = (Reader::new(data), Vec::new());
    while let (offset, Some(entry)) = (reader.offset(), reader.next()) {
        visitor.py().check_signals()?;
        let answer = match entry {
            Ok(Entry::Segment(start)) => {
                followers =
                    visitor.call_method1("segment", (start.revision, start.policy, start.snapshot))?.extract()?;
                continue;
            }
            Ok(Entry::Step(step)) => visit_step(&step, &followers, visitor),
            Ok(Entry::Event { event, t_ms, replicas, .. }) => {
                visitor.call_method1("event", (event.name(), t_ms, replicas))
            }
            Ok(Entry::CutOff) => visitor.call_method1("cut_off", (offset,)),
            Ok(_) => Err(PyValueError::new_err("the log holds a kind of entry that Python cannot show")),
            // That is not damage: a later release reads all of it.
            Err(error) if error.kind() == ErrorKind::TooNew => {
                Err(PyValueError::new_err(format!("at byte {offset}, {error}")))
            }
            Err(error) => {
                reader.skip_segment();
                visitor.call_method1("damage", (offset, reader.offset(), error.to_string()))
            }
        };
        answer?;
    }
    Ok(())
}

fn visit_step<'py>(step: &Step, followers: &[Follower], visitor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = visitor.py();
    let visit = |seen: &Observation| {
        let answer = |(controller, order): &Follower| {
            let readings = Reordered { seen, order };
            match controller.borrow_mut().core.step(&seen.with_foreign(&readings)) {
                Ok(decision) => decision_fields(py, &decision),
                Err(error) => [("refused", error.to_string())].into_py_dict(py),
            }
        };
        let answers = followers.iter().map(answer).collect::<PyResult<Vec<_>>>()?;
        let readings: Vec<_> = (0..seen.reading_count()).map(|index| seen.reading(index).parts()).collect();
        visitor
            .call_method1("step", (fleet_fields(py, seen)?, readings, decision_fields(py, &step.decision())?, answers))
    };
    step.with_observation(&mut vec![0; step.scratch_words()], visit).map_err(refused)?
}

struct Reordered<'a> {
    seen: &'a Observation<'a>,
    order: &'a [usize],
}

impl ForeignReadings for Reordered<'_> {
    fn count(&self) -> usize {
        self.order.len()
    }

    fn get(&self, index: usize) -> Reading<'_> {
        self.order.get(index).map_or(Reading::MISSING, |&logged| self.seen.reading(logged))
    }
}

fn fleet_fields<'py>(py: Python<'py>, seen: &Observation) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("t_ms", seen.t_ms)?;
    fields.set_item("unix_ms", seen.unix_ms)?;
    fields.set_item("replicas", seen.replicas)?;
    fields.set_item("ready", seen.ready)?;
    fields.set_item("status_replicas", seen.status_replicas)?;
    fields.set_item("admitted", seen.admitted)?;
    Ok(fields)
}

/// Every field that a log holds of a decision, so that equal dicts are equal decisions.
fn decision_fields<'py>(py: Python<'py>, decision: &Decision) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("desired", decision.desired)?;
    fields.set_item("reason", decision.reason.name())?;
    fields.set_item("proposed", decision.proposed)?;
    fields.set_item("rule", decision.rule)?;
    fields.set_item("until_ms", decision.until_ms)?;
    fields.set_item("state", decision.state.name())?;
    fields.set_item("admit", decision.admit)?;
    fields.set_item("concurrency_limit", decision.concurrency_limit)?;
    fields.set_item("warm_pool", decision.warm_pool)?;
    fields.set_item("startup_ms", decision.startup_ms)?;
    fields.set_item("alerts", decision.alerts.iter().map(|alert| alert.name()).collect::<Vec<_>>())?;
    fields.set_item("conditions", condition_reasons(py, decision)?)?;
    Ok(fields)
}
