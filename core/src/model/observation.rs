//! What the host tells the controller at each step.

use crate::error::{Error, ErrorKind};
use crate::named::named;
use crate::number::{MAX_COUNT, usable};

/// One metric at one step. NaN, infinite and negative numbers are missing.
#[derive(Clone, Copy, Debug)]
pub struct Reading<'a> {
    pub(crate) value: f64,
    pub(crate) each: Option<&'a [f64]>,
    pub(crate) requests: &'a [f64],
    pub(crate) taken_ms: Option<i64>,
    pub(crate) window_ms: u32,
    pub(crate) partial: bool,
}

impl<'a> Reading<'a> {
    /// A metric that could not be read.
    pub const MISSING: Self = Self::value(f64::NAN);

    /// One number: a fleet-wide total, or the mean of a per-replica metric.
    pub const fn value(value: f64) -> Self {
        Self { value, each: None, requests: &[], taken_ms: None, window_ms: 0, partial: false }
    }

    /// One number for each replica, oldest replica first, or in the order of the observation's pods.
    pub const fn per_replica(values: &'a [f64]) -> Self {
        Self { each: Some(values), ..Self::MISSING }
    }

    /// Each replica's resource request. Without these, a utilization reading is already a share of the request.
    #[must_use]
    pub const fn requests(self, requests: &'a [f64]) -> Self {
        Self { requests, ..self }
    }

    /// When the reading was taken, on the observation's clock.
    #[must_use]
    pub const fn taken_at(self, t_ms: i64) -> Self {
        Self { taken_ms: Some(t_ms), ..self }
    }

    /// How long a time the reading is an average over.
    #[must_use]
    pub const fn window(self, window_ms: u32) -> Self {
        Self { window_ms, ..self }
    }

    /// Whether some of the data is known to be lacking. A native rule may then grow the fleet, but does not shrink it.
    /// An imported rule takes the reading for missing.
    #[must_use]
    pub const fn partial(self, partial: bool) -> Self {
        Self { partial, ..self }
    }

    /// One number to show for it: of a list, the mean, as a share of the requests if it has those.
    #[doc(hidden)]
    pub fn mean(&self) -> Option<f64> {
        let values = self.each.unwrap_or(core::slice::from_ref(&self.value)).iter().enumerate();
        let shares =
            values.filter(|(_, value)| usable(**value)).map(|(at, it)| it / self.requests.get(at).unwrap_or(&1.0));
        let (sum, count) = shares.filter(|&share| usable(share)).fold((0.0, 0.0), |(sum, n), it| (sum + it, n + 1.0));
        Some(sum / count).filter(|&mean| usable(mean))
    }

    /// The number, the numbers for each replica, and the time.
    #[doc(hidden)]
    pub const fn parts(&self) -> (f64, Option<&'a [f64]>, Option<i64>) {
        (self.value, self.each, self.taken_ms)
    }
}

named! {
    /// A Kubernetes pod's phase.
    Phase {
        /// Bound to a node, with its containers created.
        Running = 0 "Running",
        /// Not yet running.
        Pending = 1 "Pending",
        /// Ended well.
        Succeeded = 2 "Succeeded",
        /// Ended badly.
        Failed = 3 "Failed",
        /// Out of reach.
        Unknown = 4 "Unknown",
    }
}

/// The state of one replica, for hosts that know it. The layout is that of C's `trimtab_pod`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Pod {
    pub(crate) started_ms: i64,
    pub(crate) ready_changed_ms: i64,
    pub(crate) phase: u32,
    pub(crate) flags: u32,
}

impl Pod {
    pub(crate) const READY: u32 = 1;
    pub(crate) const NOT_READY: u32 = 2;
    pub(crate) const STARTED: u32 = 4;
    pub(crate) const TERMINATING: u32 = 8;

    /// A pod with no start time and no Ready condition.
    pub const fn new(phase: Phase) -> Self {
        Self { started_ms: 0, ready_changed_ms: 0, phase: phase as u32, flags: 0 }
    }

    /// Sets when the pod started.
    #[must_use]
    pub const fn started_at(self, t_ms: i64) -> Self {
        Self { started_ms: t_ms, flags: self.flags | Self::STARTED, ..self }
    }

    /// Sets the Ready condition and the time of its last transition.
    #[must_use]
    pub const fn ready(self, ready: bool, since_ms: i64) -> Self {
        let others = self.flags & !(Self::READY | Self::NOT_READY);
        Self { ready_changed_ms: since_ms, flags: others | if ready { Self::READY } else { Self::NOT_READY }, ..self }
    }

    /// Marks the pod as being deleted.
    #[must_use]
    pub const fn terminating(self) -> Self {
        Self { flags: self.flags | Self::TERMINATING, ..self }
    }

    pub(crate) const fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    pub(crate) const fn is_in(&self, phase: Phase) -> bool {
        self.phase == phase as u32
    }

    /// Running, started and ready, as most pods are.
    pub(crate) const fn is_healthy(&self) -> bool {
        // As one number, that is one comparison.
        (self.flags as u64) << 32 | self.phase as u64 == ((Self::READY | Self::STARTED) as u64) << 32
    }

    /// Whether the phase and flags are ones that this release knows.
    #[doc(hidden)]
    pub const fn is_valid(&self) -> bool {
        const BOTH: u32 = Pod::READY | Pod::NOT_READY;
        self.is_healthy()
            || (self.phase <= Phase::Unknown as u32 && self.flags < 2 * Self::TERMINATING && self.flags & BOTH != BOTH)
    }
}

