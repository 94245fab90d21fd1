//! Vertical sizing, in whole millicores and bytes. `trimtab._vertical` gives it units and names.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use trimtab::vertical::{self, Amounts, Config, Current, Pod, Recommender, Resize, Resource, Setting, Slot};

use crate::convert::{bytes, count, invalid, millis, refused, resume, written};

type Pair = (Option<u64>, Option<u64>);
/// The target, its bounds, the uncapped target, the limit and the confidence.
type Advice = (u64, u64, u64, u64, Option<u64>, f64);

const fn amounts((cpu, memory): Pair) -> Amounts {
    Amounts { cpu, memory }
}

fn named<T: Copy>(all: &[(T, &str, &str)], field: &str, name: &str) -> PyResult<T> {
    all.iter().find(|entry| entry.1 == name).map(|entry| entry.0).ok_or_else(|| {
        let names: Vec<_> = all.iter().map(|entry| entry.1).collect();
        invalid(field, &format!("expected one of {}, got {name:?}", names.join(", ")))
    })
}

/// The checked settings of one container.
#[pyclass(frozen, module = "trimtab._native")]
pub struct VerticalConfig(Config);

#[pymethods]
impl VerticalConfig {
    #[new]
    fn new(settings: Vec<(String, f64)>) -> PyResult<Self> {
        let known = settings.iter().map(|(name, value)| Ok((named(Setting::ALL, "settings", name)?, *value)));
        Ok(Self(Config::new(&known.collect::<PyResult<Vec<_>>>()?).map_err(refused)?))
    }

    fn simple(&self, resource: &str, readings: Vec<u64>) -> PyResult<Option<(u64, u64)>> {
        let simple = self.0.simple(named(Resource::ALL, "resource", resource)?, &readings);
        Ok(simple.map(|simple| (simple.request, simple.limit)))
    }

    /// `counts` are the workload's replicas and its running, pending and evicted pods.
    fn update(
        &self,
        containers: Vec<PyRef<VerticalSizing>>,
        age_ms: u64,
        is_pending: bool,
        resize: &str,
        resize_ms: u64,
        counts: [Bound<PyAny>; 4],
    ) -> PyResult<(&'static str, &'static str, bool, f64, u32)> {
        let [replicas, running, pending, evicted] = &counts;
        let mut pod = Pod::new(age_ms, count("replicas", replicas)?);
        (pod.running, pod.pending) = (count("running", running)?, count("pending", pending)?);
        (pod.evicted, pod.is_pending) = (count("evicted", evicted)?, is_pending);
        (pod.resize, pod.resize_ms) = (named(Resize::ALL, "resize", resize)?, resize_ms);
        let update = self.0.update(&pod, containers.iter().map(|container| container.0));
        Ok((update.action.name(), update.cause.name(), update.grows, update.difference, update.evictable))
    }
}

/// What one container should be given.
#[pyclass(frozen, module = "trimtab._native")]
pub struct VerticalSizing(vertical::Sizing);

#[pymethods]
impl VerticalSizing {
    /// For CPU, then for memory.
    fn advice(&self) -> [Option<Advice>; 2] {
        [self.0.cpu, self.0.memory]
            .map(|one| one.map(|it| (it.target, it.lower, it.upper, it.uncapped_target, it.limit, it.confidence)))
    }
}

/// The history of one container name.
#[pyclass(module = "trimtab._native")]
pub struct VerticalRecommender(Recommender<Vec<Slot>>);

#[pymethods]
impl VerticalRecommender {
    #[new]
    fn new(config: &VerticalConfig, pods: usize) -> Self {
        Self(Recommender::with_slots(&config.0, vec![Slot::default(); pods]))
    }

    fn observe(&mut self, t_ms: &Bound<PyAny>, pod: u64, usage: Pair) -> PyResult<bool> {
        self.0.observe(millis("t_ms", t_ms)?, pod, amounts(usage)).map_err(refused)
    }

    fn out_of_memory(&mut self, t_ms: &Bound<PyAny>, pod: u64, request: u64) -> PyResult<bool> {
        self.0.out_of_memory(millis("t_ms", t_ms)?, pod, request).map_err(refused)
    }

    fn recommend(&self, requests: Pair, limits: Pair, killed_after_ms: Option<u64>) -> VerticalSizing {
        let current = Current::new(amounts(requests), amounts(limits));
        VerticalSizing(self.0.recommend(&killed_after_ms.map_or(current, |ms| current.killed_after_ms(ms))))
    }

    fn snapshot<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        written(py, self.0.snapshot_len(), |buffer| self.0.snapshot(buffer))
    }

    fn restore(
        &mut self,
        snapshot: &Bound<PyAny>,
        now_ms: Option<&Bound<PyAny>>,
        downtime_ms: Option<&Bound<PyAny>>,
    ) -> PyResult<()> {
        self.0.restore(bytes("snapshot", snapshot)?.as_bytes(), resume(now_ms, downtime_ms)?).map_err(refused)
    }
}
