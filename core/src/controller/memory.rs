//! Where a controller keeps its policy and state. None of it holds a pointer.

use heapless::Deque;

use crate::history::{Entry, Ring};
use crate::model::State;
use crate::policy::Compiled;
use crate::rules::Rule;

/// The part of a controller whose size does not depend on the policy.
#[derive(Clone, Debug, Default)]
pub struct Core {
    pub(crate) policy: Compiled,
    pub(crate) state: State,
}

impl Core {
    /// Out of line, so that its copy is off the stack when a policy is compiled.
    #[inline(never)]
    pub(super) fn reset(&mut self) {
        *self = Self::default();
    }
}

/// A controller's memory, to read.
#[derive(Clone, Copy, Debug)]
pub struct Parts<'a> {
    /// The fixed part.
    pub core: &'a Core,
    /// At least the policy's rules.
    pub rules: &'a [Rule],
    /// The policy's settings, then each rule's table and state.
    pub words: &'a [u64],
    /// High proposals, low proposals, changes and ready counts.
    pub rings: [&'a Ring; 4],
}

/// A controller's memory, to change. The fields are those of [`Parts`].
#[allow(missing_docs)]
#[derive(Debug)]
pub struct PartsMut<'a> {
    pub core: &'a mut Core,
    pub rules: &'a mut [Rule],
    pub words: &'a mut [u64],
    pub rings: [&'a mut Ring; 4],
}

/// Storage for a [`Controller`](crate::Controller). Use [`Inline`]; other implementations are the bindings' own.
pub trait Memory {
    #[doc(hidden)]
    fn parts(&self) -> Parts<'_>;
    #[doc(hidden)]
    fn parts_mut(&mut self) -> PartsMut<'_>;
}

/// Memory whose size is fixed at compile time.
///
/// - `WORDS` must be at least [`Policy::words`](crate::Policy::words), which may grow between releases.
///   Rules that learn need more than the default.
/// - `HISTORY` is the entries in each window. If one fills, entries merge towards keeping capacity, and the
///   decision carries [`Alert::HistoryMerged`](crate::Alert::HistoryMerged).
/// - `RULES` must be at least the policy's rules.
#[derive(Clone, Debug)]
pub struct Inline<const WORDS: usize = 448, const HISTORY: usize = 48, const RULES: usize = 8> {
    core: Core,
    rules: [Rule; RULES],
    words: [u64; WORDS],
    rings: [Deque<Entry, HISTORY>; 4],
}

impl<const WORDS: usize, const HISTORY: usize, const RULES: usize> Default for Inline<WORDS, HISTORY, RULES> {
    fn default() -> Self {
        const { assert!(HISTORY >= 2, "merging history takes two entries") };
        let rings = [const { Deque::new() }; 4];
        Self { core: Core::default(), rules: [Rule::UNUSED; RULES], words: [0; WORDS], rings }
    }
}

impl<const WORDS: usize, const HISTORY: usize, const RULES: usize> Memory for Inline<WORDS, HISTORY, RULES> {
    fn parts(&self) -> Parts<'_> {
        let rings = self.rings.each_ref().map(|ring| ring.as_view());
        Parts { core: &self.core, rules: &self.rules, words: &self.words, rings }
    }

    fn parts_mut(&mut self) -> PartsMut<'_> {
        let rings = self.rings.each_mut().map(|ring| ring.as_mut_view());
        PartsMut { core: &mut self.core, rules: &mut self.rules, words: &mut self.words, rings }
    }
}

impl<M: Memory> Memory for &mut M {
    fn parts(&self) -> Parts<'_> {
        M::parts(self)
    }

    fn parts_mut(&mut self) -> PartsMut<'_> {
        M::parts_mut(self)
    }
}

impl<'a> Parts<'a> {
    pub(crate) fn active_rules(&self) -> &'a [Rule] {
        self.rules.get(..self.core.policy.plan.rules.into()).unwrap_or_default()
    }

    /// The records of the policy's settings.
    pub(crate) fn source(&self) -> &'a [u8] {
        bytemuck::must_cast_slice(self.words).get(..self.core.policy.source_bytes as usize).unwrap_or_default()
    }
}
