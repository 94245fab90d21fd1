//! Stored policies, snapshots and the decision log.

use core::ffi::c_void;

use trimtab::{Error, Policy, Resume, log};

use crate::arena::{self, Arena, trimtab_controller};
use crate::message::{Refusal, quietly, report, trimtab_message};
use crate::observation::{Checked, trimtab_observation};
use crate::pointer;
use crate::status::{TRIMTAB_ABSENT, TRIMTAB_BAD_OBSERVATION, TRIMTAB_UNKNOWN_VALUE, trimtab_status};

/// Sets `length` to what is `needed`, whether or not that fits, and has `write` fill the buffer.
pub unsafe fn write_bytes(
    buffer: *mut c_void,
    capacity: usize,
    length: *mut usize,
    needed: usize,
    write: &dyn Fn(&mut [u8]) -> Result<usize, Error>,
) -> Result<(), Refusal> {
    // SAFETY: the caller's pointers are null or valid.
    let (buffer, length) = unsafe { (pointer::buffer(buffer, capacity)?, pointer::out(length)?) };
    length.write(needed);
    write(buffer)?;
    Ok(())
}

/// `trimtab_storage_size` for a policy that `trimtab export` stored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_storage_size_stored(
    policy: *const c_void,
    length: usize,
    bytes: *mut usize,
    message: *mut trimtab_message,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    unsafe {
        report(message, || {
            pointer::out(bytes)?
                .write(arena::storage_size(&Policy::from_bytes(pointer::slice(policy.cast(), length)?)?));
            Ok(())
        })
    }
}

/// `trimtab_init` for a policy that `trimtab export` stored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_init_stored(
    memory: *mut c_void,
    bytes: usize,
    policy: *const c_void,
    length: usize,
    controller: *mut *mut trimtab_controller,
    message: *mut trimtab_message,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    unsafe {
        report(message, || {
            let policy = Policy::from_bytes(pointer::slice(policy.cast(), length)?)?;
            pointer::out(controller)?.write(Arena::initialise(memory, bytes, &policy)?);
            Ok(())
        })
    }
}

/// Writes all the controller's state.
///
/// Like every function that writes bytes, it sets `*length` to their number even if they do not fit, in which
/// case it writes none and returns `TRIMTAB_TOO_SMALL`. A capacity of 0 therefore measures.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_snapshot(
    controller: *const trimtab_controller,
    buffer: *mut c_void,
    capacity: usize,
    length: *mut usize,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    quietly(|| unsafe {
        let controller = Arena::open(controller)?.controller();
        write_bytes(buffer, capacity, length, controller.snapshot_len(), &|buffer| controller.snapshot(buffer))
    })
}

/// As `downtime_ms`: the clock has kept its origin, and `now_ms` is not used.
pub const TRIMTAB_SAME_CLOCK: i64 = -1;
/// As `downtime_ms`: nobody knows, so the controller watches a whole down window before it shrinks.
pub const TRIMTAB_DOWNTIME_UNKNOWN: i64 = -2;

pub fn resume(now_ms: i64, downtime_ms: i64) -> Result<Resume, trimtab_status> {
    match downtime_ms {
        TRIMTAB_SAME_CLOCK => Ok(Resume::SameClock),
        TRIMTAB_DOWNTIME_UNKNOWN.. => Ok(Resume::NewClock { now_ms, downtime_ms: downtime_ms.try_into().ok() }),
        _ => Err(TRIMTAB_UNKNOWN_VALUE),
    }
}

/// Replaces the controller's state with a snapshot's, keeping what still applies if the policy was edited.
///
/// `now_ms` is the host's clock now, and `downtime_ms` the time since the snapshot's last step. Bytes that are
/// refused leave the controller as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_restore(
    controller: *mut trimtab_controller,
    snapshot: *const c_void,
    length: usize,
    now_ms: i64,
    downtime_ms: i64,
    message: *mut trimtab_message,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    unsafe {
        report(message, || {
            let mut arena = Arena::open(controller)?;
            arena.controller().restore(pointer::slice(snapshot.cast(), length)?, resume(now_ms, downtime_ms)?)?;
            *arena.latest_mut() = None;
            Ok(())
        })
    }
}

/// Writes the start of a log segment. Append one to each new file, and after changing the controller other than
/// by a step.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_log_segment(
    controller: *const trimtab_controller,
    buffer: *mut c_void,
    capacity: usize,
    length: *mut usize,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    quietly(|| unsafe {
        let controller = Arena::open(controller)?.controller();
        write_bytes(buffer, capacity, length, log::segment_len(&controller), &|buffer| {
            log::segment(&controller, buffer)
        })
    })
}

/// Writes the log record of the latest decision, and of `observation`, on which it was made.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_log_step(
    controller: *const trimtab_controller,
    observation: *const trimtab_observation,
    buffer: *mut c_void,
    capacity: usize,
    length: *mut usize,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    quietly(|| unsafe {
        let (arena, checked) = (Arena::open(controller)?, Checked::new(observation)?);
        if !checked.is_readable() {
            return Err(TRIMTAB_BAD_OBSERVATION.into());
        }
        let (seen, decision) = (checked.observation(), arena.latest().ok_or(TRIMTAB_ABSENT)?);
        if (seen.t_ms, seen.replicas) != (decision.t_ms, decision.replicas) {
            return Err(TRIMTAB_BAD_OBSERVATION.into());
        }
        let write = |buffer: &mut [u8]| log::step(&seen, &decision, buffer);
        write_bytes(buffer, capacity, length, log::step_len(&seen, &decision), &write)
    })
}

/// Writes the log record of a `TRIMTAB_EVENT_*`: `replicas` were commanded, or became ready, at `t_ms`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_log_event(
    event: u32,
    t_ms: i64,
    replicas: u32,
    buffer: *mut c_void,
    capacity: usize,
    length: *mut usize,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    quietly(|| unsafe {
        let event = log::Event::from_code(event).ok_or(TRIMTAB_UNKNOWN_VALUE)?;
        write_bytes(buffer, capacity, length, log::event_len(), &|buffer| log::event(event, t_ms, replicas, buffer))
    })
}
