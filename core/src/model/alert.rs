//! What a person should look at.

use crate::named::named;

named! {
    /// Something that a person should look at.
    Alert {
        /// The count is at its maximum or a cap, and a rule or a floor asks for more.
        AtMaximum = 0 "at_maximum",
        /// A signal is missing.
        SignalMissing = 1 "signal_missing",
        /// A signal is too old, or its clock is far ahead.
        SignalStale = 2 "signal_stale",
        /// Work is waiting and no replica is ready.
        WaitingAtZero = 3 "waiting_at_zero",
        /// No replica has become ready within the wake-up budget.
        WakeOverBudget = 4 "wake_over_budget",
        /// The backlog has grown for longer than a start-up takes, and no new replica has become ready.
        BacklogGrowing = 5 "backlog_growing",
        /// The count keeps changing direction.
        Flapping = 6 "flapping",
        /// One replica is hot while the others are not, so more replicas will not help.
        HotReplica = 7 "hot_replica",
        /// More replicas have not raised throughput.
        FutileGrowth = 8 "futile_growth",
        /// The loss budget cannot be met.
        OverBudget = 9 "over_budget",
        /// History outgrew its memory, and entries were merged towards keeping capacity.
        HistoryMerged = 10 "history_merged",
        /// Within the last hour, what a rule had learned was discarded, as after an edit that it does not apply to.
        LearningDiscarded = 11 "learning_discarded",
        /// An operator holds the count, and the policy wants more.
        HeldTooLow = 12 "held_too_low",
    }
}

/// The alerts whose beginning a controller remembers. Few hosts have holds, and all would pay for that one's word.
pub(crate) const TIMED_ALERTS: usize = Alert::HeldTooLow as usize;

/// A set of alerts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Alerts(pub(crate) u32);

impl Alerts {
    pub(crate) const NONE: Self = Self(0);

    /// Whether `alert` is in the set.
    pub const fn contains(self, alert: Alert) -> bool {
        self.0 & 1 << alert as u32 != 0
    }

    /// Whether all is well.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The alerts, in the order of their numbers.
    pub fn iter(self) -> impl Iterator<Item = Alert> {
        (0..Alert::ALL.len() as u32).filter_map(Alert::from_code).filter(move |&alert| self.contains(alert))
    }

    /// A bit for each alert, by its number.
    pub const fn bits(self) -> u32 {
        self.0
    }

    pub(crate) const fn raise(&mut self, alert: Alert) {
        self.0 |= 1 << alert as u32;
    }
}
