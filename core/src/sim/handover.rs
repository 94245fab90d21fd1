//! Passes a controller from one fleet to another.

use crate::history::History;
use crate::model::flag;
use crate::{Alert, Controller, Memory};

impl<M: Memory> Controller<M> {
    /// Readies the controller for another fleet than the one that it has been stepped on, such as a real one after a
    /// modelled one. A log needs a new segment after this.
    ///
    /// What the rules have learned stays, with the clock and the calendar, but `slo` finds out anew what a replica bears.
    /// Counts, changes, pauses and the fleet's alerts go, so that the other fleet's count is not taken for a person's
    /// doing. It watches a whole down window before it shrinks.
    pub fn forget_fleet(&mut self) {
        let parts = self.memory.parts_mut();
        let (old, state) = (core::mem::take(&mut parts.core.state), &mut parts.core.state);
        (state.at.now, state.marks) = (old.at.now, old.marks);
        state.last.flags = old.last.flags & flag::CALENDAR | flag::REWATCH;
        state.last.alerts = old.last.alerts & 1 << Alert::LearningDiscarded as u32;
        for rule in parts.rules.iter() {
            rule.kind.forget_fleet(parts.words.get_mut(rule.extent.state()).unwrap_or_default());
        }
        let History { events, ready_counts, .. } = parts.rings.into();
        events.clear();
        ready_counts.clear();
    }

    /// Before the first step after a restore. If the fleet has grown since the snapshot, the down window lacks the reason,
    /// so a whole one is watched.
    #[doc(hidden)]
    pub fn found_with(&mut self, replicas: u32) {
        let state = &mut self.memory.parts_mut().core.state;
        if state.at.now != 0 && replicas > state.last.replicas.max(state.last.desired) {
            state.set(flag::REWATCH, true);
        }
    }

    /// For a host on whose platform a fleet is at zero only if someone put it there. Before the first step on such a
    /// fleet, this takes the zero for a pause, unless the policy would itself idle at zero.
    #[doc(hidden)]
    pub fn found_at_zero(&mut self) {
        let core = self.memory.parts_mut().core;
        let plan = &core.policy.plan;
        if plan.pausable && plan.min > 0 && plan.idle.is_none_or(|idle| idle.replicas > 0) {
            core.state.set(flag::PAUSED, true);
        }
    }
}
