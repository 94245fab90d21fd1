//! The native rules.

use core::time::Duration;

use super::choices::{Across, ForecastMode, Futile, Only};
use super::field::{Group, open, section};
use super::parts::{Band, Fallback};
use crate::keys::key;
use crate::record::Writer;

macro_rules! rules {
    ($($name:ident $key:ident,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        enum Kind<'a> {
            $($name($name<'a>),)+
        }

        impl Group for &[Rule<'_>] {
            fn write(&self, writer: &mut Writer) {
                for Rule(kind) in *self {
                    match kind {
                        $(Kind::$name(rule) => {
                            open(key::$key, writer);
                            rule.write(writer);
                        })+
                    }
                }
            }
        }

        $(impl<'a> From<$name<'a>> for Rule<'a> {
            fn from(rule: $name<'a>) -> Self {
                Self(Kind::$name(rule))
            }
        })+
    };
}

rules! {
    Auto auto,
    Concurrency concurrency,
    Forecast forecast,
    Queue queue,
    Schedule schedule,
    Slo slo,
    Step step,
    Target target,
    Total total,
}

/// A rule of any kind, made with `into`. Each rule proposes a count, and the largest goes on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule<'a>(Kind<'a>);

section! {
    /// Learns the fewest replicas that keep within a budget for lost work. It needs the feature `auto`.
    ///
    /// What it learns does not fit in the default memory. See [`Controller::new`](crate::Controller::new).
    Auto<'a> {
        rate = rate: &'a str,
        pub backlog = backlog: &'a str,
        pub served = served: &'a str,
        pub max_age = max_age: Duration,
        pub lag = lag: Duration,
        pub averaged = averaged: Duration,
        pub only = only: Only,
        capacity = capacity: f64,
        max_wait = max_wait: Duration,
        loss = loss: f64,
        /// What to do once the signal is dead.
        pub fallback: Fallback,
    }
}

impl<'a> Auto<'a> {
    /// `rate` is the metric for arrivals a second, and a replica serves `capacity` of them a second. Work is lost if
    /// it waits longer than `max_wait`, and the share `loss` of it may be.
    pub const fn new(rate: &'a str, capacity: f64, max_wait: Duration, loss: f64) -> Self {
        Self::EMPTY.rate(rate).capacity(capacity).max_wait(max_wait).loss(loss)
    }

    /// The same for a host that knows no arrivals, but the work that is waiting and the work served a second.
    pub const fn from_backlog(backlog: &'a str, served: &'a str, capacity: f64, max_wait: Duration, loss: f64) -> Self {
        Self::EMPTY.backlog(backlog).served(served).capacity(capacity).max_wait(max_wait).loss(loss)
    }
}

section! {
    /// Keeps slow requests within a budget, and learns what a replica can serve. It needs the feature `slo`.
    ///
    /// What it learns does not fit in the default memory. See [`Controller::new`](crate::Controller::new).
    Slo<'a> {
        rate = rate: &'a str,
        slow = slow: &'a str,
        pub utilization = slo_utilization: &'a str,
        pub in_flight = in_flight: &'a str,
        pub served = served: &'a str,
        pub max_age = max_age: Duration,
        pub lag = lag: Duration,
        pub averaged = averaged: Duration,
        pub only = only: Only,
        budget = budget: f64,
        /// What to do once the signal is dead.
        pub fallback: Fallback,
    }
}

impl<'a> Slo<'a> {
    /// `rate` is the metric for arrivals a second, `slow` that for those which missed the objective, and
    /// `utilization` that for a replica's mean. The share `budget` of requests may be slow.
    pub const fn new(rate: &'a str, slow: &'a str, utilization: &'a str, budget: f64) -> Self {
        Self::EMPTY.rate(rate).slow(slow).utilization(utilization).budget(budget)
    }

    /// The same for a host that knows no utilization, but the whole fleet's requests in flight.
    pub const fn from_in_flight(rate: &'a str, slow: &'a str, in_flight: &'a str, budget: f64) -> Self {
        Self::EMPTY.rate(rate).slow(slow).in_flight(in_flight).budget(budget)
    }
}

