//! The request meter, in the caller's memory: a header, then the slots.

use core::ffi::{c_char, c_void};

use trimtab::meter::{Collector, Gate, Measure, Outcome, Slot, Traffic};

use crate::decision::TRIMTAB_NONE;
use crate::message::quietly;
use crate::pointer;
use crate::status::{
    TRIMTAB_ABSENT, TRIMTAB_BAD_SIZE, TRIMTAB_OK, TRIMTAB_SHED, TRIMTAB_TOO_SMALL, TRIMTAB_UNINITIALISED,
    TRIMTAB_UNKNOWN_VALUE, trimtab_status,
};

/// The alignment that a meter's memory needs.
pub const TRIMTAB_METER_ALIGN: u32 = 64;

/// The most slots in one meter.
pub const TRIMTAB_METER_MAX_SLOTS: u32 = 65536;

/// A request meter, at the start of the memory that it was initialised in.
pub struct trimtab_meter {
    _opaque: [u8; 0],
}

/// The requests between two ticks, over all slots. Start from `TRIMTAB_TRAFFIC_INIT`.
#[repr(C)]
pub struct trimtab_traffic {
    /// `sizeof(trimtab_traffic)`, set by the caller.
    pub size: u32,
    /// Requests that started or were rejected.
    pub arrived: u32,
    /// Requests that were answered.
    pub served: u32,
    /// Requests that ended without an answer. No request is in two of `served`, `failed` and `rejected`.
    pub failed: u32,
    /// Requests that were turned away.
    pub rejected: u32,
    /// Requests in flight at this tick.
    pub in_flight: u32,
    /// The time since the tick before. Never zero.
    pub seconds: f64,
    /// Arrivals a second, rejected ones included.
    pub arrival_rate: f64,
    /// Requests served a second.
    pub served_rate: f64,
    /// Requests failed a second.
    pub failed_rate: f64,
    /// Requests rejected a second.
    pub rejected_rate: f64,
    /// Requests in flight, averaged over time.
    pub concurrency: f64,
    /// The mean duration of the served requests in seconds, or -1, which as a reading is missing.
    pub mean_duration: f64,
}

/// cbindgen:ignore
#[repr(C)]
struct Header {
    stamp: u32,
    slot_count: u32,
    gate: Gate,
    books: Books,
}

/// What only whoever ticks uses.
///
/// cbindgen:ignore
pub(crate) struct Books {
    collector: Collector,
    pub latest: Option<Traffic>,
}

impl Books {
    pub unsafe fn of<'a>(meter: *const trimtab_meter) -> Result<&'a Self, trimtab_status> {
        // SAFETY: the caller's pointer is null or valid, and nobody is collecting.
        unsafe { open(meter).map(|_| &(*meter.cast::<Header>()).books) }
    }

    pub unsafe fn of_mut<'a>(meter: *mut trimtab_meter) -> &'a mut Self {
        // SAFETY: the caller has opened the meter, and has its books to itself.
        unsafe { &mut (*meter.cast::<Header>()).books }
    }

    pub fn collect(&mut self, slots: &[Slot], now_us: u64) -> &Self {
        self.latest = self.collector.collect(slots, now_us);
        self
    }

    /// The value, and the milliseconds that it is an average over.
    pub fn read(&self, measure: Measure) -> Option<(f64, u32)> {
        let traffic = self.latest.as_ref()?;
        let window_ms = if measure == Measure::InFlight { 0 } else { (traffic.seconds * 1e3) as u32 };
        Some((measure.read(&self.collector, traffic)?, window_ms))
    }
}

/// Marks initialised memory. Its last byte goes up whenever the layout changes.
const STAMP: u32 = u32::from_le_bytes(*b"ttm3");

// `TRIMTAB_METER_BYTES` promises these.
const _: () = assert!(size_of::<Header>() <= 4096 && size_of::<Slot>() <= 1024);
const _: () = assert!(align_of::<Header>() == TRIMTAB_METER_ALIGN as usize);

fn size(slots: u32) -> Result<usize, trimtab_status> {
    let bytes = || size_of::<Header>() + slots as usize * size_of::<Slot>();
    (1..=TRIMTAB_METER_MAX_SLOTS).contains(&slots).then(bytes).ok_or(TRIMTAB_BAD_SIZE)
}

/// The parts that all workers share. The books are left out, since whoever ticks borrows them mutably.
#[inline]
unsafe fn shared<'a>(meter: *const trimtab_meter) -> Option<(&'a Gate, &'a [Slot])> {
    let header = meter.cast::<Header>();
    // SAFETY: the caller's memory holds at least the stamp. A pointer to the stamp came from `trimtab_meter_init` or
    // `trimtab_meter_attach`, which saw that it is aligned and that a whole meter follows.
    unsafe {
        (!header.is_null() && header.cast::<u32>().read_unaligned() == STAMP).then(|| {
            (&(*header).gate, core::slice::from_raw_parts(header.add(1).cast(), (*header).slot_count as usize))
        })
    }
}

