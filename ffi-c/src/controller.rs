//! Creating a controller, stepping it and asking it about its latest decision.

use core::ffi::{c_char, c_void};

use trimtab::{Alert, Policy};

use crate::arena::{self, Arena, trimtab_controller};
use crate::decision::{or_none, trimtab_decision, trimtab_proposal};
use crate::message::{quietly, report, trimtab_message, write_text};
use crate::observation::{Checked, trimtab_observation};
use crate::pointer;
use crate::settings::{Settings, trimtab_setting};
use crate::status::{TRIMTAB_ABSENT, TRIMTAB_UNKNOWN_VALUE, trimtab_status};

/// Checks a policy, and gives the bytes of memory that a controller for it needs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_storage_size(
    settings: *const trimtab_setting,
    count: usize,
    bytes: *mut usize,
    message: *mut trimtab_message,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    unsafe {
        report(message, || {
            let (settings, bytes) = (Settings(pointer::slice(settings, count)?), pointer::out(bytes)?);
            bytes.write(arena::storage_size(&Policy::foreign(&settings)?));
            Ok(())
        })
    }
}

/// Makes a fresh controller in `memory`, which is aligned to `TRIMTAB_ALIGN`. The settings are copied.
///
/// The memory holds no pointers, so it may be moved or shared. There is nothing to free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_init(
    memory: *mut c_void,
    bytes: usize,
    settings: *const trimtab_setting,
    count: usize,
    controller: *mut *mut trimtab_controller,
    message: *mut trimtab_message,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    unsafe {
        report(message, || {
            let (settings, controller) = (Settings(pointer::slice(settings, count)?), pointer::out(controller)?);
            controller.write(Arena::initialise(memory, bytes, &Policy::foreign(&settings)?)?);
            Ok(())
        })
    }
}

/// Gives the controller in memory that was moved, or that another process with this same library initialised.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_attach(
    memory: *mut c_void,
    bytes: usize,
    controller: *mut *mut trimtab_controller,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    quietly(|| unsafe {
        pointer::out(controller)?.write(Arena::attach(memory, bytes)?);
        Ok(())
    })
}

/// Decides. A call that is refused changes nothing.
// With a second caller, the pipeline would no longer be inlined here, which costs 50 instructions.
#[inline(never)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_step(
    controller: *mut trimtab_controller,
    observation: *const trimtab_observation,
    decision: *mut trimtab_decision,
    message: *mut trimtab_message,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    unsafe {
        report(message, || {
            let (mut arena, size) = (Arena::open(controller)?, pointer::stated_size(decision)?);
            let decided =
                arena.controller().step_into(&Checked::new(observation)?.observation(), arena.latest_mut())?;
            decision.write(trimtab_decision::of(size, decided));
            Ok(())
        })
    }
}

/// Writes an account of the latest decision: what each rule asked for, which stage bound the count, and what
/// would change it. The wording may change between releases.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_explain(
    controller: *const trimtab_controller,
    buffer: *mut c_char,
    capacity: usize,
    needed: *mut usize,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    quietly(|| unsafe {
        let arena = Arena::open(controller)?;
        let decision = arena.latest().ok_or(TRIMTAB_ABSENT)?;
        Ok(write_text(buffer, capacity, needed, &|write| arena.controller().explain(&decision, write))?)
    })
}

/// Gives what the rule at `index` asked for in the latest decision.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_rule_proposal(
    controller: *const trimtab_controller,
    index: usize,
    proposal: *mut trimtab_proposal,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    quietly(|| unsafe {
        let (arena, size) = (Arena::open(controller)?, pointer::stated_size(proposal)?);
        let (controller, decision) = (arena.controller(), arena.latest().ok_or(TRIMTAB_ABSENT)?);
        let asked = controller.proposals().nth(index).ok_or(TRIMTAB_UNKNOWN_VALUE)?;
        let (release_below, grow_above) = controller.explanation(&decision).thresholds(&asked).unwrap_or((-1.0, -1.0));
        let mut details = [0.0; 4];
        details.iter_mut().zip(asked.details()).for_each(|(slot, (_, value))| *slot = value);
        proposal.write(trimtab_proposal {
            size,
            count: or_none(asked.count),
            basis: asked.basis as u32,
            metric: or_none(asked.metric().map(|index| index as u32)),
            missing_ms: asked.missing_ms,
            reading: asked.reading.unwrap_or(-1.0),
            release_below,
            grow_above,
            details,
        });
        Ok(())
    })
}

/// Gives the time at which a `TRIMTAB_ALERT_*` of the latest decision began.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_alert_since(
    controller: *const trimtab_controller,
    alert: u32,
    t_ms: *mut i64,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    quietly(|| unsafe {
        let (arena, t_ms) = (Arena::open(controller)?, pointer::out(t_ms)?);
        let alert = Alert::from_code(alert).ok_or(TRIMTAB_UNKNOWN_VALUE)?;
        t_ms.write(arena.controller().alert_since(alert).ok_or(TRIMTAB_ABSENT)?);
        Ok(())
    })
}

/// A controller's policy in outline. Start from `TRIMTAB_OUTLINE_INIT`.
#[repr(C)]
pub struct trimtab_outline {
    /// `sizeof(trimtab_outline)`, set by the caller.
    pub size: u32,
    /// The fewest replicas while there is work.
    pub min: u32,
    /// The most replicas.
    pub max: u32,
    /// How often the policy expects a step.
    pub interval_ms: u32,
    /// The policy's start-up time.
    pub startup_ms: u32,
    /// The number of rules.
    pub rules: u32,
    /// The number of metrics, and so of readings in an observation.
    pub metrics: u32,
    /// Always 0.
    pub reserved: u32,
}

/// Gives the outline of the controller's policy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_policy_outline(
    controller: *const trimtab_controller,
    outline: *mut trimtab_outline,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    quietly(|| unsafe {
        let (controller, size) = (Arena::open(controller)?.controller(), pointer::stated_size(outline)?);
        let plan = controller.settings();
        let (min, max, interval_ms, startup_ms) = (plan.min, plan.max, plan.interval_ms, plan.startup_ms);
        let (rules, metrics) = (plan.rules.into(), plan.metrics.into());
        outline.write(trimtab_outline { size, min, max, interval_ms, startup_ms, rules, metrics, reserved: 0 });
        Ok(())
    })
}

/// Writes the name of the metric at `index`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_metric_name(
    controller: *const trimtab_controller,
    index: usize,
    buffer: *mut c_char,
    capacity: usize,
    needed: *mut usize,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    quietly(|| unsafe {
        let controller = Arena::open(controller)?.controller();
        let name = controller.metrics().nth(index).ok_or(TRIMTAB_UNKNOWN_VALUE)?;
        Ok(write_text(buffer, capacity, needed, &|write| write(name))?)
    })
}

/// Gives the place of the metric `name` among an observation's readings, or `TRIMTAB_UNKNOWN_VALUE` if the policy has
/// no such metric. Where an HPA has several metrics of one name, this is the first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_metric_index(
    controller: *const trimtab_controller,
    name: *const c_char,
    index: *mut usize,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid, and the name ends in NUL.
    quietly(|| unsafe {
        let (controller, index) = (Arena::open(controller)?.controller(), pointer::out(index)?);
        pointer::check(name)?;
        let name = core::str::from_utf8(pointer::text(name)).ok();
        index.write(name.and_then(|name| controller.metric_index(name)).ok_or(TRIMTAB_UNKNOWN_VALUE)?);
        Ok(())
    })
}
