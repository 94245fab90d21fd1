//! Typed values in a rule's state. Each is stored as a double, as snapshots are, and any finite double is safe in it.
//!
//! A saturating conversion from a double is long on a microcontroller, so there each stands once.

use bytemuck::{Pod, Zeroable};

use super::state::END_OF_TIME;
use crate::number::ceil_exact;

/// A boolean, stored as 0 or 1.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Flag(f64);

impl Flag {
    pub const fn new(on: bool) -> Self {
        Self(if on { 1.0 } else { 0.0 })
    }

    pub const fn get(self) -> bool {
        self.0 > 0.0
    }
}

/// A number of replicas or of events, a set of bits, or the number of an enum's variant.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Count(f64);

impl Count {
    pub const fn new(count: u32) -> Self {
        Self(count as f64)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub const fn get(self) -> u32 {
        self.0 as u32
    }

    /// The count as one of replicas, which is at most `MAX_COUNT`.
    pub fn replicas(self) -> u32 {
        ceil_exact(self.0)
    }
}

/// A signed whole number, such as a Unix second or a change of count.
#[derive(Clone, Copy, PartialEq, PartialOrd, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Whole(f64);

impl Whole {
    pub const fn new(number: i64) -> Self {
        Self(number as f64)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub const fn get(self) -> i64 {
        self.0 as i64
    }
}

/// A time or a numbered slot of time on the controller's clock, on which 0 is "never".
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Time(f64);

impl Time {
    pub const NEVER: Self = Self(0.0);

    pub const fn new(at: i64) -> Self {
        Self(at as f64)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn get(self) -> i64 {
        (self.0 as i64).clamp(0, END_OF_TIME)
    }

    pub fn is_never(self) -> bool {
        self.get() == 0
    }
}
