//! The settings of the whole pipeline, with their defaults filled in.

use super::quirks::Quirks;

/// Which of a direction's rate limits applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Select {
    #[default]
    Strictest,
    Loosest,
    Disabled,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
pub struct Limit {
    /// Replicas if positive, percent if negative.
    pub allowance: f64,
    pub per_ms: u32,
}

/// The settings of growing, or of shrinking.
#[derive(Clone, Copy, Debug, Default)]
pub struct Direction {
    pub tolerance: f64,
    pub window_ms: u32,
    pub cooldown_ms: u32,
    pub limits: [Limit; Self::MOST_LIMITS],
    pub limit_count: u8,
    pub longest_limit_ms: u32,
    pub select: Select,
    /// Explicit settings also apply to rules that damp themselves.
    pub explicit_tolerance: bool,
    pub explicit_window: bool,
}

impl Direction {
    pub const MOST_LIMITS: usize = 8;
}

/// The level below the active minimum that a workload without work goes to.
#[derive(Clone, Copy, Debug)]
pub struct Idle {
    pub replicas: u32,
    pub after_ms: u32,
    /// Whether the policy states `idle.after`. A rule then keeps the workload awake only while it sees work.
    pub stated: bool,
    /// A signal wakes the workload, not only the clock, so it idles only while that signal is read.
    pub watched: bool,
}

/// How many entries each ring holds.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct RingSizes {
    pub highs: u16,
    pub lows: u16,
    pub events: u16,
    pub fleet: u16,
}

impl RingSizes {
    pub const fn to_array(self) -> [u16; 4] {
        bytemuck::must_cast(self)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Plan {
    pub min: u32,
    pub max: u32,
    pub interval_ms: u32,
    pub startup_ms: u32,
    pub adopt_startup: bool,
    /// Whether a long gap or outage is followed by a whole down window of watching.
    pub rewatch: bool,
    /// Whether the count at the first step stays out of the windows.
    pub windows_start_empty: bool,
    pub up: Direction,
    pub down: Direction,
    pub idle: Option<Idle>,
    pub wake_budget_ms: Option<u32>,
    /// The pool's least size, and the least size of fleet and pool together.
    pub warm_pool: Option<(u32, u32)>,
    /// 0 leaves it to the rules.
    pub admit_concurrency: f64,
    /// Whether a zero that the controller did not ask for is a person's pause.
    pub pausable: bool,
    /// Whether some schedule's floor is a multiple of the count.
    pub multiplies: bool,
    /// The windows keep no count above this, since all such counts act alike.
    pub window_ceiling: u32,
    pub quirks: Quirks,
    pub fleet_span_ms: u32,
    /// The sizes in force, which are smaller than `full_rings` only to replay a log from smaller memory.
    pub rings: RingSizes,
    pub full_rings: RingSizes,
    pub rules: u8,
    pub metrics: u8,
}

impl Plan {
    /// The size of fleet and warm pool together that stands for the maximum, wherever that has been moved to.
    pub const UP_TO_MAX: u32 = u32::MAX;
}
