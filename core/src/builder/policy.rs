//! The settings of the whole policy, and building it.

use core::time::Duration;

use super::choices::{History, Select};
use super::field::{Group, section};
use super::parts::{Fallback, Limit};
use super::rules::Rule;
use crate::error::Error;
use crate::policy::Policy;
use crate::record;
use crate::settings::Source;

section! {
    /// A policy that is being written. [`Policy::builder`] begins one.
    PolicyBuilder<'a> {
        pub min = min: u32,
        max = max: u32,
        pub interval = interval: Duration,
        pub startup = startup: Duration,
        pub adopt_startup = adopt_startup: bool,
        pub history = history: History,
        pub name = name: &'a str,
        pub max_age = max_age: Duration,
        pub lag = lag: Duration,
        pub averaged = averaged: Duration,
        pub warmup = warmup: Duration,
        pub pausable = pausable: bool,
        pub admit_concurrency = admit_concurrency: f64,
        pub down_tolerance = down_tolerance: f64,
        pub down_window = down_window: Duration,
        pub down_cooldown = down_cooldown: Duration,
        pub down_limits = down_limit: &'a [Limit],
        pub down_select = down_select: Select,
        /// What to do once a signal is dead, in each rule that has no fallback of its own.
        pub fallback: Fallback,
        pub idle_replicas = idle_replicas: u32,
        pub idle_after = idle_after: Duration,
        pub idle_wake_budget = idle_wake_budget: Duration,
        pub up_tolerance = up_tolerance: f64,
        pub up_window = up_window: Duration,
        pub up_cooldown = up_cooldown: Duration,
        pub up_limits = up_limit: &'a [Limit],
        pub up_select = up_select: Select,
        pub warm_pool_min = warm_pool_min: u32,
        pub warm_pool_prepared = warm_pool_prepared: u32,
        rules: &'a [Rule<'a>],
    }
}

impl Policy<'_> {
    /// Begins a policy with the two things that each must have: the most replicas, and its rules.
    ///
    /// The module [`builder`](crate::builder) has the rules, and an example.
    pub const fn builder<'a>(max: u32, rules: &'a [Rule<'a>]) -> PolicyBuilder<'a> {
        PolicyBuilder::EMPTY.max(max).rules(rules)
    }
}

impl PolicyBuilder<'_> {
    /// Checks the policy, and keeps it in `buffer`. A setting takes about 12 bytes, and a buffer that is too short is
    /// refused with the length needed.
    pub fn build_in<'b>(&self, buffer: &'b mut [u8]) -> Result<Policy<'b>, Error> {
        let length = record::fill(buffer, &|writer| self.write(writer))?;
        Policy::check(Source::Records(buffer.get(..length).unwrap_or_default()))
    }

    /// Checks the policy, and keeps it on the heap.
    ///
    /// ```
    /// use trimtab::Policy;
    /// use trimtab::builder::Total;
    ///
    /// let error = Policy::builder(10, &[Total::new("jobs", 30.0).into()]).min(20).build().unwrap_err();
    /// assert_eq!(error.to_string(), "min: must not be above max");
    /// ```
    #[cfg(feature = "alloc")]
    pub fn build(&self) -> Result<crate::OwnedPolicy, Error> {
        Policy::check(Source::Records(&record::to_vec(&|writer| self.write(writer)))).map(Into::into)
    }
}
