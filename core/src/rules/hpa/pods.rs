//! Sorts pods into those that count, those without a sample and those that are not ready, in one pass.

use crate::model::{Context, Observation, Phase, Pod, Reading};
use crate::number::{fine_thousandths, thousandths};

/// The request of a pod whose reading is already a share of it.
const WHOLE_REQUEST: u64 = 1000;

/// The sums over this many fine readings cannot overflow.
const MOST_PLAIN_PODS: usize = 1 << 20;

/// When a pod's CPU sample can be trusted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Readiness {
    pub initialization_ms: u32,
    pub delay_ms: u32,
}

/// [`Readiness`] worked out for one reading, so that each pod costs only comparisons.
struct Warmup {
    /// A pod that started after this is still initializing.
    started_by: i64,
    /// A pod that became ready after this has start-up in its sample.
    ready_by: i64,
    delay_ms: i64,
}

impl Warmup {
    fn applies_to(&self, pod: &Pod) -> bool {
        if !pod.has(Pod::READY | Pod::NOT_READY) || !pod.has(Pod::STARTED) {
            true
        } else if pod.started_ms > self.started_by {
            pod.has(Pod::NOT_READY) || pod.ready_changed_ms > self.ready_by
        } else {
            pod.has(Pod::NOT_READY) && pod.ready_changed_ms < pod.started_ms.saturating_add(self.delay_ms)
        }
    }
}

/// Sums over some pods, in thousandths.
#[derive(Clone, Copy, Default)]
pub(super) struct Group {
    pub pods: u32,
    pub usage: u64,
    pub requests: u64,
}

impl Group {
    /// Usage in whole percent of the requests, or else its mean. Kubernetes drops the fraction of either.
    pub fn level(self, utilization: bool) -> Option<f64> {
        let (scale, whole) = if utilization { (100, self.requests) } else { (1, self.pods.into()) };
        match self.usage.checked_mul(scale) {
            Some(usage) => usage.checked_div(whole).map(|level| level as f64),
            None => (whole > 0).then(|| (self.usage as f64 * 100.0 / whole as f64) as u64 as f64),
        }
    }

    pub fn add(&mut self, pods: u32, usage: u64, requests: u64) {
        self.pods = self.pods.wrapping_add(pods);
        self.usage = self.usage.saturating_add(usage);
        self.requests = self.requests.saturating_add(requests);
    }
}

#[derive(Default)]
pub(super) struct Census {
    pub counted: Group,
    /// For utilization, its usage is what Kubernetes assumes of these pods when scaling down.
    pub missing: Group,
    pub unready: Group,
}

impl Census {
    /// `percent` is the target of a utilization metric, which fails if any pod lacks a request.
    pub fn take(
        context: &Context,
        reading: &Reading,
        readiness: Option<Readiness>,
        percent: Option<u32>,
    ) -> Option<Self> {
        let observation = context.observation;
        if observation.pods.is_some() || reading.each.is_some() {
            return Self::pod_by_pod(observation, reading, readiness, percent);
        }
        let (ready, pending) = (observation.ready, context.current.saturating_sub(observation.ready));
        let mut census = Self::default();
        census.counted.add(
            ready,
            thousandths(reading.value)?.saturating_mul(ready.into()),
            WHOLE_REQUEST * u64::from(ready),
        );
        census.unready.add(pending, 0, WHOLE_REQUEST * u64::from(pending));
        Some(census)
    }

    #[inline(never)]
    fn pod_by_pod(
        observation: &Observation,
        reading: &Reading,
        readiness: Option<Readiness>,
        percent: Option<u32>,
    ) -> Option<Self> {
        let requests = if percent.is_some() { reading.requests } else { &[] };
        let each = reading.each.unwrap_or_default();
        let value = reading.value;
        let sample_of = |index: usize| {
            (each.get(index).map_or(value, |&usage| usage), requests.get(index).map_or(1.0, |&request| request))
        };
        let assumed = u64::from(percent.unwrap_or(0).max(100));
        let mut census = Self::default();
        // Most pods end up here, so these sums stay in registers.
        let mut plain = Group::default();
        let mut add_if_plain = |(usage, request)| {
            let (usage, request) = (fine_thousandths(usage)?, fine_thousandths(request)?);
            plain = Group { pods: plain.pods + 1, usage: plain.usage + usage, requests: plain.requests + request };
            Some(())
        };

        if let Some(pods) = observation.pods {
            let warmup = readiness.map(|readiness| Warmup {
                started_by: observation.t_ms.saturating_sub(readiness.initialization_ms.into()),
                ready_by: reading.taken_ms.unwrap_or(observation.t_ms).saturating_sub(reading.window_ms.into()),
                delay_ms: readiness.delay_ms.into(),
            });
            let warm_before = warmup.as_ref().map_or(i64::MAX, |warmup| warmup.ready_by);
            let plain_before = if pods.len() <= MOST_PLAIN_PODS { warm_before } else { i64::MIN };
            for (index, pod) in pods.iter().enumerate() {
                let sample = sample_of(index);
                if !(pod.is_healthy() && pod.ready_changed_ms < plain_before && add_if_plain(sample).is_some()) {
                    census.add(Standing::of(pod, warmup.as_ref()), sample, assumed, 1)?;
                }
            }
        } else {
            // The ready pods come first, and the rest are pending. A longer list is of pods that all serve.
            let listed = u32::try_from(each.len()).ok()?;
            let healthy = if listed > observation.replicas { listed } else { observation.ready };
            for index in 0..each.len() {
                let standing = if index < healthy as usize { Standing::Serving } else { Standing::Pending };
                if index >= MOST_PLAIN_PODS.min(healthy as usize) || add_if_plain(sample_of(index)).is_none() {
                    census.add(standing, sample_of(index), assumed, 1)?;
                }
            }
            // Pods beyond the list are taken to be like the last in it.
            let unsampled = (f64::NAN, sample_of(each.len().checked_sub(1)?).1);
            census.add(Standing::Serving, unsampled, assumed, healthy.saturating_sub(listed))?;
            let pending = observation.replicas.saturating_sub(healthy.max(listed));
            census.add(Standing::Pending, unsampled, assumed, pending)?;
        }
        census.counted.add(plain.pods, plain.usage, plain.requests);
        Some(census)
    }

    /// Puts `pods` like pods in their group. Fails if they lack a request, even if they are ignored.
    #[cold]
    #[inline(never)]
    fn add(&mut self, standing: Standing, (usage, request): (f64, f64), assumed: u64, pods: u32) -> Option<()> {
        let request = thousandths(request)?;
        let (group, usage) = match (standing, thousandths(usage)) {
            (Standing::Ignored, _) => return Some(()),
            (Standing::Pending, _) | (Standing::Warming, Some(_)) => (&mut self.unready, 0),
            (_, None) => (&mut self.missing, request.saturating_mul(assumed) / 100),
            (Standing::Serving, Some(usage)) => (&mut self.counted, usage),
        };
        group.add(pods, usage.saturating_mul(pods.into()), request.saturating_mul(pods.into()));
        Some(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Ignored,
    Pending,
    Warming,
    Serving,
}

impl Standing {
    #[inline(never)]
    fn of(pod: &Pod, warmup: Option<&Warmup>) -> Self {
        match pod {
            _ if pod.has(Pod::TERMINATING) || pod.is_in(Phase::Failed) => Self::Ignored,
            _ if pod.is_in(Phase::Pending) => Self::Pending,
            _ if warmup.is_some_and(|warmup| warmup.applies_to(pod)) => Self::Warming,
            _ => Self::Serving,
        }
    }
}
