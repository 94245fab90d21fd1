//! What the controller answers, and the names of its codes.

use core::ffi::c_char;

use trimtab::{Alert, Basis, Condition, ConditionReason, Decision, Reason, Workload};

/// In a signed count or index of a result: there is none.
pub const TRIMTAB_NONE: i32 = -1;

/// The outcome of one step. Start from `TRIMTAB_DECISION_INIT`.
#[repr(C)]
pub struct trimtab_decision {
    /// `sizeof(trimtab_decision)`, set by the caller.
    pub size: u32,
    /// The count to request now.
    pub desired: u32,
    /// The last stage that had a say in the count: one of `TRIMTAB_REASON_*`.
    pub reason: u32,
    /// One of `TRIMTAB_STATE_*`.
    pub state: u32,
    /// Bit `1 << TRIMTAB_ALERT_*` for each alert.
    pub alerts: u32,
    /// The largest proposal, before windows, limits and bounds, or `TRIMTAB_NONE`.
    pub proposed: i32,
    /// The index of the rule that made it, or `TRIMTAB_NONE`.
    pub rule: i32,
    /// The most requests to have in flight until capacity arrives, or `TRIMTAB_NONE`.
    pub concurrency_limit: i32,
    /// The share of load to admit until capacity arrives, from 0 to 1.
    pub admit: f64,
    /// When the window, limit, cooldown or idle time named by `reason` next lets go, or `INT64_MIN`.
    pub until_ms: i64,
    /// How many prepared replicas to keep beside the fleet, or `TRIMTAB_NONE`.
    pub warm_pool: i32,
    /// The start-up time as measured from requested and ready counts, or 0.
    pub startup_ms: u32,
    /// By `TRIMTAB_CONDITION_*`, each Kubernetes condition's `TRIMTAB_BECAUSE_*`, or 0 if it was never set.
    pub conditions: [u8; 8],
}

pub fn or_none(count: Option<u32>) -> i32 {
    count.map_or(TRIMTAB_NONE, |count| count as i32)
}

impl trimtab_decision {
    pub fn of(size: u32, decision: &Decision) -> Self {
        let code = |condition| decision.conditions.code(condition) as u8;
        let [able, active, limited, zero] =
            [Condition::AbleToScale, Condition::ScalingActive, Condition::ScalingLimited, Condition::ScaledToZero]
                .map(code);
        Self {
            size,
            desired: decision.desired,
            reason: decision.reason as u32,
            state: decision.state as u32,
            alerts: decision.alerts.bits(),
            proposed: or_none(decision.proposed),
            rule: or_none(decision.rule.map(u32::from)),
            concurrency_limit: or_none(decision.concurrency_limit),
            admit: decision.admit,
            until_ms: decision.until_ms.unwrap_or(i64::MIN),
            warm_pool: or_none(decision.warm_pool),
            startup_ms: decision.startup_ms.unwrap_or(0),
            conditions: [able, active, limited, zero, 0, 0, 0, 0],
        }
    }
}

/// What one rule asked for at the latest step. Start from `TRIMTAB_PROPOSAL_INIT`.
#[repr(C)]
pub struct trimtab_proposal {
    /// `sizeof(trimtab_proposal)`, set by the caller.
    pub size: u32,
    /// The count, or `TRIMTAB_NONE`.
    pub count: i32,
    /// How the rule came to it: one of `TRIMTAB_BASIS_*`.
    pub basis: u32,
    /// The index of the metric that `reading` and `basis` speak of, or `TRIMTAB_NONE`.
    pub metric: i32,
    /// For how long the rule's signal has been missing.
    pub missing_ms: i64,
    /// The rule's main reading, after aggregation, or -1.
    pub reading: f64,
    /// The reading below which the rule would release a replica, or -1.
    pub release_below: f64,
    /// The reading above which the rule would add a replica, or -1.
    pub grow_above: f64,
    /// Figures that are particular to the kind of rule, in the order of the manual. The rest are 0.
    pub details: [f64; 4],
}

fn name(name: Option<&'static str>) -> *const c_char {
    name.unwrap_or("unknown\0").as_ptr().cast()
}

/// The name of a `TRIMTAB_REASON_*`, as static text, or "unknown".
#[unsafe(no_mangle)]
pub extern "C" fn trimtab_reason_name(reason: u32) -> *const c_char {
    name(Reason::from_code(reason).map(Reason::c_name))
}

/// The name of a `TRIMTAB_STATE_*`, as static text, or "unknown".
#[unsafe(no_mangle)]
pub extern "C" fn trimtab_state_name(state: u32) -> *const c_char {
    name(Workload::from_code(state).map(Workload::c_name))
}

/// The name of a `TRIMTAB_ALERT_*`, as static text, or "unknown".
#[unsafe(no_mangle)]
pub extern "C" fn trimtab_alert_name(alert: u32) -> *const c_char {
    name(Alert::from_code(alert).map(Alert::c_name))
}

/// The name of a `TRIMTAB_BASIS_*`, as static text, or "unknown".
#[unsafe(no_mangle)]
pub extern "C" fn trimtab_basis_name(basis: u32) -> *const c_char {
    name(Basis::from_code(basis).map(Basis::c_name))
}

/// Kubernetes' name for a `TRIMTAB_BECAUSE_*`, as static text, or "unknown".
#[unsafe(no_mangle)]
pub extern "C" fn trimtab_because_name(because: u32) -> *const c_char {
    name(ConditionReason::from_code(because).map(ConditionReason::c_name))
}
