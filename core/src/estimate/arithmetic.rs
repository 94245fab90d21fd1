//! Arithmetic for rules that learn.
//!
//! On microcontrollers every operation on a double is a call, so inlining these would only cost flash.

pub(crate) const HOUR: f64 = 3_600.0;
pub(crate) const DAY: f64 = 86_400.0;

/// Too little work or time to matter; also keeps divisors above zero.
pub(crate) const TINY: f64 = 1e-9;

/// Unlike `f64::max`, this picks the same zero on every platform. NaN gives `floor`.
#[cfg_attr(target_os = "none", inline(never))]
pub(crate) fn at_least(value: f64, floor: f64) -> f64 {
    if value > floor { value } else { floor }
}

#[cfg_attr(target_os = "none", inline(never))]
pub(crate) fn at_most(value: f64, ceiling: f64) -> f64 {
    if value < ceiling { value } else { ceiling }
}

#[cfg_attr(target_os = "none", inline(never))]
pub(crate) fn within(value: f64, floor: f64, ceiling: f64) -> f64 {
    at_most(at_least(value, floor), ceiling)
}

/// Moves an exponential moving average, whose time constant is `memory`, towards a `value` that lasted `seconds`.
#[cfg_attr(target_os = "none", inline(never))]
pub(crate) fn follow(average: &mut f64, value: f64, seconds: f64, memory: f64) {
    if seconds >= memory {
        *average = value;
    } else {
        *average += (value - *average) * (seconds / memory);
    }
}

/// Whole replicas for `need`, without an extra one for rounding noise.
#[cfg_attr(target_os = "none", inline(never))]
pub(crate) fn round_up(need: f64) -> f64 {
    libm::ceil(need * (1.0 - TINY))
}

/// Puts `newest` at the front and drops the last entry.
#[cfg_attr(target_os = "none", inline(never))]
pub(crate) fn push_front<T>(entries: &mut [T], mut newest: T) {
    for entry in entries {
        core::mem::swap(entry, &mut newest);
    }
}

/// Zeroes NaN and infinity, and averages that have faded so far that a host's flush-to-zero mode could change them.
pub(crate) fn scrub<T: bytemuck::Pod>(state: &mut T) {
    const USABLE_EXPONENTS: core::ops::Range<u32> = 1023 - 200..1023 + 200;
    for bits in bytemuck::must_cast_slice_mut::<T, u64>(core::slice::from_mut(state)) {
        let usable = USABLE_EXPONENTS.contains(&((*bits >> 52) as u32 & 0x7ff));
        *bits = if usable { *bits } else { 0 };
    }
}
