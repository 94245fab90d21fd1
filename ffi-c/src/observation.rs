//! What the host tells the controller at each step.

use trimtab::host::ForeignReadings;
use trimtab::{Observation, Pod, Reading};

use crate::pointer;
use crate::status::{TRIMTAB_UNKNOWN_VALUE, trimtab_status};

/// The metric could not be read. NaN, infinite and negative numbers are missing too.
pub const TRIMTAB_READING_MISSING: u32 = 0;
/// `value` is a fleet-wide total, or the mean of a per-replica metric.
pub const TRIMTAB_READING_VALUE: u32 = 1;
/// `per_replica` has one number for each replica, oldest first, or for each of the observation's pods.
pub const TRIMTAB_READING_PER_REPLICA: u32 = 2;
/// In a reading's `flags`: `t_ms` is set.
pub const TRIMTAB_HAS_TIME: u32 = 1;

/// One metric at one step. Zero it first.
#[repr(C)]
pub struct trimtab_reading {
    /// One of `TRIMTAB_READING_*`.
    pub kind: u32,
    /// `TRIMTAB_HAS_TIME` or 0.
    pub flags: u32,
    /// The number, for `TRIMTAB_READING_VALUE`.
    pub value: f64,
    /// When the reading was taken, on the observation's clock.
    pub t_ms: i64,
    /// How long a time the reading is an average over, or 0.
    pub window_ms: u32,
    /// The length of `per_replica` and of `requests`.
    pub count: u32,
    /// The numbers, for `TRIMTAB_READING_PER_REPLICA`.
    pub per_replica: *const f64,
    /// Each replica's resource request, or null if utilization is already a share of it.
    pub requests: *const f64,
}

/// In a pod's `flags`: its Ready condition is true.
pub const TRIMTAB_POD_READY: u32 = 1;
/// In a pod's `flags`: its Ready condition is false.
pub const TRIMTAB_POD_NOT_READY: u32 = 2;
/// In a pod's `flags`: `started_ms` is set.
pub const TRIMTAB_POD_STARTED: u32 = 4;
/// In a pod's `flags`: it is being deleted.
pub const TRIMTAB_POD_TERMINATING: u32 = 8;

/// The state of one replica. This struct never grows, so that arrays of it are read in place.
#[repr(C)]
pub struct trimtab_pod {
    /// When it started.
    pub started_ms: i64,
    /// The last transition of its Ready condition.
    pub ready_changed_ms: i64,
    /// One of `TRIMTAB_PHASE_*`.
    pub phase: u32,
    /// Any of `TRIMTAB_POD_*`.
    pub flags: u32,
}

const _: () = assert!(size_of::<trimtab_pod>() == size_of::<Pod>() && align_of::<trimtab_pod>() == align_of::<Pod>());

/// In an observation's `flags`: `unix_ms` is set.
pub const TRIMTAB_HAS_UNIX_MS: u32 = 1;
/// In an observation's `flags`: `status_replicas` is set.
pub const TRIMTAB_HAS_STATUS_REPLICAS: u32 = 2;
/// In an observation's `flags`: `admitted` is set.
pub const TRIMTAB_HAS_ADMITTED: u32 = 4;
/// In an observation's `flags`: `pods` lists every replica, even if there are none.
pub const TRIMTAB_HAS_PODS: u32 = 8;

/// What `TRIMTAB_OBSERVATION_INIT` leaves in `ready`: all the requested replicas serve.
pub const TRIMTAB_ALL_READY: u32 = 0x8000_0000;

/// The fleet and its metrics at one moment. Start from `TRIMTAB_OBSERVATION_INIT`.
#[repr(C)]
pub struct trimtab_observation {
    /// `sizeof(trimtab_observation)`.
    pub size: u32,
    /// `sizeof(trimtab_reading)`.
    pub reading_stride: u32,
    /// The host's steady clock, from any origin.
    pub t_ms: i64,
    /// The count now requested.
    pub replicas: u32,
    /// The count now serving, which may be 0. Left at `TRIMTAB_ALL_READY`, it is `replicas`.
    pub ready: u32,
    /// One for each of the policy's metrics, in their order.
    pub readings: *const trimtab_reading,
    /// The length of `readings`.
    pub reading_count: usize,
    /// Which of the fields below are set: any of `TRIMTAB_HAS_*`.
    pub flags: u32,
    /// Kubernetes' `status.replicas`.
    pub status_replicas: u32,
    /// Calendar time, for schedules and the day of the week.
    pub unix_ms: i64,
    /// The share of load that was let in while the readings were taken.
    pub admitted: f64,
    /// Every replica's state.
    pub pods: *const trimtab_pod,
    /// The length of `pods`.
    pub pod_count: usize,
}

