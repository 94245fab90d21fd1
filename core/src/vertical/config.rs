//! The settings of vertical sizing, their defaults and their ranges.

use super::{MAX_AMOUNT, Resource};
use crate::error::{Error, ErrorKind};
use crate::named::named;

const DAY: f64 = 86_400_000.0;
const MIB: f64 = 1_048_576.0;

named! {
    /// What happens to running pods whose requests should change.
    UpdateMode {
        /// They are evicted, and their replacements get the new requests.
        Recreate = 0 "recreate",
        /// Nothing: the recommendation is only published.
        Off = 1 "off",
        /// Nothing, but new pods get the new requests.
        Initial = 2 "initial",
        /// They are resized, and evicted if that fails or takes too long.
        InPlaceOrRecreate = 3 "in_place_or_recreate",
        /// They are resized, and never evicted.
        InPlace = 4 "in_place",
    }
}

#[derive(Clone, Copy)]
enum Range {
    Share,
    Factor,
    Ratio,
    Flag,
    Direction,
    Mode,
    Amount,
    Count,
    Duration,
}

impl Range {
    fn holds(self, value: f64) -> bool {
        let (least, most, whole) = match self {
            Self::Share => (0, 1, false),
            Self::Factor => (0, 1000, false),
            Self::Ratio => (1, 1000, false),
            Self::Flag => (0, 1, true),
            Self::Direction => (0, 3, true),
            Self::Mode => (0, 4, true),
            Self::Amount => (0, MAX_AMOUNT, true),
            Self::Count | Self::Duration => (1, MAX_AMOUNT, true),
        };
        (least as f64..=most as f64).contains(&value) && (!whole || value as u64 as f64 == value)
    }
}

#[rustfmt::skip]
macro_rules! must_be {
    (Share) => { "from 0 to 1" };
    (Factor) => { "from 0 to 1000" };
    (Ratio) => { "from 1 to 1000" };
    (Flag) => { "0 or 1" };
    (Direction) => { "0, 1, 2 or 3" };
    (Mode) => { "an update mode" };
    (Amount) => { "whole, 0 to 1e14" };
    (Count) => { "whole, 1 to 1e14" };
    (Duration) => { "1 to 1e14 ms" };
}

