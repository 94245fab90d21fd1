//! Vertical sizing: a recommender in the caller's memory, behind a header that says how many pods it has room for.

pub mod structs;

use core::ffi::c_void;

use trimtab::vertical::{Amounts, Config, Current, Pod, Recommender, Resize, Resource, Setting, Sizing, Slot};

use self::structs::{
    trimtab_container, trimtab_recommendation, trimtab_update, trimtab_vertical_pod, trimtab_vertical_setting,
};
use crate::arena::{STAMP, aligned};
use crate::message::{Refusal, quietly, report, trimtab_message};
use crate::pointer;
use crate::status::{
    TRIMTAB_ABSENT, TRIMTAB_BAD_SIZE, TRIMTAB_TOO_SMALL, TRIMTAB_UNINITIALISED, TRIMTAB_UNKNOWN_VALUE, trimtab_status,
};

/// A recommender for one container name, at the start of the memory that it was initialised in.
pub struct trimtab_vertical {
    _opaque: [u8; 0],
}

/// cbindgen:ignore
#[repr(C)]
struct Head {
    stamp: u64,
    pods: u64,
    recommender: Recommender<[Slot; 0]>,
}

const OWN_STAMP: u64 = !STAMP ^ size_of::<Head>() as u64;

fn bytes_for(pods: usize) -> Result<usize, trimtab_status> {
    let bytes = pods.checked_mul(size_of::<Slot>()).and_then(|slots| slots.checked_add(size_of::<Head>()));
    bytes.filter(|&bytes| pods > 0 && bytes <= isize::MAX as usize).ok_or(TRIMTAB_BAD_SIZE)
}

unsafe fn open(vertical: *const trimtab_vertical) -> Result<*mut Recommender<[Slot]>, trimtab_status> {
    let head = aligned::<Head>(vertical.cast())?;
    // SAFETY: the pointer is valid. The stamp shows that `pods` slots follow, as the recommender's last field.
    unsafe {
        if (*head).stamp != OWN_STAMP {
            return Err(TRIMTAB_UNINITIALISED);
        }
        let start = (&raw mut (*head).recommender).cast::<Slot>();
        Ok(core::ptr::slice_from_raw_parts_mut(start, (*head).pods as usize) as *mut Recommender<[Slot]>)
    }
}

fn amounts([cpu, memory]: [i64; 2]) -> Amounts {
    Amounts { cpu: cpu.try_into().ok(), memory: memory.try_into().ok() }
}

unsafe fn sizing(vertical: *const trimtab_vertical, has: *const trimtab_container) -> Result<Sizing, trimtab_status> {
    let mut current = Current::default();
    // SAFETY: the caller's pointers are null or valid.
    unsafe {
        if !has.is_null() {
            let has = pointer::given(has)?;
            if has.reserved != 0 {
                return Err(TRIMTAB_BAD_SIZE);
            }
            current = Current::new(amounts(has.requests), amounts(has.limits));
            current = has.killed_after_ms.try_into().map_or(current, |ms| current.killed_after_ms(ms));
        }
        Ok((*open(vertical)?).recommend(&current))
    }
}

/// Gives the bytes of memory for a recommender that hears from `pods` pods within an hour, which is at least 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_vertical_storage_size(pods: usize, bytes: *mut usize) -> trimtab_status {
    // SAFETY: the caller's pointer is null or valid.
    quietly(|| unsafe {
        pointer::out(bytes)?.write(bytes_for(pods)?);
        Ok(())
    })
}