section! {
    /// Holds a per-replica metric, such as CPU, at a value. It needs the feature `native`.
    Target<'a> {
        metric = metric: &'a str,
        pub max_age = max_age: Duration,
        pub lag = lag: Duration,
        pub averaged = averaged: Duration,
        pub warmup = warmup: Duration,
        value = value: f64,
        pub across = across: Across,
        pub only = only: Only,
        pub gain = gain: f64,
        pub max_factor = max_factor: f64,
        pub activation = activation: f64,
        pub limit = limit: f64,
        /// What to do once the signal is dead.
        pub fallback: Fallback,
    }
}

impl<'a> Target<'a> {
    /// Holds `metric` at `value` on each replica. A lower value leaves more room for bursts, and costs more.
    pub const fn new(metric: &'a str, value: f64) -> Self {
        Self::EMPTY.metric(metric).value(value)
    }
}

section! {
    /// Divides a fleet-wide metric, such as jobs, among replicas. It needs the feature `native`.
    Total<'a> {
        metric = metric: &'a str,
        pub max_age = max_age: Duration,
        pub lag = lag: Duration,
        pub averaged = averaged: Duration,
        per_replica = per_replica: f64,
        pub only = only: Only,
        pub activation = activation: f64,
        pub limit = limit: f64,
        /// What to do once the signal is dead.
        pub fallback: Fallback,
    }
}

impl<'a> Total<'a> {
    /// Asks for one replica for each `per_replica` of `metric`.
    pub const fn new(metric: &'a str, per_replica: f64) -> Self {
        Self::EMPTY.metric(metric).per_replica(per_replica)
    }
}

section! {
    /// Serves arrivals and clears a backlog. It needs the feature `native`.
    Queue<'a> {
        rate = rate: &'a str,
        backlog = backlog: &'a str,
        pub served = served: &'a str,
        pub max_age = max_age: Duration,
        pub lag = lag: Duration,
        pub averaged = averaged: Duration,
        pub only = only: Only,
        pub activation = activation: f64,
        capacity = capacity: f64,
        drain = drain: Duration,
        pub futile = futile: Futile,
        /// What to do once the signal is dead.
        pub fallback: Fallback,
    }
}

impl<'a> Queue<'a> {
    /// Serves the arrivals a second in `rate`, and clears `backlog` within `drain`, with replicas that each serve
    /// `capacity` a second. A shorter `drain` answers a backlog sooner, and with more replicas.
    pub const fn new(rate: &'a str, backlog: &'a str, capacity: f64, drain: Duration) -> Self {
        Self::EMPTY.rate(rate).backlog(backlog).capacity(capacity).drain(drain)
    }

    /// The same for a host that knows only the arrivals.
    pub const fn from_rate(rate: &'a str, capacity: f64) -> Self {
        Self::EMPTY.rate(rate).capacity(capacity)
    }

    /// The same for a host that knows only the backlog.
    pub const fn from_backlog(backlog: &'a str, capacity: f64, drain: Duration) -> Self {
        Self::EMPTY.backlog(backlog).capacity(capacity).drain(drain)
    }
}

section! {
    /// Adjusts the count when a metric enters a band. It needs the feature `step`.
    Step<'a> {
        metric = metric: &'a str,
        pub max_age = max_age: Duration,
        pub lag = lag: Duration,
        pub averaged = averaged: Duration,
        pub warmup = warmup: Duration,
        pub across = across: Across,
        pub only = only: Only,
        pub activation = activation: f64,
        pub down_confirm = step_down_confirm: u32,
        pub down_of = step_down_of: u32,
        pub down_bands = step_down_band: &'a [Band],
        /// What to do once the signal is dead.
        pub fallback: Fallback,
        pub up_confirm = step_up_confirm: u32,
        pub up_of = step_up_of: u32,
        up_bands = step_up_band: &'a [Band],
    }
}

impl<'a> Step<'a> {
    /// Grows the fleet when `metric` is in one of `up_bands`.
    pub const fn new(metric: &'a str, up_bands: &'a [Band]) -> Self {
        Self::EMPTY.metric(metric).up_bands(up_bands)
    }
}