macro_rules! settings {
    ($(#[doc = $doc:literal] $variant:ident = $code:literal $name:literal, $range:ident, $default:expr;)+) => {
        named! {
            /// One setting of a [`Config`]. The defaults are the Vertical Pod Autoscaler's.
            Setting { $(#[doc = $doc] $variant = $code $name,)+ }
        }

        const COUNT: usize = [$($code),+].len();
        const DEFAULTS: [f64; COUNT] = [$($default),+];
        const RANGES: [Range; COUNT] = [$(Range::$range),+];
        const PROBLEMS: [&str; COUNT] = [$(concat!($name, ": must be ", must_be!($range))),+];
    };
}

settings! {
    /// The share added to each percentile. Default 0.15.
    Margin = 1 "margin", Factor, 0.15;
    /// How many containers share the pod's minimum. Default 1.
    Containers = 2 "containers", Count, 1.0;
    /// 1 leaves limits as they are, and keeps requests within them.
    RequestsOnly = 3 "requests_only", Flag, 0.0;
    /// What an out-of-memory kill multiplies the memory in use by. Default 1.2.
    OomBumpRatio = 4 "oom_bump_ratio", Ratio, 1.2;
    /// The least that such a kill adds, in bytes. Default 100 MiB.
    OomMinBump = 5 "oom_min_bump", Amount, 100.0 * MIB;
    /// Each pod gives one memory peak in this many milliseconds. Default 24 h.
    MemoryWindow = 6 "memory_window", Duration, DAY;
    /// History is forgotten after this many memory windows without a reading. Default 8.
    KeepWindows = 7 "keep_windows", Count, 8.0;
    /// The number of an `UpdateMode`. Default `recreate`.
    UpdateMode = 8 "update_mode", Mode, 0.0;
    /// Nothing is evicted with fewer live pods. Default 2.
    MinReplicas = 9 "min_replicas", Count, 2.0;
    /// A kill sooner than this many milliseconds after starting prompts an update. Default 10 min.
    QuickOom = 10 "quick_oom", Duration, 600_000.0;
    /// Update only if the CPU target is higher (1) or lower (2) than the request. 3 asks for both.
    RequireCpu = 11 "require_cpu", Direction, 0.0;
    /// The same for memory.
    RequireMemory = 12 "require_memory", Direction, 0.0;
    /// The same for at least one of the two.
    RequireEither = 13 "require_either", Direction, 0.0;
    /// 0 leaves CPU alone. Default 1.
    CpuControlled = 14 "cpu_controlled", Flag, 1.0;
    /// The least to recommend, in millicores.
    CpuMin = 15 "cpu_min", Amount, 0.0;
    /// The most to recommend, in millicores.
    CpuMax = 16 "cpu_max", Count, MAX_AMOUNT as f64;
    /// The percentile behind the lower bound, from 0 to 1. Default 0.5.
    CpuLowerPercentile = 17 "cpu_lower_percentile", Share, 0.5;
    /// The percentile behind the target. Default 0.9.
    CpuTargetPercentile = 18 "cpu_target_percentile", Share, 0.9;
    /// The percentile behind the upper bound. Default 0.95.
    CpuUpperPercentile = 19 "cpu_upper_percentile", Share, 0.95;
    /// A reading this many milliseconds older counts half. Default 24 h.
    CpuHalfLife = 20 "cpu_half_life", Duration, DAY;
    /// This many milliseconds of history give a confidence of 1. Default 24 h.
    CpuConfidence = 21 "cpu_confidence", Duration, DAY;
    /// The least for a whole pod, in millicores. Default 25.
    CpuPodMin = 22 "cpu_pod_min", Amount, 25.0;
    /// Round up to a multiple of this many millicores. Default 1.
    CpuRound = 23 "cpu_round", Count, 1.0;
    /// 0 leaves memory alone. Default 1.
    MemoryControlled = 24 "memory_controlled", Flag, 1.0;
    /// The least to recommend, in bytes.
    MemoryMin = 25 "memory_min", Amount, 0.0;
    /// The most to recommend, in bytes.
    MemoryMax = 26 "memory_max", Count, MAX_AMOUNT as f64;
    /// The percentile behind the lower bound, from 0 to 1. Default 0.5.
    MemoryLowerPercentile = 27 "memory_lower_percentile", Share, 0.5;
    /// The percentile behind the target. Default 0.9.
    MemoryTargetPercentile = 28 "memory_target_percentile", Share, 0.9;
    /// The percentile behind the upper bound. Default 0.95.
    MemoryUpperPercentile = 29 "memory_upper_percentile", Share, 0.95;
    /// A reading this many milliseconds older counts half. Default 24 h.
    MemoryHalfLife = 30 "memory_half_life", Duration, DAY;
    /// This many milliseconds of history give a confidence of 1. Default 24 h.
    MemoryConfidence = 31 "memory_confidence", Duration, DAY;
    /// The least for a whole pod, in bytes. Default 250 MiB.
    MemoryPodMin = 32 "memory_pod_min", Amount, 250.0 * MIB;
    /// Round up to a multiple of this many bytes. Default 1.
    MemoryRound = 33 "memory_round", Count, 1.0;
}

/// From a CPU setting to its twin for memory.
const TWIN: usize = Setting::MemoryControlled as usize - Setting::CpuControlled as usize;

/// Checked settings for one container.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Config([f64; COUNT]);

impl Config {
    /// The defaults, changed by `settings` in order.
    pub fn new(settings: &[(Setting, f64)]) -> Result<Self, Error> {
        Self::from_iter(&mut settings.iter().copied())
    }

    #[doc(hidden)]
    #[allow(clippy::should_implement_trait)]
    pub fn from_iter(settings: &mut dyn Iterator<Item = (Setting, f64)>) -> Result<Self, Error> {
        let mut config = Self(DEFAULTS);
        for (setting, value) in settings {
            let at = setting as usize - 1;
            if let (Some(place), Some(range), Some(problem)) = (config.0.get_mut(at), RANGES.get(at), PROBLEMS.get(at))
            {
                if !range.holds(value) {
                    return Err(Error::new(ErrorKind::Policy, problem));
                }
                *place = value;
            }
        }
        for (resource, problem) in
            [(Resource::Cpu, "cpu_min: is above cpu_max"), (Resource::Memory, "memory_min: is above memory_max")]
        {
            if config.of(resource, Setting::CpuMin) > config.of(resource, Setting::CpuMax) {
                return Err(Error::new(ErrorKind::Policy, problem));
            }
        }
        Ok(config)
    }

    /// The value of `setting`, given or default.
    pub fn get(&self, setting: Setting) -> f64 {
        self.of(Resource::Cpu, setting)
    }

    /// The value for `resource` of a setting that is named by its CPU twin.
    pub(super) fn of(&self, resource: Resource, setting: Setting) -> f64 {
        self.0.get(setting as usize - 1 + TWIN * resource as usize).copied().unwrap_or(0.0)
    }

    #[inline(never)]
    pub(super) fn whole_of(&self, resource: Resource, setting: Setting) -> u64 {
        self.of(resource, setting) as u64
    }

    pub(super) fn whole(&self, setting: Setting) -> u64 {
        self.whole_of(Resource::Cpu, setting)
    }

    pub(super) fn controls(&self, resource: Resource) -> bool {
        self.whole_of(resource, Setting::CpuControlled) != 0
    }

    /// `amount` within the least and the most allowed.
    #[inline(never)]
    pub(super) fn allowed(&self, resource: Resource, amount: u64) -> u64 {
        // The default maximum is no bound, and rounding up may pass it.
        let most = Some(self.whole_of(resource, Setting::CpuMax)).filter(|&most| most < MAX_AMOUNT);
        amount.max(self.whole_of(resource, Setting::CpuMin)).min(most.unwrap_or(u64::MAX))
    }
}