pub(crate) unsafe fn open<'a>(meter: *const trimtab_meter) -> Result<(&'a Gate, &'a [Slot]), trimtab_status> {
    pointer::check(meter.cast::<Header>())?;
    // SAFETY: the caller's pointer is valid.
    unsafe { shared(meter) }.ok_or(TRIMTAB_UNINITIALISED)
}

#[inline]
unsafe fn on_slot(
    meter: *const trimtab_meter,
    slot: u32,
    call: impl FnOnce(&Gate, &[Slot], &Slot) -> trimtab_status,
) -> trimtab_status {
    // SAFETY: the caller's pointer is null or valid.
    if let Some((gate, slots)) = unsafe { shared(meter) }
        && let Some(slot) = slots.get(slot as usize)
    {
        return call(gate, slots, slot);
    }
    // SAFETY: as above.
    unsafe { why_not(meter) }
}

/// Keeps the work of choosing a status off the path of a request.
#[cold]
#[inline(never)]
unsafe fn why_not(meter: *const trimtab_meter) -> trimtab_status {
    // SAFETY: the caller's pointer is null or valid.
    unsafe { open(meter) }.err().unwrap_or(TRIMTAB_UNKNOWN_VALUE)
}

/// Gives the bytes of memory that a meter needs. Each thread or worker process needs a slot of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_meter_size(slots: u32, bytes: *mut usize) -> trimtab_status {
    quietly(|| {
        // SAFETY: the caller's pointer is null or valid.
        unsafe { pointer::out(bytes) }?.write(size(slots)?);
        Ok(())
    })
}

/// Makes a meter that admits everything in `memory`, which is aligned to `TRIMTAB_METER_ALIGN`.
///
/// The memory holds no pointers, so processes may share it. There is nothing to free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_meter_init(
    memory: *mut c_void,
    bytes: usize,
    slots: u32,
    meter: *mut *mut trimtab_meter,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid, and every part of a meter is ready for use when zeroed.
    quietly(|| unsafe {
        let (header, meter, needed) = (memory.cast::<Header>(), pointer::out(meter)?, size(slots)?);
        pointer::check(header)?;
        if bytes < needed {
            return Err(TRIMTAB_TOO_SMALL.into());
        }
        memory.write_bytes(0, needed);
        ((*header).stamp, (*header).slot_count) = (STAMP, slots);
        (&raw mut (*header).books.latest).write(None);
        meter.write(header.cast());
        Ok(())
    })
}

/// Gives the meter in memory that another process initialised.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_meter_attach(
    memory: *mut c_void,
    bytes: usize,
    meter: *mut *mut trimtab_meter,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid, and the header is read only if the memory holds one.
    quietly(|| unsafe {
        let (header, meter) = (memory.cast::<Header>(), pointer::out(meter)?);
        pointer::check(header)?;
        if bytes < size_of::<Header>() || ((*header).stamp == STAMP && bytes < size((*header).slot_count)?) {
            return Err(TRIMTAB_TOO_SMALL.into());
        }
        open(header.cast())?;
        meter.write(header.cast());
        Ok(())
    })
}

/// Admits a request and counts its start, or counts a rejection and returns `TRIMTAB_SHED`.
///
/// Like every function that takes a `slot`, it never waits, and only the slot's owner may call it. Times are
/// microseconds, on a steady clock that all users of the meter share.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_meter_try_start(meter: *mut trimtab_meter, slot: u32, now_us: u64) -> trimtab_status {
    // SAFETY: the caller's pointer is null or valid.
    unsafe {
        on_slot(
            meter,
            slot,
            |gate, slots, slot| if gate.try_start(slot, slots, now_us) { TRIMTAB_OK } else { TRIMTAB_SHED },
        )
    }
}

/// Counts the start of a request that must not be shed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_meter_start(meter: *mut trimtab_meter, slot: u32, now_us: u64) -> trimtab_status {
    // SAFETY: the caller's pointer is null or valid.
    unsafe {
        on_slot(meter, slot, |_, _, slot| {
            slot.start(now_us);
            TRIMTAB_OK
        })
    }
}

/// Counts the end of a request that began on this slot. `outcome` is a `TRIMTAB_OUTCOME_*`, and only a served
/// request's duration counts. An end with nothing in flight is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_meter_finish(
    meter: *mut trimtab_meter,
    slot: u32,
    started_us: u64,
    now_us: u64,
    outcome: u32,
) -> trimtab_status {
    // SAFETY: the caller's pointer is null or valid.
    unsafe {
        on_slot(meter, slot, |_, _, slot| {
            if outcome != Outcome::Served as u32 {
                return finish_unserved(slot, now_us, outcome);
            }
            slot.finish(started_us, now_us, Outcome::Served);
            TRIMTAB_OK
        })
    }
}

/// Keeps the other outcomes off the path of a served request. They have no duration.
#[cold]
#[inline(never)]
fn finish_unserved(slot: &Slot, now_us: u64, outcome: u32) -> trimtab_status {
    let Some(outcome) = Outcome::from_code(outcome) else { return TRIMTAB_UNKNOWN_VALUE };
    slot.finish(now_us, now_us, outcome);
    TRIMTAB_OK
}