/// Readings that a binding keeps in a layout of its own.
pub trait ForeignReadings {
    /// How many there are.
    fn count(&self) -> usize;
    /// The reading at `index`, or [`Reading::MISSING`] beyond the last.
    fn get(&self, index: usize) -> Reading<'_>;
    /// False if no reading has a number for each replica, which saves fetching them to check their lengths.
    fn may_have_lists(&self) -> bool {
        true
    }
}

#[derive(Clone, Copy)]
enum Readings<'a> {
    Slice(&'a [Reading<'a>]),
    Foreign { readings: &'a dyn ForeignReadings, count: usize, may_have_lists: bool },
}

impl core::fmt::Debug for Readings<'_> {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        formatter.debug_list().entries((0..self.count()).map(|index| self.get(index))).finish()
    }
}

impl<'a> Readings<'a> {
    fn count(&self) -> usize {
        match *self {
            Self::Slice(readings) => readings.len(),
            Self::Foreign { count, .. } => count,
        }
    }

    fn get(&self, index: usize) -> Reading<'a> {
        match *self {
            Self::Slice(readings) => readings.get(index).copied().unwrap_or(Reading::MISSING),
            Self::Foreign { readings, .. } => readings.get(index),
        }
    }
}

/// An operator's order to keep a count, whatever the policy and its bounds say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hold {
    /// The count to keep, or `None` for whatever count the fleet has.
    pub replicas: Option<u32>,
    /// When it ends, on the observation's clock.
    pub until_ms: i64,
}

/// The fleet and its metrics at one moment.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Observation<'a> {
    /// The host's steady clock, from any origin.
    pub t_ms: i64,
    /// The count now requested.
    pub replicas: u32,
    /// The count now serving.
    pub ready: u32,
    /// Kubernetes' `status.replicas`, where it differs from `replicas`.
    pub status_replicas: Option<u32>,
    /// Calendar time, for schedules and the day of the week.
    pub unix_ms: Option<i64>,
    /// The share of load that was let in while the readings were taken, so that shed work still counts.
    pub admitted: f64,
    /// Every replica's state. Per-replica readings then have one number for each.
    pub pods: Option<&'a [Pod]>,
    /// The hold that is in force. The host keeps it, and gives it at every step.
    pub hold: Option<&'a Hold>,
    readings: Readings<'a>,
}

impl<'a> Observation<'a> {
    /// A fleet that is all ready, with one reading for each of the policy's metrics, in their order.
    pub const fn new(t_ms: i64, replicas: u32, readings: &'a [Reading<'a>]) -> Self {
        let readings = Readings::Slice(readings);
        Self {
            t_ms,
            replicas,
            ready: replicas,
            status_replicas: None,
            unix_ms: None,
            admitted: 1.0,
            pods: None,
            hold: None,
            readings,
        }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_foreign(self, readings: &'a impl ForeignReadings) -> Self {
        let (count, may_have_lists) = (readings.count(), readings.may_have_lists());
        Self { readings: Readings::Foreign { readings, count, may_have_lists }, ..self }
    }

    /// Sets the count now serving.
    #[must_use]
    pub const fn ready(self, ready: u32) -> Self {
        Self { ready, ..self }
    }

    #[doc(hidden)]
    pub fn reading_count(&self) -> usize {
        self.readings.count()
    }

    #[doc(hidden)]
    pub fn reading(&self, index: usize) -> Reading<'a> {
        self.readings.get(index)
    }

    pub(crate) fn check(&self, metrics: usize) -> Result<(), Error> {
        if (self.replicas | self.ready | self.status_replicas.unwrap_or(0)) > MAX_COUNT {
            return refuse("replicas, ready and status_replicas: must be at most", MAX_COUNT as usize);
        }
        if !cfg!(feature = "hold") && self.hold.is_some() {
            return Err(Error::new(ErrorKind::Observation, "hold: is not in this build"));
        }
        if cfg!(feature = "hold") && self.hold.is_some_and(|hold| hold.replicas > Some(MAX_COUNT)) {
            return refuse("hold: replicas must be at most", MAX_COUNT as usize);
        }
        if !(0.0..=1.0).contains(&self.admitted) {
            return refuse("admitted: must be from 0 to", 1);
        }
        if self.reading_count() != metrics {
            return refuse("metrics: needs one reading for each of the policy's metrics, which number", metrics);
        }
        match self.readings {
            Readings::Foreign { may_have_lists: false, .. } => Ok(()),
            _ => self.check_lists(metrics),
        }
    }

    #[inline(never)]
    fn check_lists(&self, metrics: usize) -> Result<(), Error> {
        for index in 0..metrics {
            let reading = self.reading(index);
            let Some(each) = reading.each else { continue };
            if self.pods.is_some_and(|pods| pods.len() != each.len()) {
                return refuse("metrics: needs one number for each pod in the reading at index", index);
            }
            if !reading.requests.is_empty() && reading.requests.len() != each.len() {
                return refuse("metrics: needs as many requests as numbers in the reading at index", index);
            }
        }
        Ok(())
    }
}

#[cold]
fn refuse(problem: &'static str, number: usize) -> Result<(), Error> {
    Err(Error::new(ErrorKind::Observation, problem).with(number))
}
