//! Rate limits, bands and fallbacks.

use core::time::Duration;

use super::field::section;

section! {
    /// The most that the count may change within a period.
    Limit {
        count = limit_replicas: u32,
        share = limit_percent: f64,
        per = limit_per: Duration,
    }
}

impl Limit {
    /// Allows a change of `replicas` within any period of `per`.
    pub const fn replicas(replicas: u32, per: Duration) -> Self {
        Self::EMPTY.count(replicas).per(per)
    }

    /// Allows a change of `percent` of the count at the period's start, and at least one replica. 100 is a doubling.
    pub const fn percent(percent: f64, per: Duration) -> Self {
        Self::EMPTY.share(percent).per(per)
    }
}

/// What a [`Band`] does to the count.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Adjustment {
    /// Adds or removes this many replicas.
    Replicas(u32),
    /// Adds or removes this percentage of the fleet.
    Percent(f64),
    /// Grows or shrinks the fleet to this count.
    Exactly(u32),
}

section! {
    /// A range of a [`Step`](super::Step) rule's metric, and what a reading in it does.
    Band {
        lower = band_above: f64,
        upper = band_below: f64,
        replicas = band_replicas: u32,
        percent = band_percent: f64,
        exactly = band_exactly: u32,
    }
}

impl Band {
    /// A band for growing, from `above` to where the next band begins.
    pub const fn above(above: f64, adjustment: Adjustment) -> Self {
        Self::of(adjustment).lower(above)
    }

    /// A band for shrinking, from `below` down to where the next band begins.
    pub const fn below(below: f64, adjustment: Adjustment) -> Self {
        Self::of(adjustment).upper(below)
    }

    /// A band with both ends given.
    pub const fn between(above: f64, below: f64, adjustment: Adjustment) -> Self {
        Self::of(adjustment).lower(above).upper(below)
    }

    const fn of(adjustment: Adjustment) -> Self {
        match adjustment {
            Adjustment::Replicas(replicas) => Self::EMPTY.replicas(replicas),
            Adjustment::Percent(percent) => Self::EMPTY.percent(percent),
            Adjustment::Exactly(count) => Self::EMPTY.exactly(count),
        }
    }
}

/// What a dead signal proposes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FallbackMode {
    /// This count.
    Static(u32),
    /// The current count.
    Current,
    /// The current count, or this one if it is higher.
    AtLeast(u32),
    /// The current count, or this one if it is lower.
    AtMost(u32),
    /// Nothing, and the signal no longer blocks shrinking.
    GiveUp,
}

section! {
    /// When a missing signal counts as dead, and what it then proposes.
    Fallback {
        pub failures = fallback_failures: u32,
        pub after = fallback_after: Duration,
        replicas = fallback_replicas: u32,
        mode = fallback_mode: &'static str,
    }
}

impl Fallback {
    /// A fallback that applies after more than three failed reads in a row.
    pub const fn new(mode: FallbackMode) -> Self {
        match mode {
            FallbackMode::Static(replicas) => Self::EMPTY.replicas(replicas),
            FallbackMode::Current => Self::EMPTY.mode("current"),
            FallbackMode::AtLeast(replicas) => Self::EMPTY.replicas(replicas).mode("at_least"),
            FallbackMode::AtMost(replicas) => Self::EMPTY.replicas(replicas).mode("at_most"),
            FallbackMode::GiveUp => Self::EMPTY.mode("give_up"),
        }
    }
}