/// Counts a request that the host turned away for a reason of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_meter_reject(meter: *mut trimtab_meter, slot: u32) -> trimtab_status {
    // SAFETY: the caller's pointer is null or valid.
    unsafe {
        on_slot(meter, slot, |_, _, slot| {
            slot.reject();
            TRIMTAB_OK
        })
    }
}

/// Takes over the slot of an owner that has died. The requests that it left in flight end now without counting as
/// served, and `*abandoned`, unless that is null, is set to their number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_meter_reclaim(
    meter: *mut trimtab_meter,
    slot: u32,
    now_us: u64,
    abandoned: *mut u32,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    quietly(|| unsafe {
        let ((_, slots), abandoned) = (open(meter)?, pointer::optional_out(abandoned)?);
        let count = slots.get(slot as usize).ok_or(TRIMTAB_UNKNOWN_VALUE)?.reclaim(now_us);
        if let Some(abandoned) = abandoned {
            abandoned.write(count);
        }
        Ok(())
    })
}

/// Has `trimtab_meter_try_start` follow a decision's `admit` and `concurrency_limit` from now on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_meter_publish(
    meter: *mut trimtab_meter,
    admit: f64,
    concurrency_limit: i32,
) -> trimtab_status {
    quietly(|| {
        // SAFETY: the caller's pointer is null or valid.
        let (gate, slots) = unsafe { open(meter) }?;
        if !(0.0..=1.0).contains(&admit) || concurrency_limit < TRIMTAB_NONE {
            return Err(TRIMTAB_UNKNOWN_VALUE.into());
        }
        gate.publish(slots, admit, concurrency_limit.try_into().ok());
        Ok(())
    })
}

/// Gives the traffic since the call before. The first call only starts the clock and returns `TRIMTAB_ABSENT`, as
/// does one when no time has passed.
///
/// Workers go on counting meanwhile, but only one caller at a time may use this and the functions that read
/// its durations.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_meter_collect(
    meter: *mut trimtab_meter,
    now_us: u64,
    traffic: *mut trimtab_traffic,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid, and it has the collector to itself.
    quietly(|| unsafe {
        let ((_, slots), size) = (open(meter)?, pointer::stated_size(traffic)?);
        let seen = Books::of_mut(meter).collect(slots, now_us).latest.ok_or(TRIMTAB_ABSENT)?;
        traffic.write(trimtab_traffic {
            size,
            arrived: seen.arrived,
            served: seen.served,
            failed: seen.failed,
            rejected: seen.rejected,
            in_flight: seen.in_flight,
            seconds: seen.seconds,
            arrival_rate: seen.arrival_rate(),
            served_rate: seen.served_rate(),
            failed_rate: seen.failed_rate(),
            rejected_rate: seen.rejected_rate(),
            concurrency: seen.concurrency,
            mean_duration: seen.mean_duration.unwrap_or(-1.0),
        });
        Ok(())
    })
}

/// Gives the duration that `share` of the requests last collected kept within: 0.99 gives the 99th percentile.
/// Returns `TRIMTAB_ABSENT` if none was served.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_meter_latency(
    meter: *const trimtab_meter,
    share: f64,
    seconds: *mut f64,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid, and nobody is collecting.
    quietly(|| unsafe {
        let (books, seconds) = (Books::of(meter)?, pointer::out(seconds)?);
        if !(0.0..=1.0).contains(&share) {
            return Err(TRIMTAB_UNKNOWN_VALUE.into());
        }
        seconds.write(books.collector.latency(share).ok_or(TRIMTAB_ABSENT)?);
        Ok(())
    })
}

/// Gives the share of the latest collection's served requests that took longer than `seconds`, or 0 if none was served.
///
/// The `slo` rule's `slow` is this share of `served_rate`, plus `failed_rate` and `rejected_rate`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_meter_slower_than(
    meter: *const trimtab_meter,
    seconds: f64,
    share: *mut f64,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid, and nobody is collecting.
    quietly(|| unsafe {
        let (books, share) = (Books::of(meter)?, pointer::out(share)?);
        share.write(books.collector.slower_than(seconds).ok_or(TRIMTAB_UNKNOWN_VALUE)?);
        Ok(())
    })
}

/// Gives the latest collection's value of one of the metrics that `trimtab_step_meter` names, or -1 if it is missing.
/// Returns `TRIMTAB_UNKNOWN_VALUE` for any other name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_meter_read(
    meter: *const trimtab_meter,
    name: *const c_char,
    value: *mut f64,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid, the name ends in NUL, and nobody is collecting.
    quietly(|| unsafe {
        let (books, value) = (Books::of(meter)?, pointer::out(value)?);
        let measure = core::str::from_utf8(pointer::text(name)).ok().and_then(|name| Measure::named(name, None));
        value.write(books.read(measure.ok_or(TRIMTAB_UNKNOWN_VALUE)?).map_or(-1.0, |(value, _)| value));
        Ok(())
    })
}
