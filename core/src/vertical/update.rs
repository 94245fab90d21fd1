//! When a running pod should get new requests, and how.

use super::{Config, Setting, Sizing, UpdateMode};
use crate::named::named;

const SETTLED_AFTER_MS: u64 = 12 * 3_600_000;
const WORTHWHILE_DIFFERENCE: f64 = 0.1;
const DEFERRED_TOO_LONG_MS: u64 = 5 * 60_000;
const IN_PROGRESS_TOO_LONG_MS: u64 = 3_600_000;
const HIGHER: u64 = 1;
const LOWER: u64 = 2;

named! {
    /// What to do with a pod.
    Action {
        /// Leave it as it is.
        Keep = 0 "keep",
        /// Evict it, and give its replacement the new requests.
        Evict = 1 "evict",
        /// Resize it in place.
        Resize = 2 "resize",
        /// Ask again later: a resize is under way, or too few other pods are running.
        Wait = 3 "wait",
        /// Leave it, but give new pods the new requests.
        AtCreation = 4 "at_creation",
    }
}

named! {
    /// Why a pod's requests should change.
    Cause {
        /// They should not.
        None = 0 "none",
        /// A request is absent, below the lower bound or above the upper one.
        OutOfRange = 1 "out_of_range",
        /// The pod is 12 hours old, and its requests are 10% from the target.
        Drift = 2 "drift",
        /// A container ran out of memory soon after starting.
        QuickOom = 3 "quick_oom",
    }
}

named! {
    /// How an earlier in-place resize stands.
    Resize {
        /// None is outstanding.
        None = 0 "none",
        /// The node has no room yet.
        Deferred = 1 "deferred",
        /// It is being carried out.
        InProgress = 2 "in_progress",
        /// It is infeasible, or ended in an error.
        Failed = 3 "failed",
    }
}

/// One pod, and the workload around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pod {
    /// Since it started.
    pub age_ms: u64,
    /// Whether it has yet to run.
    pub is_pending: bool,
    /// How its last resize stands.
    pub resize: Resize,
    /// How long it has stood so.
    pub resize_ms: u64,
    /// The workload's configured count.
    pub replicas: u32,
    /// How many of its pods are running, counting those just evicted.
    pub running: u32,
    /// How many are pending.
    pub pending: u32,
    /// How many have been evicted in this round.
    pub evicted: u32,
}

impl Pod {
    /// A running pod of a workload whose `replicas` all run.
    pub const fn new(age_ms: u64, replicas: u32) -> Self {
        let (resize, running) = (Resize::None, replicas);
        Self { age_ms, is_pending: false, resize, resize_ms: 0, replicas, running, pending: 0, evicted: 0 }
    }
}

/// The verdict on one pod. Act first on pods that `grow`, then on those with the larger `difference`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Update {
    /// What to do, given the update mode.
    pub action: Action,
    /// Why the requests should change, whatever the mode.
    pub cause: Cause,
    /// Whether some request is below its target.
    pub grows: bool,
    /// The relative distances from request to target, added over the resources.
    pub difference: f64,
    /// How many more running pods may be evicted now.
    pub evictable: u32,
}

/// A pod's containers, taken together.
#[derive(Default)]
struct Survey {
    /// Requests and targets, for each resource.
    sums: [(u64, u64); 2],
    out_of_range: bool,
    grows: bool,
    quick_oom: bool,
    direction_allowed: bool,
}

impl Config {
    /// Judges a pod from the sizing of each of its containers.
    pub fn update(&self, pod: &Pod, containers: impl IntoIterator<Item = Sizing>) -> Update {
        let mut survey = Survey::default();
        for container in containers {
            self.survey(&mut survey, &container);
        }
        self.judge(pod, &survey)
    }

    #[inline(never)]
    fn survey(&self, survey: &mut Survey, container: &Sizing) {
        let requests = container.current.requests;
        if container.cpu.is_none() && container.memory.is_none() {
            return;
        }
        let resources = [(&container.cpu, requests.cpu), (&container.memory, requests.memory)];
        let mut directions = [0; 2];
        for (((advice, request), sums), direction) in resources.iter().zip(&mut survey.sums).zip(&mut directions) {
            let amount = request.unwrap_or(0);
            // `scaling_direction_pod_eviction_admission.go` takes the target of an uncontrolled resource as 0.
            *direction = LOWER * u64::from(amount > 0);
            let Some(advice) = advice else { continue };
            *sums = (sums.0.saturating_add(amount), sums.1.saturating_add(advice.target));
            *direction = HIGHER * u64::from(advice.target > amount) + LOWER * u64::from(advice.target < amount);
            survey.out_of_range |= request.is_none() || amount < advice.lower || amount > advice.upper;
        }
        let [cpu, memory] = directions;
        survey.grows |= (cpu | memory) & HIGHER != 0;
        survey.quick_oom |= container.current.killed_after_ms.is_some_and(|ms| ms < self.whole(Setting::QuickOom));
        let unmet = self.whole(Setting::RequireCpu) & !cpu
            | self.whole(Setting::RequireMemory) & !memory
            | self.whole(Setting::RequireEither) & !(cpu | memory);
        survey.direction_allowed |= unmet == 0 || requests.cpu.is_none() || requests.memory.is_none();
    }

    #[inline(never)]
    fn judge(&self, pod: &Pod, survey: &Survey) -> Update {
        let mut difference = 0.0;
        for (request, target) in survey.sums {
            difference += request.abs_diff(target) as f64 / request.max(1) as f64;
        }
        let cause = if survey.quick_oom {
            if difference == 0.0 { Cause::None } else { Cause::QuickOom }
        } else if survey.out_of_range {
            Cause::OutOfRange
        } else if pod.age_ms >= SETTLED_AFTER_MS && difference >= WORTHWHILE_DIFFERENCE {
            Cause::Drift
        } else {
            Cause::None
        };
        let enough_live = u64::from(pod.running) + u64::from(pod.pending) >= self.whole(Setting::MinReplicas);
        let evictable = if enough_live { evictable(pod) } else { 0 };
        let evict = if evictable > 0 || (enough_live && pod.is_pending) { Action::Evict } else { Action::Wait };
        let stuck = match pod.resize {
            Resize::None => false,
            Resize::Deferred => pod.resize_ms > DEFERRED_TOO_LONG_MS,
            Resize::InProgress => pod.resize_ms > IN_PROGRESS_TOO_LONG_MS,
            Resize::Failed => true,
        };
        let action = match UpdateMode::from_code(self.whole(Setting::UpdateMode) as u32) {
            _ if cause == Cause::None => Action::Keep,
            Some(UpdateMode::Initial) => Action::AtCreation,
            _ if !survey.direction_allowed => Action::Keep,
            Some(UpdateMode::Off) | None => Action::Keep,
            Some(UpdateMode::Recreate) => evict,
            Some(UpdateMode::InPlaceOrRecreate) if stuck => evict,
            _ if pod.resize == Resize::None => Action::Resize,
            _ => Action::Wait,
        };
        Update { action, cause, grows: survey.grows, difference, evictable }
    }
}

/// Half of the configured pods may be down at once, and a lone pod if it is running.
fn evictable(pod: &Pod) -> u32 {
    let tolerance = pod.replicas / 2;
    let spare = pod.running.saturating_sub(pod.evicted).saturating_sub(pod.replicas - tolerance);
    spare.max(u32::from(pod.running == 1 && pod.replicas == 1 && pod.evicted == 0))
}
