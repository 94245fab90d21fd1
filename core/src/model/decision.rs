//! What the controller answers.

use super::alert::Alerts;
use super::condition::Conditions;
use crate::named::named;

named! {
    /// The last stage that had a say in the count.
    Reason {
        /// The rules ask for the current count.
        Steady = 0 "steady",
        /// The count follows the largest proposal.
        Proposal = 1 "proposal",
        /// The need is too close to the current count to act on.
        Tolerance = 2 "tolerance",
        /// A signal is missing or stale, which blocks shrinking.
        SignalMissing = 3 "signal_missing",
        /// A dead signal's fallback count applies.
        Fallback = 4 "fallback",
        /// A lower proposal is still within the up window.
        UpWindow = 5 "up_window",
        /// A higher proposal is still within the down window.
        DownWindow = 6 "down_window",
        /// A rate limit on growing applies.
        UpLimit = 7 "up_limit",
        /// A rate limit on shrinking applies.
        DownLimit = 8 "down_limit",
        /// The fleet grew too recently to grow again.
        UpCooldown = 9 "up_cooldown",
        /// The fleet shrank too recently to shrink again.
        DownCooldown = 10 "down_cooldown",
        /// The policy's minimum applies.
        Minimum = 11 "minimum",
        /// The policy's maximum applies.
        Maximum = 12 "maximum",
        /// A rule's floor, such as a schedule's, applies.
        Floor = 13 "floor",
        /// A rule's cap, such as a schedule's, applies.
        Cap = 14 "cap",
        /// There is no work, so the workload is at its idle level.
        Idle = 15 "idle",
        /// There is no work, but not yet for the whole idle time.
        IdleTime = 16 "idle_time",
        /// Work has arrived for an idle workload.
        Wake = 17 "wake",
        /// A person has paused the workload.
        Paused = 18 "paused",
        /// More replicas have not raised throughput, so growth has stopped.
        FutileGrowth = 19 "futile_growth",
        /// New replicas are still warming, so their readings are not trusted.
        Warming = 20 "warming",
        /// A burst has made a rule panic, so it follows its short window and does not shrink.
        Panic = 21 "panic",
        /// The loop of an imported policy that would act is not due yet.
        NotDue = 22 "not_due",
        /// The ready replicas are full and others are not ready, so the load is not known and the fleet does not shrink.
        Unready = 23 "unready",
        /// An operator holds the count.
        Held = 24 "held",
    }
}

named! {
    /// The state of the workload once a decision is carried out.
    Workload {
        /// It has replicas.
        Running = 0 "running",
        /// It has none, and work will wake it.
        ScaledToZero = 1 "scaled_to_zero",
        /// A person stopped it, and only a person will start it.
        Paused = 2 "paused",
    }
}

/// The outcome of one step.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[must_use]
pub struct Decision {
    /// The observation's time.
    pub t_ms: i64,
    /// The count that was requested before this decision.
    pub replicas: u32,
    /// The count to request now.
    pub desired: u32,
    /// The last stage that had a say in the count.
    pub reason: Reason,
    /// The largest proposal, before windows, limits and bounds.
    pub proposed: Option<u32>,
    /// The index of the rule that made that proposal.
    pub rule: Option<u8>,
    /// When the window, limit, cooldown, idle time or hold named by `reason` next lets go.
    pub until_ms: Option<i64>,
    /// Running, scaled to zero or paused.
    pub state: Workload,
    /// The share of load to admit until capacity arrives, from 0 to 1.
    pub admit: f64,
    /// The most requests to have in flight until capacity arrives.
    pub concurrency_limit: Option<u32>,
    /// How many prepared replicas to keep beside the fleet, if the policy keeps a warm pool.
    pub warm_pool: Option<u32>,
    /// The start-up time as measured from requested and ready counts.
    pub startup_ms: Option<u32>,
    /// What a person should look at.
    pub alerts: Alerts,
    /// Kubernetes' conditions, for policies that follow its rules.
    pub conditions: Conditions,
}

impl Decision {
    /// A decision to leave things as they are, which the stages then amend.
    pub(crate) const fn hold(t_ms: i64, replicas: u32) -> Self {
        Self {
            t_ms,
            replicas,
            desired: replicas,
            reason: Reason::Steady,
            proposed: None,
            rule: None,
            until_ms: None,
            state: Workload::Running,
            admit: 1.0,
            concurrency_limit: None,
            warm_pool: None,
            startup_ms: None,
            alerts: Alerts::NONE,
            conditions: Conditions::NONE,
        }
    }

    /// Replaces the count, if `desired` differs from it, and credits `reason`.
    pub(crate) fn amend(&mut self, desired: u32, reason: Reason, wait_ms: Option<i64>) {
        if desired != self.desired {
            (self.desired, self.reason) = (desired, reason);
            self.until_ms = wait_ms.map(|wait_ms| self.t_ms.saturating_add(wait_ms));
        }
    }
}

named! {
    /// How a rule came to its proposal, or why it made none.
    Basis {
        /// The rule has nothing to ask for, or was not consulted.
        Silent = 0 "silent",
        /// The count follows from a reading.
        Reading = 1 "reading",
        /// The reading is within tolerance, so the count is the current one.
        Tolerated = 2 "tolerated",
        /// A reading is missing.
        Missing = 3 "missing",
        /// A reading is too old, or stamped far in the future.
        Stale = 4 "stale",
        /// Some replicas did not report, so the rule does not shrink.
        Partial = 5 "partial",
        /// The signal is dead and its fallback count applies.
        Fallback = 6 "fallback",
        /// The signal is dead and no longer blocks shrinking.
        GivenUp = 7 "given_up",
        /// The rule would grow, but growth has not been raising throughput.
        Futile = 8 "futile",
        /// The rule is waiting for new replicas to warm.
        Warming = 9 "warming",
        /// The schedule's window is open, so its floor and cap apply.
        Open = 10 "open",
        /// The schedule's window is closed.
        Closed = 11 "closed",
        /// The rule is in panic, and asks for the highest count since the burst began.
        Panic = 12 "panic",
        /// The ready replicas are full and others are not ready, so the rule does not shrink.
        Unready = 13 "unready",
    }
}
