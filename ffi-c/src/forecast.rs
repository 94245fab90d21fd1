//! Priming a `forecast` rule, and asking it about the hours ahead.

use crate::arena::{Arena, trimtab_controller};
use crate::message::{report, trimtab_message};
use crate::pointer;
use crate::status::trimtab_status;

/// What a `forecast` rule expects of one hour. Start from `TRIMTAB_FORECAST_INIT`.
#[repr(C)]
pub struct trimtab_forecast {
    /// `sizeof(trimtab_forecast)`, set by the caller.
    pub size: u32,
    /// The replicas for `demand`, buffer included, before the policy's bounds.
    pub replicas: u32,
    /// When the hour begins, or `INT64_MIN` if the rule has not had calendar time.
    pub unix_ms: i64,
    /// The highest demand expected in the hour, or -1 if that time of day has not been seen.
    pub demand: f64,
    /// How well the rule's recent forecasts came true, from 0 to 1.
    pub confidence: f64,
}

/// Replaces what the `forecast` rule at index `rule` has learnt with what `count` readings of its metric teach.
///
/// They are oldest first, at any interval. NaN is a gap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_forecast_prime(
    controller: *mut trimtab_controller,
    rule: usize,
    unix_ms: *const i64,
    readings: *const f64,
    count: usize,
    message: *mut trimtab_message,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    unsafe {
        report(message, || {
            let (times, readings) = (pointer::slice(unix_ms, count)?, pointer::slice(readings, count)?);
            let history = times.iter().copied().zip(readings.iter().copied());
            Ok(Arena::open(controller)?.controller().prime(rule, history)?)
        })
    }
}

/// Gives what the `forecast` rule at index `rule` expects of one of the next 168 hours. Hour 0 is the present one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_forecast_hour(
    controller: *const trimtab_controller,
    rule: usize,
    hour: u32,
    forecast: *mut trimtab_forecast,
    message: *mut trimtab_message,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    unsafe {
        report(message, || {
            let (arena, size) = (Arena::open(controller)?, pointer::stated_size(forecast)?);
            let expected = arena.controller().forecast(rule, hour)?;
            forecast.write(trimtab_forecast {
                size,
                replicas: expected.replicas,
                unix_ms: expected.unix_ms.unwrap_or(i64::MIN),
                demand: expected.demand.unwrap_or(-1.0),
                confidence: expected.confidence,
            });
            Ok(())
        })
    }
}