/// Makes a recommender with no history in `memory`, which is aligned to `TRIMTAB_ALIGN`. With no settings it has the
/// Vertical Pod Autoscaler's defaults.
///
/// The memory holds no pointers, so it may be moved or shared. There is nothing to free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_vertical_init(
    memory: *mut c_void,
    bytes: usize,
    pods: usize,
    settings: *const trimtab_vertical_setting,
    count: usize,
    vertical: *mut *mut trimtab_vertical,
    message: *mut trimtab_message,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid, and the memory is checked to hold the head and the slots.
    unsafe {
        report(message, || {
            let (head, vertical) = (aligned::<Head>(memory)?, pointer::out(vertical)?);
            let settings = pointer::slice(settings, count)?;
            let known = |setting: &trimtab_vertical_setting| Some((Setting::from_code(setting.key)?, setting.number));
            if settings.iter().any(|setting| known(setting).is_none()) {
                return Err(TRIMTAB_UNKNOWN_VALUE.into());
            }
            let config = Config::from_iter(&mut settings.iter().filter_map(known))?;
            if bytes < bytes_for(pods)? {
                return Err(TRIMTAB_TOO_SMALL.into());
            }
            head.write(Head { stamp: OWN_STAMP, pods: pods as u64, recommender: Recommender::with_slots(&config, []) });
            (0..pods).for_each(|index| head.add(1).cast::<Slot>().add(index).write(Slot::default()));
            vertical.write(head.cast());
            Ok(())
        })
    }
}

/// Gives the recommender in memory that was moved, or that another process with this same library initialised.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_vertical_attach(
    memory: *mut c_void,
    bytes: usize,
    vertical: *mut *mut trimtab_vertical,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid, and the head is read only if the memory holds one.
    quietly(|| unsafe {
        let (head, vertical) = (aligned::<Head>(memory)?, pointer::out(vertical)?);
        if bytes < size_of::<Head>() || open(head.cast()).and_then(|_| bytes_for((*head).pods as usize))? > bytes {
            return Err(TRIMTAB_TOO_SMALL.into());
        }
        vertical.write(head.cast());
        Ok(())
    })
}

unsafe fn record(
    vertical: *mut trimtab_vertical,
    used: *mut u32,
    message: *mut trimtab_message,
    take: impl FnOnce(&mut Recommender<[Slot]>) -> Result<bool, Refusal>,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    unsafe {
        report(message, || {
            let used = pointer::optional_out(used)?;
            let taken = take(&mut *open(vertical)?)?;
            if let Some(used) = used {
                used.write(taken.into());
            }
            Ok(())
        })
    }
}

/// Takes one pod's usage, about once a minute. `pod` is any number that tells the pods apart, and a negative amount
/// is missing.
///
/// Sets `*used`, unless that is null, to 0 if a reading was dropped for being older than that pod's last, or else
/// to 1. Returns `TRIMTAB_TOO_SMALL` if there is no room for another pod.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_vertical_observe(
    vertical: *mut trimtab_vertical,
    t_ms: i64,
    pod: u64,
    millicores: i64,
    bytes: i64,
    used: *mut u32,
    message: *mut trimtab_message,
) -> trimtab_status {
    let usage = amounts([millicores, bytes]);
    // SAFETY: the caller's pointers are null or valid.
    unsafe { record(vertical, used, message, |recommender| Ok(recommender.observe(t_ms, pod, usage)?)) }
}

/// Takes an out-of-memory kill of a container that requested `request` bytes, or `TRIMTAB_NONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_vertical_out_of_memory(
    vertical: *mut trimtab_vertical,
    t_ms: i64,
    pod: u64,
    request: i64,
    used: *mut u32,
    message: *mut trimtab_message,
) -> trimtab_status {
    let request = request.try_into().unwrap_or(0);
    // SAFETY: the caller's pointers are null or valid.
    unsafe { record(vertical, used, message, |recommender| Ok(recommender.out_of_memory(t_ms, pod, request)?)) }
}

/// Sizes a `TRIMTAB_RESOURCE_*` for `container`, which may be null. Returns `TRIMTAB_ABSENT` if the resource is not
/// controlled or has no readings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_vertical_recommend(
    vertical: *const trimtab_vertical,
    container: *const trimtab_container,
    resource: u32,
    recommendation: *mut trimtab_recommendation,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    quietly(|| unsafe {
        let (sizing, size) = (sizing(vertical, container)?, pointer::stated_size(recommendation)?);
        let is_cpu = Resource::from_code(resource).ok_or(TRIMTAB_UNKNOWN_VALUE)? == Resource::Cpu;
        let advice = if is_cpu { sizing.cpu } else { sizing.memory }.ok_or(TRIMTAB_ABSENT)?;
        recommendation.write(trimtab_recommendation {
            size,
            reserved: 0,
            target: advice.target as i64,
            lower: advice.lower as i64,
            upper: advice.upper as i64,
            uncapped_target: advice.uncapped_target as i64,
            limit: advice.limit.map_or(-1, |limit| limit as i64),
            confidence: advice.confidence,
        });
        Ok(())
    })
}

