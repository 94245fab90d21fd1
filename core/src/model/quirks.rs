//! Where a peer departs from the native pipeline. Each is off in a native policy, and `peers` says who turns it on.

#[derive(Clone, Copy, Debug, Default)]
pub struct Quirks {
    // Reading.
    /// Replicas that are first seen ready became so one start-up after the previous step, if that was earlier.
    pub ready_after_startup: bool,
    /// A forecast provides for whole clock hours.
    pub hourly_forecast: bool,
    /// A per-pod metric that cannot be read has not failed while there are no pods.
    pub pod_metrics_rest_at_zero: bool,

    // Combining.
    /// A paused workload, or one out of bounds, is dealt with before any metric is read.
    pub bounds_before_metrics: bool,
    /// Until the controller changes the count, a zero counts as its own.
    pub starts_at_own_zero: bool,
    /// With `min: 0`, zero is an ordinary count, whoever set it.
    pub wakes_any_zero: bool,
    /// A fallback is a made-up reading of a trigger, and keeps the workload active.
    pub fallback_is_a_metric: bool,
    /// A fallback's count may be above the maximum.
    pub fallback_may_exceed_max: bool,
    /// Only the rules whose alarms fire have a say, each after its own cooldown.
    pub alarms_choose: bool,

    // Stabilizing.
    /// The count at the start also holds growth, for a whole up window.
    pub start_holds_up_window: bool,
    /// The windows tell apart proposals that are above the maximum.
    pub windows_exceed_max: bool,
    /// The count grows to the highest proposal in the down window.
    pub grows_to_window_high: bool,

    // Limiting.
    /// A decision counts as a change at once, without waiting for the host to carry it out.
    pub decision_is_change: bool,
    /// Going idle, waking and pausing do not count as changes.
    pub idle_moves_uncounted: bool,
    /// A change is forgotten only when a later one in the same direction takes its place.
    pub changes_overwritten: bool,
    /// A limit's period starts from the count before the changes in both directions.
    pub limits_count_both_directions: bool,
    /// A percentage scales the count, rounding up to grow and down to shrink, so it cannot leave zero.
    pub percent_scales_count: bool,
    /// One step at most doubles the count, or takes it to four.
    pub doubles_at_most: bool,

    // Bounding.
    /// `min: 0` alone brings no idle time and no waking.
    pub zero_is_a_count: bool,
    /// The policy has no idle level at all.
    pub never_idles: bool,
    /// A workload at zero stays there, even below its minimum, while a signal is missing.
    pub blind_zero_holds: bool,

    // Deciding.
    /// Decisions carry Kubernetes' conditions.
    pub reports_conditions: bool,
    /// Unless it has a size, the warm pool makes the fleet up to the maximum.
    pub warm_pool_fills_to_max: bool,
}