section! {
    /// Sizes for the requests in flight, by a long average and, in a burst, a short one. It needs the feature
    /// `concurrency`.
    Concurrency<'a> {
        metric = metric: &'a str,
        rate = rate: &'a str,
        pub backlog = backlog: &'a str,
        pub latency = concurrency_latency: &'a str,
        pub max_age = max_age: Duration,
        pub lag = lag: Duration,
        pub averaged = averaged: Duration,
        per_replica = per_replica: f64,
        pub only = only: Only,
        pub activation = activation: f64,
        pub limit = limit: f64,
        pub drain = drain: Duration,
        pub window = stable_window: Duration,
        pub duration = concurrency_duration: Duration,
        pub timeout = concurrency_timeout: Duration,
        pub provisioned = concurrency_provisioned: f64,
        pub cap = concurrency_cap: f64,
        /// What to do once the signal is dead.
        pub fallback: Fallback,
        pub panic_window = panic_window: Duration,
        pub panic_threshold = panic_threshold: f64,
    }
}

impl<'a> Concurrency<'a> {
    /// Asks for one replica for each `per_replica` requests in flight, which `metric` counts across the fleet.
    pub const fn new(metric: &'a str, per_replica: f64) -> Self {
        Self::EMPTY.metric(metric).per_replica(per_replica)
    }

    /// The same for a host that knows the arrivals a second, where a request takes `duration`.
    pub const fn from_rate(rate: &'a str, duration: Duration, per_replica: f64) -> Self {
        Self::EMPTY.rate(rate).duration(duration).per_replica(per_replica)
    }

    /// The same for a host that also measures how many seconds a request takes.
    pub const fn from_rate_and_latency(rate: &'a str, latency: &'a str, per_replica: f64) -> Self {
        Self::EMPTY.rate(rate).latency(latency).per_replica(per_replica)
    }
}

section! {
    /// Sets a floor, a cap or both during a window of calendar time. It needs the feature `schedule`.
    ///
    /// `from` and `until` are each five cron fields, or one local time such as `2026-11-27 08:00`.
    Schedule<'a> {
        opens = from: &'a str,
        until = until: &'a str,
        pub zone = zone: &'a str,
        pub min = schedule_min: u32,
        pub max = schedule_max: u32,
        pub multiple = schedule_multiple: f64,
    }
}

impl<'a> Schedule<'a> {
    /// Keeps at least `min` replicas while the window is open.
    pub const fn at_least(from: &'a str, until: &'a str, min: u32) -> Self {
        Self::EMPTY.opens(from).until(until).min(min)
    }

    /// Allows at most `max` replicas while the window is open.
    pub const fn at_most(from: &'a str, until: &'a str, max: u32) -> Self {
        Self::EMPTY.opens(from).until(until).max(max)
    }

    /// Keeps at least `multiple` times the count that there was when the window opened.
    pub const fn times(from: &'a str, until: &'a str, multiple: f64) -> Self {
        Self::EMPTY.opens(from).until(until).multiple(multiple)
    }
}

section! {
    /// Learns a fleet-wide metric by time of day and week, and has replicas ready for it. It needs the feature
    /// `forecast`.
    ///
    /// What it learns does not fit in the default memory. See [`Controller::new`](crate::Controller::new).
    Forecast<'a> {
        metric = metric: &'a str,
        pub max_age = max_age: Duration,
        pub lag = lag: Duration,
        pub averaged = averaged: Duration,
        per_replica = per_replica: f64,
        pub activation = activation: f64,
        pub zone = zone: &'a str,
        pub buffer = buffer: f64,
        pub lead = lead: Duration,
        pub mode = forecast_mode: ForecastMode,
        pub min_confidence = min_confidence: f64,
        /// What to do once the signal is dead.
        pub fallback: Fallback,
    }
}

impl<'a> Forecast<'a> {
    /// Has one replica ready for each `per_replica` of the `metric` that it expects.
    pub const fn new(metric: &'a str, per_replica: f64) -> Self {
        Self::EMPTY.metric(metric).per_replica(per_replica)
    }
}
