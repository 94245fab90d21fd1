//! What every rule has, whatever its kind.

use super::fallback::{Fallback, Outage};
use super::interface::{Ask, Desk, Finding};
use super::kind::{AnyDetails, Kind};
use super::proposal::Proposal;
use crate::keys::{Key, key};
use crate::model::{Ballot, Basis, Build, Context, Extent};
use crate::settings::{Refused, Section};
use crate::signal::Blind;

/// A compiled rule and its latest proposal.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub(crate) kind: Kind,
    /// The key that began the rule.
    pub(crate) opener: Key,
    pub(crate) only_up: bool,
    pub(crate) fallback: Option<Fallback>,
    pub(crate) outage: Outage,
    pub(crate) ask: Ask,
    pub(crate) finding: Finding,
    pub(crate) details: Option<AnyDetails>,
    /// Whether the latest step went without a signal that the rule needs.
    pub(crate) blind: bool,
    main_metric: Option<u8>,
    pub(crate) extent: Extent,
}

impl Rule {
    /// What fills memory that holds no rule.
    pub const UNUSED: Self = Self {
        kind: Kind::Unused,
        opener: Key(0),
        only_up: false,
        fallback: None,
        outage: Outage::NONE,
        ask: Ask::Silent,
        finding: Finding { basis: Basis::Silent, metric: None, reading: None, per_replica: 0.0 },
        details: None,
        blind: false,
        main_metric: None,
        extent: Extent::EMPTY,
    };

    /// Compiles in place, since a rule is large for a microcontroller's stack.
    pub(crate) fn compile(&mut self, opener: Key, rule: &Section, build: &mut Build) -> Result<(), Refused> {
        self.kind = Kind::compile(opener, rule, build)?;
        self.extent = build.close_rule();
        self.main_metric = [key::metric, key::rate, key::backlog].into_iter().find_map(|key| rule.metric(key));
        self.fallback = if self.main_metric.is_some() { Fallback::compile(rule, build.plan)? } else { None };
        (self.opener, self.only_up, self.outage) = (opener, rule.has(key::only), Outage::NONE);
        self.stand_down();
        Ok(())
    }

    /// Whether the rule's state takes days to build up, and not one window.
    pub(crate) const fn learns(&self) -> bool {
        matches!(self.opener, key::auto | key::slo | key::forecast)
    }

    /// Forgets the latest proposal.
    pub(crate) const fn stand_down(&mut self) {
        (self.ask, self.details, self.blind) = (Ask::Silent, None, false);
        self.finding = Finding { metric: self.main_metric, ..Self::UNUSED.finding };
    }

    pub(crate) fn propose(&mut self, context: &Context, words: &mut [u64], ballot: &mut Ballot) -> Result<Ask, Blind> {
        self.stand_down();
        let desk = &mut Desk { words, extent: &self.extent, only_up: self.only_up, finding: &mut self.finding, ballot };
        self.kind.propose(context, desk, &mut self.details)
    }

    pub(crate) const fn proposal(&self) -> Proposal {
        let Finding { basis, metric, reading, per_replica } = self.finding;
        let missing_ms = if self.blind { self.outage.lasted_ms } else { 0 };
        let basis = if matches!(basis, Basis::Silent) { self.ask.basis() } else { basis };
        let Self { opener: kind, details, .. } = *self;
        Proposal { count: self.ask.count(), basis, reading, missing_ms, kind, metric, per_replica, details }
    }
}
