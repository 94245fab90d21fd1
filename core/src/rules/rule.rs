//! What every rule has, whatever its kind.

use core::ops::Range;

use super::fallback::{Fallback, Outage};
use super::interface::{Ask, Desk, Finding};
use super::kind::{AnyDetails, Kind};
use super::proposal::Proposal;
use crate::keys::{Key, key};
use crate::model::{Ballot, Basis, Build, Context};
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
    pub(crate) count: Option<u32>,
    pub(crate) finding: Finding,
    pub(crate) details: Option<AnyDetails>,
    /// Whether the latest step went without a signal that the rule needs.
    pub(crate) blind: bool,
    main_metric: Option<u8>,
    /// Where the rule's table starts, where its state starts, where its cache starts, and where that ends.
    table: u32,
    cells: u32,
    cache: u32,
    end: u32,
}

impl Rule {
    /// What fills memory that holds no rule.
    pub const UNUSED: Self = Self {
        kind: Kind::Unused,
        opener: Key(0),
        only_up: false,
        fallback: None,
        outage: Outage::NONE,
        count: None,
        finding: Finding { basis: Basis::Silent, metric: None, reading: None, per_replica: 0.0 },
        details: None,
        blind: false,
        main_metric: None,
        table: 0,
        cells: 0,
        cache: 0,
        end: 0,
    };

    /// Compiles in place, since a rule is large for a microcontroller's stack.
    pub(crate) fn compile(&mut self, opener: Key, rule: &Section, build: &mut Build) -> Result<(), Refused> {
        self.table = build.words_used() as u32;
        self.kind = Kind::compile(opener, rule, build)?;
        [self.cells, self.cache, self.end] = build.close_rule();
        self.main_metric = [key::metric, key::rate, key::backlog].into_iter().find_map(|key| rule.metric(key));
        self.fallback = if self.main_metric.is_some() { Fallback::compile(rule, build.plan)? } else { None };
        (self.opener, self.only_up, self.outage) = (opener, rule.has(key::only), Outage::NONE);
        self.stand_down();
        Ok(())
    }

    /// Forgets the latest proposal.
    pub(crate) const fn stand_down(&mut self) {
        (self.count, self.details, self.blind) = (None, None, false);
        self.finding = Finding { metric: self.main_metric, ..Self::UNUSED.finding };
    }

    pub(crate) fn propose(&mut self, context: &Context, words: &mut [u64], ballot: &mut Ballot) -> Result<Ask, Blind> {
        self.stand_down();
        let table_words = self.table_range().len();
        let words = words.get_mut(self.table as usize..self.end as usize).unwrap_or_default();
        let desk = &mut Desk { words, table_words, only_up: self.only_up, finding: &mut self.finding, ballot };
        self.kind.propose(context, desk, &mut self.details)
    }

    pub(crate) const fn proposal(&self) -> Proposal {
        let Finding { basis, metric, reading, per_replica } = self.finding;
        let missing_ms = if self.blind { self.outage.lasted_ms } else { 0 };
        let Self { count, opener: kind, details, .. } = *self;
        Proposal { count, basis, reading, missing_ms, kind, metric, per_replica, details }
    }

    /// Where in the controller's words the rule's table is.
    pub(crate) const fn table_range(&self) -> Range<usize> {
        self.table as usize..self.cells as usize
    }

    /// Where in the controller's words the rule's state is.
    pub(crate) const fn state_range(&self) -> Range<usize> {
        self.cells as usize..self.cache as usize
    }

    /// Where in the controller's words the rule's cache is.
    pub(crate) const fn cache_range(&self) -> Range<usize> {
        self.cache as usize..self.end as usize
    }
}