/// Judges a pod of `count` containers, at least 1, each with its recommender. The first one's update settings apply.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_vertical_update(
    verticals: *const *const trimtab_vertical,
    containers: *const *const trimtab_container,
    count: usize,
    pod: *const trimtab_vertical_pod,
    update: *mut trimtab_update,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    quietly(|| unsafe {
        let (verticals, containers) = (pointer::slice(verticals, count)?, pointer::slice(containers, count)?);
        let (given, size) = (pointer::given(pod)?, pointer::stated_size(update)?);
        let first = verticals.first().filter(|_| given.reserved == 0).ok_or(TRIMTAB_BAD_SIZE)?;
        let mut pod = Pod::new(given.age_ms, given.replicas);
        pod.resize = Resize::from_code(given.resize).filter(|_| given.is_pending <= 1).ok_or(TRIMTAB_UNKNOWN_VALUE)?;
        (pod.is_pending, pod.resize_ms) = (given.is_pending == 1, given.resize_ms);
        (pod.running, pod.pending, pod.evicted) = (given.running, given.pending, given.evicted);
        let mut outcome = Ok(());
        let sizings = verticals.iter().zip(containers).map_while(|(&vertical, &container)| {
            sizing(vertical, container).inspect_err(|&status| outcome = Err(status)).ok()
        });
        let verdict = (*open(*first)?).config().update(&pod, sizings);
        outcome?;
        update.write(trimtab_update {
            size,
            action: verdict.action as u32,
            cause: verdict.cause as u32,
            grows: verdict.grows.into(),
            difference: verdict.difference,
            evictable: verdict.evictable,
            reserved: 0,
        });
        Ok(())
    })
}

/// The simple method: a request at the median of `readings` and a limit at their 99th percentile. It uses the
/// recommender's settings and not its history. Returns `TRIMTAB_ABSENT` as `trimtab_vertical_recommend` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_vertical_simple(
    vertical: *const trimtab_vertical,
    resource: u32,
    readings: *const u64,
    count: usize,
    request: *mut i64,
    limit: *mut i64,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    quietly(|| unsafe {
        let (resource, readings) = (Resource::from_code(resource), pointer::slice(readings, count)?);
        pointer::check(request).and(pointer::check(limit))?;
        let simple = (*open(vertical)?).config().simple(resource.ok_or(TRIMTAB_UNKNOWN_VALUE)?, readings);
        let simple = simple.ok_or(TRIMTAB_ABSENT)?;
        request.write(simple.request as i64);
        limit.write(simple.limit as i64);
        Ok(())
    })
}

/// `trimtab_snapshot` for a recommender.
#[cfg(feature = "stored")]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_vertical_snapshot(
    vertical: *const trimtab_vertical,
    buffer: *mut c_void,
    capacity: usize,
    length: *mut usize,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    quietly(|| unsafe {
        let recommender = &*open(vertical)?;
        let needed = recommender.snapshot_len();
        crate::stored::write_bytes(buffer, capacity, length, needed, &|buffer| recommender.snapshot(buffer))
    })
}

/// `trimtab_restore` for a recommender. `downtime_ms` counts from the snapshot's latest reading.
#[cfg(feature = "stored")]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_vertical_restore(
    vertical: *mut trimtab_vertical,
    snapshot: *const c_void,
    length: usize,
    now_ms: i64,
    downtime_ms: i64,
    message: *mut trimtab_message,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    unsafe {
        report(message, || {
            let resume = crate::stored::resume(now_ms, downtime_ms)?;
            Ok((*open(vertical)?).restore(pointer::slice(snapshot.cast(), length)?, resume)?)
        })
    }
}
