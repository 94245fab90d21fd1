//! A step whose readings are matched by name, from a meter and from the host.

use core::ffi::c_char;
#[cfg(feature = "stored")]
use core::ffi::c_void;

use trimtab::meter::Measure;

use crate::arena::{Arena, trimtab_controller};
use crate::controller::trimtab_step;
use crate::decision::trimtab_decision;
use crate::message::{report, trimtab_message, write_text};
use crate::meter::{Books, trimtab_meter};
use crate::observation::{
    TRIMTAB_HAS_ADMITTED, TRIMTAB_HAS_UNIX_MS, TRIMTAB_READING_VALUE, trimtab_observation, trimtab_reading,
};
use crate::pointer;
use crate::status::{TRIMTAB_BAD_OBSERVATION, TRIMTAB_OK, TRIMTAB_UNKNOWN_VALUE, trimtab_status};

/// The most metrics of a policy that is stepped by name.
pub const TRIMTAB_TICK_METRICS: usize = 32;

/// A reading of the host's own. This struct never grows.
#[repr(C)]
pub struct trimtab_value {
    /// The metric's name in the policy, ending in NUL.
    pub name: *const c_char,
    /// NaN, infinite and negative numbers are missing.
    pub value: f64,
}

/// The fleet at one moment, and what a meter does not know. Start from `TRIMTAB_TICK_INIT`.
#[repr(C)]
pub struct trimtab_tick {
    /// `sizeof(trimtab_tick)`.
    pub size: u32,
    /// `TRIMTAB_HAS_UNIX_MS` or 0.
    pub flags: u32,
    /// The meter's steady clock.
    pub now_us: u64,
    /// Calendar time, for schedules and the day of the week.
    pub unix_ms: i64,
    /// The count now requested.
    pub replicas: u32,
    /// The count now serving.
    pub ready: u32,
    /// The seconds past which a request counts towards the metric `slow`, or 0 if the meter is not to give that.
    pub threshold: f64,
    /// In any order. Each stands in place of the meter's metric of that name, and one that no rule reads is ignored.
    pub values: *const trimtab_value,
    /// The length of `values`.
    pub value_count: usize,
}

#[derive(Clone, Copy)]
enum Source {
    Own(f64),
    Metered(Measure),
}

struct Named<'a> {
    tick: &'a trimtab_tick,
    values: &'a [trimtab_value],
    arena: Arena,
    has_meter: bool,
}

impl Named<'_> {
    unsafe fn new(
        controller: *const trimtab_controller,
        meter: *const trimtab_meter,
        tick: *const trimtab_tick,
    ) -> Result<Self, trimtab_status> {
        // SAFETY: the caller's pointers are null or valid.
        unsafe {
            let (arena, tick) = (Arena::open(controller)?, pointer::given(tick)?);
            let values = pointer::slice(tick.values, tick.value_count)?;
            let named = Self { tick, values, arena, has_meter: !meter.is_null() };
            (tick.flags <= TRIMTAB_HAS_UNIX_MS).then_some(named).ok_or(TRIMTAB_UNKNOWN_VALUE)
        }
    }

    #[inline(never)]
    fn source(&self, name: &str) -> Option<Source> {
        // SAFETY: each name is null or ends in NUL.
        let own = self.values.iter().find(|own| unsafe { pointer::text(own.name) } == name.as_bytes());
        let threshold = Some(self.tick.threshold).filter(|&seconds| seconds > 0.0);
        let metered = || Measure::named(name, threshold).filter(|_| self.has_meter).map(Source::Metered);
        own.map(|own| Source::Own(own.value)).or_else(metered)
    }

    /// Says why the policy cannot be stepped, if it cannot.
    fn describe_lack(&self, write: &mut dyn FnMut(&str)) -> bool {
        let controller = self.arena.controller();
        let pieces = match controller.metrics().find(|name| self.source(name).is_none()) {
            _ if usize::from(controller.settings().metrics) > TRIMTAB_TICK_METRICS => {
                ["the policy has over 32 metrics", "", ""]
            }
            Some("slow") if self.has_meter => ["the policy reads slow, which needs the tick's threshold", "", ""],
            Some(name) => ["the policy reads ", name, ", which is neither among the tick's values nor a meter's"],
            None => return false,
        };
        pieces.into_iter().for_each(write);
        true
    }

    fn observe<T>(&self, books: Option<&Books>, with: impl FnOnce(&trimtab_observation) -> T) -> T {
        // SAFETY: a reading of zeros is a missing one.
        let mut readings: [trimtab_reading; TRIMTAB_TICK_METRICS] = unsafe { core::mem::zeroed() };
        let (tick, controller) = (self.tick, self.arena.controller());
        for (reading, name) in readings.iter_mut().zip(controller.metrics()) {
            let found = self.source(name).and_then(|source| match source {
                Source::Own(value) => Some((value, 0)),
                Source::Metered(measure) => books?.read(measure),
            });
            if let Some((value, window_ms)) = found {
                (reading.kind, reading.value, reading.window_ms) = (TRIMTAB_READING_VALUE, value, window_ms);
            }
        }
        with(&trimtab_observation {
            size: size_of::<trimtab_observation>() as u32,
            reading_stride: size_of::<trimtab_reading>() as u32,
            t_ms: (tick.now_us / 1000) as i64,
            replicas: tick.replicas,
            ready: tick.ready,
            readings: readings.as_ptr(),
            reading_count: usize::from(controller.settings().metrics).min(TRIMTAB_TICK_METRICS),
            flags: tick.flags | TRIMTAB_HAS_ADMITTED,
            status_replicas: 0,
            unix_ms: tick.unix_ms,
            admitted: books.and_then(|books| books.latest).map_or(1.0, |traffic| traffic.admitted()),
            pods: core::ptr::null(),
            pod_count: 0,
        })
    }
}

