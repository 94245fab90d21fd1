//! What a rule is given and what it gives back.

use crate::model::{Ballot, Basis, Build, Context, Direction, Extent};
use crate::number::finite;
use crate::record::Fields;
use crate::settings::{Refused, Section};
use crate::signal::Blind;
use crate::text::Text;

/// What a rule read at the latest step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Finding {
    /// `Silent` leaves it to the rule's answer.
    pub basis: Basis,
    pub metric: Option<u8>,
    pub reading: Option<f64>,
    /// The reading that one replica answers for, or 0 where the rule is not proportional.
    pub per_replica: f64,
}

/// A rule's own memory, and where it leaves what it has to say beside its count.
pub(crate) struct Desk<'a> {
    /// The whole controller's, of which `extent` is the rule's.
    pub words: &'a mut [u64],
    pub extent: &'a Extent,
    pub only_up: bool,
    pub finding: &'a mut Finding,
    pub ballot: &'a mut Ballot,
}

impl Desk<'_> {
    /// The rule's table, and its state: doubles that start as 0, go into snapshots and must stay finite.
    pub fn memory(&mut self) -> (&[u64], &mut [f64]) {
        let (table, cells) = self.extent.split(self.words);
        (table, bytemuck::must_cast_slice_mut(cells))
    }

    /// The rule's state as the struct of doubles that it reserved with [`Build::keep`].
    pub fn state<T: bytemuck::Pod>(&mut self) -> Option<&mut T> {
        bytemuck::try_cast_slice_mut(self.memory().1).ok()?.first_mut()
    }

    /// The first struct that the rule stored.
    pub fn table<T: bytemuck::Pod>(&mut self) -> Option<T> {
        bytemuck::try_cast_slice(self.memory().0).ok()?.first().copied()
    }

    /// The struct that the rule reserved first, and the doubles that it reserved after that.
    pub fn state_and_cells<T: bytemuck::Pod>(&mut self) -> Option<(&mut T, &mut [f64])> {
        let (state, cells) = self.memory().1.split_at_mut_checked(size_of::<T>() / 8)?;
        Some((bytemuck::try_cast_slice_mut(state).ok()?.first_mut()?, cells))
    }

    /// The one struct that the rule stored and the one that it reserved.
    pub fn table_and_state<T: bytemuck::Pod, S: bytemuck::Pod>(&mut self) -> Option<(&T, &mut S)> {
        self.extent.table_and_state(self.words)
    }

    /// Records the rule's main reading, and how much of it one replica answers for (0 if that has no meaning).
    pub fn show(&mut self, reading: f64, per_replica: f64) {
        (self.finding.reading, self.finding.per_replica) = (Some(finite(reading)), finite(per_replica));
    }
}

/// A rule's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Ask {
    /// This many replicas, on this basis.
    Count(u32, Basis),
    /// This many, already damped, so the default down window does not apply.
    Damped(u32, Basis),
    /// No fewer than this many, which is no reason to shrink.
    AtLeast(u32),
    /// Nothing.
    Silent,
}

impl Ask {
    pub const fn count(self) -> Option<u32> {
        match self {
            Self::Count(count, _) | Self::Damped(count, _) | Self::AtLeast(count) => Some(count),
            Self::Silent => None,
        }
    }

    pub const fn basis(self) -> Basis {
        match self {
            Self::Count(_, basis) | Self::Damped(_, basis) => basis,
            Self::AtLeast(_) => Basis::Reading,
            Self::Silent => Basis::Silent,
        }
    }
}

impl Context<'_> {
    /// Asks for `count`, unless that would shrink the fleet on a `partial` reading.
    pub fn ask(&self, (count, basis): (u32, Basis), partial: bool) -> Ask {
        if partial && count < self.current {
            Ask::Count(self.current, Basis::Partial)
        } else {
            Ask::Count(count, basis)
        }
    }

    /// The same for a rule that does its own damping, to which only a tolerance that the policy states applies.
    pub fn ask_damped(&self, count: u32, partial: bool) -> Ask {
        let explicit = |direction: &Direction| if direction.explicit_tolerance { direction.tolerance } else { 0.0 };
        let settled = self.settle_within(f64::from(count), explicit(&self.plan.down), explicit(&self.plan.up));
        match self.ask(settled, partial) {
            Ask::Count(count, basis) => Ask::Damped(count, basis),
            other => other,
        }
    }

    /// Keeps `ask` from shrinking a fleet whose ready replicas are `full`. Overload may be why the others are not
    /// ready, and what the ready ones can take is then no measure of the load.
    pub fn hold_if_full(&self, ask: Ask, full: impl Fn() -> bool) -> Ask {
        match ask {
            Ask::Count(count, _) if count < self.current && full() => Ask::Count(self.current, Basis::Unready),
            Ask::Damped(count, _) if count < self.current && full() => Ask::Damped(self.current, Basis::Unready),
            _ => ask,
        }
    }
}

/// One kind of rule.
pub(crate) trait Proposer: Sized {
    type Details: Details;

    /// Checks the rule's settings, and tells `build` what it needs of the pipeline and of memory.
    fn compile(rule: &Section, build: &mut Build) -> Result<Self, Refused>;

    /// Leaves `details` empty if it had nothing to go by.
    fn propose(&self, context: &Context, desk: &mut Desk, details: &mut Option<Self::Details>) -> Result<Ask, Blind>;

    /// Stands for the settings that the rule's state depends on. A restore keeps the state only if it is the same.
    fn fingerprint(&self) -> u64 {
        0
    }

    /// Goes up when the state is laid out anew, so that an earlier release starts the rule afresh and misreads nothing.
    const LAYOUT: u32 = 0;

    /// Fills the rule's `state` from a snapshot's cells, which an earlier release may have laid out otherwise.
    fn restore(&self, stored: Fields, state: &mut [u64]) {
        stored.fill(state);
    }

    /// Drops from the rule's `state` what only the fleet that it was learned of can vouch for.
    #[cfg(feature = "sim")]
    fn forget_fleet(&self, _state: &mut [u64]) {}

    fn timing(&self) -> Timing {
        Timing::default()
    }
}

/// The delays that a rule adds to its loop, with defaults filled in.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    /// What one datapoint spans.
    pub period_ms: u32,
    /// For how long it averages, or waits for further datapoints.
    pub window_ms: u32,
    /// The wait before it grows again, from when new replicas are ready.
    pub cooldown_ms: u32,
    /// The same, from when they are requested.
    pub warmup_ms: u32,
}

/// As many named numbers as C's `trimtab_proposal` has room for.
pub(crate) type Figures = heapless::Vec<(&'static str, f64), 4>;

/// The figures behind a proposal that are particular to its kind of rule.
pub(crate) trait Details: Copy {
    /// Their names and order are part of the API, so a new one goes at the end.
    fn figures(&self) -> Figures;

    /// Continues the rule's line in an explanation.
    fn explain(&self, text: &mut Text);

    /// The readings below which the rule would shrink and above which it would grow, if it states them outright.
    fn thresholds(&self) -> Option<(f64, f64)> {
        None
    }
}

/// For a rule whose reading says it all.
impl Details for core::convert::Infallible {
    fn figures(&self) -> Figures {
        Figures::new()
    }

    fn explain(&self, _: &mut Text) {}
}
