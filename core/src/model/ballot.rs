//! What the rules say beside their counts.

use super::alert::{Alert, Alerts};
use super::condition::ConditionReason;
use super::plan::Plan;
use crate::number::finite;

/// Filled in by the rules at each step, and read by the later stages. Rules use its methods, which take nothing back.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ballot {
    min: u32,
    pub max: u32,
    /// Whether a rule has replaced the policy's minimum, and its maximum.
    moved: (bool, bool),
    lifted_max: u32,
    pub floor: u32,
    pub cap: u32,
    /// Some rule sees enough work to wake the workload or keep it awake.
    pub active: bool,
    /// A signal that exists without replicas was read.
    pub watching: bool,
    pub partial: bool,
    /// Such a signal shows some work, however little.
    pub waiting: bool,
    pub idle_delay_ms: u32,
    pub load: f64,
    pub in_flight: f64,
    pub backlog: f64,
    pub failed_metric: Option<ConditionReason>,
    pub alerts: Alerts,
}

impl Ballot {
    pub fn new(plan: &Plan) -> Self {
        Self { min: plan.min, max: plan.max, cap: u32::MAX, in_flight: f64::INFINITY, ..Self::default() }
    }

    /// The minimum, which gives way to a lower maximum.
    pub fn min(&self) -> u32 {
        self.min.min(self.max)
    }

    /// Puts other bounds in the place of the policy's. Where several rules do, the highest of each stands.
    pub fn move_bounds(&mut self, min: Option<u32>, max: Option<u32>) {
        if let Some(min) = min {
            (self.min, self.moved.0) = (if self.moved.0 { self.min.max(min) } else { min }, true);
        }
        if let Some(max) = max {
            (self.max, self.moved.1) = (max.max(if self.moved.1 { self.max } else { self.lifted_max }), true);
        }
    }

    /// Keeps the maximum at `replicas` or more, wherever other rules move it.
    pub fn lift_max(&mut self, replicas: u32) {
        (self.max, self.lifted_max) = (self.max.max(replicas), self.lifted_max.max(replicas));
    }

    /// A floor bypasses tolerance, windows and limits. It also wakes the workload and keeps it awake.
    pub fn raise_floor(&mut self, replicas: u32) {
        self.floor = self.floor.max(replicas);
        self.active |= replicas > 0;
    }

    /// A cap bypasses them too, and beats a floor.
    pub fn lower_cap(&mut self, replicas: u32) {
        self.cap = self.cap.min(replicas);
    }

    /// Reports a reading that exists without replicas, and the level above which it wakes the workload.
    pub fn report_work(&mut self, reading: f64, activation: f64) {
        self.watching = true;
        self.waiting |= reading > 0.0;
        self.active |= reading > activation;
    }

    /// Reports whether some replicas are missing from a reading. They may have work, so the idle time does not run.
    pub const fn report_partial(&mut self, partial: bool) {
        self.partial |= partial;
    }

    pub const fn keep_awake_if(&mut self, busy: bool) {
        self.active |= busy;
    }

    /// Keeps a workload that has no work from idling for this long, without beginning its idle time again.
    pub fn delay_idling(&mut self, ms: i64) {
        self.idle_delay_ms = self.idle_delay_ms.max(ms.clamp(0, u32::MAX.into()) as u32);
    }

    /// Reports the replicas that arriving work would fill.
    pub fn report_load(&mut self, replicas: f64) {
        if replicas > self.load {
            self.load = replicas;
        }
    }

    /// Reports the requests that one replica may have in flight.
    pub fn limit_in_flight(&mut self, per_replica: f64) {
        if per_replica < self.in_flight {
            self.in_flight = per_replica;
        }
    }

    pub fn report_backlog(&mut self, waiting: f64) {
        self.backlog = finite(self.backlog + waiting);
    }

    /// The first to fail is the one that Kubernetes' condition names.
    pub fn report_failed_metric(&mut self, failure: ConditionReason) {
        self.failed_metric.get_or_insert(failure);
    }

    pub const fn raise(&mut self, alert: Alert) {
        self.alerts.raise(alert);
    }
}

/// What the rules' answers come to, once combined.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    /// There is a proposal that stands, and so enters history.
    pub stands: bool,
    /// The largest proposal that the default down window applies to.
    pub undamped: Option<u32>,
    pub faults: Faults,
}

/// The signals that could not be read.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Faults {
    /// A signal that should be there is not, so the fleet must not shrink.
    pub blind: bool,
    /// A KEDA trigger has failed and is not yet in fallback, and whether that fallback is to no replicas.
    pub trigger_failed: bool,
    pub falls_back_to_zero: bool,
}