/// Collects from `meter`, decides, and has the meter admit what was decided. Readings are matched by name.
///
/// A meter gives `arrivals` or `rate`, `served`, `failed`, `rejected`, `slow`, `slow_300ms` and so on, `in_flight`,
/// `concurrency`, `latency_mean`, and `latency_p99` and so on. They are missing at its first collection. With a null
/// meter, the tick's values are all that there is. A policy that reads anything else is refused, and the message names it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_step_meter(
    controller: *mut trimtab_controller,
    meter: *mut trimtab_meter,
    tick: *const trimtab_tick,
    decision: *mut trimtab_decision,
    message: *mut trimtab_message,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid, and it has the controller and the collector to itself.
    unsafe {
        if let Ok(named) = Named::new(controller, meter, tick)
            && named.describe_lack(&mut |_| {})
        {
            let pieces = |write: &mut dyn FnMut(&str)| _ = named.describe_lack(write);
            let _ = write_text(message.cast(), size_of::<trimtab_message>(), core::ptr::null_mut(), &pieces);
            return TRIMTAB_BAD_OBSERVATION;
        }
        let mut stepped = TRIMTAB_OK;
        let status = report(message, || {
            let (named, _) = (Named::new(controller, meter, tick)?, pointer::stated_size(decision)?);
            let shared = named.has_meter.then(|| crate::meter::open(meter)).transpose()?;
            let books = shared.map(|(_, slots)| Books::of_mut(meter).collect(slots, named.tick.now_us));
            stepped = named.observe(books, |observation| trimtab_step(controller, observation, decision, message));
            if let (TRIMTAB_OK, Some((gate, slots)), Some(decided)) = (stepped, shared, named.arena.latest()) {
                gate.publish(slots, decided.admit, decided.concurrency_limit);
            }
            Ok(())
        });
        if status == TRIMTAB_OK { stepped } else { status }
    }
}

/// `trimtab_log_step` for a decision that `trimtab_step_meter` has just made with the same meter and tick.
#[cfg(feature = "stored")]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_log_meter_step(
    controller: *const trimtab_controller,
    meter: *const trimtab_meter,
    tick: *const trimtab_tick,
    buffer: *mut c_void,
    capacity: usize,
    length: *mut usize,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid, and nobody is collecting.
    crate::message::quietly(|| unsafe {
        let named = Named::new(controller, meter, tick)?;
        let books = named.has_meter.then(|| Books::of(meter)).transpose()?;
        match named.observe(books, |seen| crate::stored::trimtab_log_step(controller, seen, buffer, capacity, length)) {
            TRIMTAB_OK => Ok(()),
            refusal => Err(refusal.into()),
        }
    })
}
