//! Walking through a decision log.

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use trimtab::host::ForeignReadings;
use trimtab::log::{Entry, Reader};
use trimtab::{Alerts, Conditions, Decision, ErrorKind, Observation, Reading, Reason, Workload};

use crate::controller::Controller;
use crate::convert::{error, refused};
use crate::decision::condition_reasons;

/// A controller that is given a segment's observations, and for each of its metrics the index of the logged reading.
type Follower<'py> = (Bound<'py, Controller>, Vec<usize>);

const ABSENT: i64 = i64::MIN;
const BATCH_WORDS: usize = 1 << 16;

/// Steps on their way to the visitor, as the rows that `_logs/walk.py` describes.
#[derive(Default)]
struct Batch<'py> {
    metrics: usize,
    followers: Vec<Follower<'py>>,
    rows: usize,
    words: Vec<i64>,
    /// The row and the metric of each reading that has a number for each replica, and those numbers.
    lists: Vec<(usize, usize, Vec<f64>)>,
    /// The visitor's number for each set of names that a decision has had.
    labels: Vec<((Reason, Workload, Alerts, Conditions), i64)>,
}

/// Calls `visitor`'s `segment`, `steps`, `event` and `cut_off` for the entries, and its `damage` for what is skipped.
#[pyfunction]
pub fn walk_log(data: &[u8], visitor: &Bound<PyAny>) -> PyResult<()> {
    let (mut reader, mut batch, mut scratch) = (Reader::new(data), Batch::default(), Vec::new());
    while let (offset, Some(entry)) = (reader.offset(), reader.next()) {
        if batch.words.len() >= BATCH_WORDS || matches!(entry, Ok(Entry::Segment(_))) {
            batch.hand_over(visitor)?;
        }
        match entry {
            Ok(Entry::Segment(start)) => {
                let begun = visitor.call_method1("segment", (start.revision, start.policy, start.snapshot))?;
                (batch.metrics, batch.followers) = begun.extract()?;
            }
            Ok(Entry::Step(step)) => {
                scratch.resize(step.scratch_words(), 0);
                let pushed = step.with_observation(&mut scratch, |seen| batch.push(seen, &step.decision(), visitor));
                pushed.map_err(refused)??;
            }
            Ok(Entry::Event { event, t_ms, replicas, .. }) => {
                visitor.call_method1("event", (event.name(), batch.rows, t_ms, replicas))?;
            }
            Ok(Entry::CutOff) => drop(visitor.call_method1("cut_off", (offset,))?),
            Ok(_) => return Err(error("too-new", None, None, "the log holds a kind of entry that Python cannot show")),
            // That is not damage: a later release reads all of it.
            Err(refusal) if refusal.kind() == ErrorKind::TooNew => {
                return Err(error("too-new", None, None, &format!("at byte {offset}, {refusal}")));
            }
            Err(refusal) => {
                reader.skip_segment();
                visitor.call_method1("damage", (offset, reader.offset(), refusal.to_string()))?;
            }
        }
    }
    batch.hand_over(visitor)
}

fn or_absent(number: Option<impl Into<i64>>) -> i64 {
    number.map_or(ABSENT, Into::into)
}

impl Batch<'_> {
    fn hand_over(&mut self, visitor: &Bound<PyAny>) -> PyResult<()> {
        if std::mem::take(&mut self.rows) > 0 {
            let words = PyArray1::from_slice(visitor.py(), &std::mem::take(&mut self.words));
            visitor.call_method1("steps", (words, std::mem::take(&mut self.lists)))?;
        }
        Ok(())
    }

    fn push(&mut self, seen: &Observation, logged: &Decision, visitor: &Bound<PyAny>) -> PyResult<()> {
        self.words.extend([seen.t_ms, or_absent(seen.unix_ms), seen.replicas.into(), seen.ready.into()]);
        self.words.extend([or_absent(seen.status_replicas), seen.admitted.to_bits() as i64]);
        for metric in 0..self.metrics {
            let (value, each, taken_ms) = seen.reading(metric).parts();
            self.lists.extend(each.map(|each| (self.rows, metric, each.to_vec())));
            self.words.extend([value.to_bits() as i64, or_absent(taken_ms)]);
        }
        self.push_decision(logged, visitor)?;
        for index in 0..self.followers.len() {
            let (controller, order) = &self.followers[index];
            let answer = controller.borrow_mut().core.step(&seen.with_foreign(&Reordered { seen, order }));
            match answer {
                Ok(decision) => self.push_decision(&decision, visitor)?,
                Err(refusal) => {
                    let names = [("refused", refusal.to_string())].into_py_dict(visitor.py())?;
                    self.words.push(visitor.call_method1("label", (names,))?.extract()?);
                    self.words.extend([ABSENT; 8]);
                }
            }
        }
        self.rows += 1;
        Ok(())
    }

    /// Every field that a log holds of a decision, so that equal words are equal decisions.
    fn push_decision(&mut self, decision: &Decision, visitor: &Bound<PyAny>) -> PyResult<()> {
        let Decision { reason, state, alerts, conditions, .. } = *decision;
        let key = (reason, state, alerts, conditions);
        let label = match self.labels.iter().find(|(known, _)| *known == key) {
            Some(&(_, label)) => label,
            None => {
                let names = [("reason", reason.name()), ("state", state.name())].into_py_dict(visitor.py())?;
                names.set_item("alerts", alerts.iter().map(|alert| alert.name()).collect::<Vec<_>>())?;
                names.set_item("conditions", condition_reasons(visitor.py(), decision)?)?;
                let label = visitor.call_method1("label", (names,))?.extract()?;
                self.labels.push((key, label));
                label
            }
        };
        self.words.extend([label, decision.desired.into(), or_absent(decision.proposed), or_absent(decision.rule)]);
        self.words.extend([or_absent(decision.until_ms), decision.admit.to_bits() as i64]);
        self.words.extend([decision.concurrency_limit, decision.warm_pool, decision.startup_ms].map(or_absent));
        Ok(())
    }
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