/// No policy has more metrics, so a longer array is refused without being read.
const MOST_READINGS: usize = 255;

/// An observation whose pointers, sizes and enums have been checked.
pub struct Checked<'a> {
    raw: &'a trimtab_observation,
    pods: Option<&'a [Pod]>,
    has_lists: bool,
    /// The count of readings, or 0 if that is more than any policy has.
    readable: usize,
}

impl<'a> Checked<'a> {
    // As a call, it adds 50 instructions to a step.
    #[inline(always)]
    pub unsafe fn new(observation: *const trimtab_observation) -> Result<Self, trimtab_status> {
        // SAFETY: the caller's pointers are null or valid for the lengths beside them, and the layouts of the two
        // pod types are the same.
        unsafe {
            let raw = pointer::given(observation)?;
            let listed = raw.flags & TRIMTAB_HAS_PODS != 0;
            let pods = listed.then(|| pointer::slice(raw.pods.cast::<Pod>(), raw.pod_count)).transpose()?;
            let mut known = raw.flags < 2 * TRIMTAB_HAS_PODS && pods.is_none_or(are_valid);
            let readable = if raw.reading_count <= MOST_READINGS { raw.reading_count } else { 0 };
            let mut checked = Self { raw, pods, has_lists: false, readable };
            for index in 0..readable {
                pointer::check(raw.readings)?;
                let reading = pointer::sized(checked.pointer_to(index), raw.reading_stride as usize)?;
                known &= reading.kind <= TRIMTAB_READING_PER_REPLICA && reading.flags <= TRIMTAB_HAS_TIME;
                if reading.kind == TRIMTAB_READING_PER_REPLICA {
                    lists(reading)?;
                    checked.has_lists = true;
                }
            }
            if known { Ok(checked) } else { Err(TRIMTAB_UNKNOWN_VALUE) }
        }
    }

    pub const fn is_readable(&self) -> bool {
        self.readable == self.raw.reading_count
    }

    const fn pointer_to(&self, index: usize) -> *const trimtab_reading {
        self.raw.readings.wrapping_byte_add(index.wrapping_mul(self.raw.reading_stride as usize))
    }

    pub fn observation(&'a self) -> Observation<'a> {
        let mut observation = Observation::new(self.raw.t_ms, self.raw.replicas, &[]).with_foreign(self);
        let (raw, has) = (self.raw, |flag| self.raw.flags & flag != 0);
        observation.ready = if raw.ready == TRIMTAB_ALL_READY { raw.replicas } else { raw.ready };
        observation.status_replicas = has(TRIMTAB_HAS_STATUS_REPLICAS).then_some(raw.status_replicas);
        observation.unix_ms = has(TRIMTAB_HAS_UNIX_MS).then_some(raw.unix_ms);
        observation.admitted = if has(TRIMTAB_HAS_ADMITTED) { raw.admitted } else { 1.0 };
        observation.pods = self.pods;
        observation
    }
}

#[inline(never)]
fn are_valid(pods: &[Pod]) -> bool {
    pods.iter().all(Pod::is_valid)
}

/// A reading's numbers and requests.
unsafe fn lists(reading: &trimtab_reading) -> Result<(&[f64], &[f64]), trimtab_status> {
    let count = reading.count as usize;
    let requests = if reading.requests.is_null() { 0 } else { count };
    // SAFETY: the caller's pointers are null or valid for `count` numbers.
    unsafe { Ok((pointer::slice(reading.per_replica, count)?, pointer::slice(reading.requests, requests)?)) }
}

impl ForeignReadings for Checked<'_> {
    fn count(&self) -> usize {
        self.raw.reading_count
    }

    fn may_have_lists(&self) -> bool {
        self.has_lists
    }

    fn get(&self, index: usize) -> Reading<'_> {
        // SAFETY: `new` checked each readable reading.
        if index < self.readable { unsafe { translate(&*self.pointer_to(index)) } } else { Reading::MISSING }
    }
}

unsafe fn translate(raw: &trimtab_reading) -> Reading<'_> {
    let reading = match raw.kind {
        TRIMTAB_READING_VALUE => Reading::value(raw.value),
        TRIMTAB_READING_PER_REPLICA => {
            // SAFETY: the caller has checked its lists.
            let (each, requests) = unsafe { lists(raw) }.unwrap_or_default();
            Reading::per_replica(each).requests(requests)
        }
        _ => Reading::MISSING,
    };
    (if raw.flags & TRIMTAB_HAS_TIME != 0 { reading.taken_at(raw.t_ms) } else { reading }).window(raw.window_ms)
}
