//! The rules of a turn, and of each way in which one can fail. Nothing here reads a clock or does I/O.
//!
//! ```text
//! turn(now, readings, fleet) -> a record to store -> recorded(..) -> a count to set -> acted(now, ..)
//! ```
//!
//! Each call brings the [`Status`] up to date, and leaves its messages there.

use trimtab::{Decision, Error, Hold, Workload};
use trimtab_config::spec;

use super::decided::Decided;
use super::definition::Definition;
use super::engine::{Engine, Keeper};
use super::status::{Part, Status};
use crate::fault::Fault;
use crate::fleet::Fleet;
use crate::holds::Order;
use crate::io::clock::Now;
use crate::sources::Readings;
use crate::stores::{Change, Record, Recorded, Saved};

/// How long a published count may take to show: it passes through two scrapes and another autoscaler's loop.
const FOLLOWER_LAG_MS: i64 = 180_000;

/// A decision that nobody may act on yet, so that a restart knows of whatever was done.
#[must_use]
pub struct Pending(Decided);

impl Engine {
    /// Goes on from what the store had. If that is damaged it starts afresh, and gives the reason too.
    ///
    /// If it could not be read, the engine stands in until [`resume`](Self::resume) is given it.
    pub fn start(
        now: Now,
        spec: &spec::Workload,
        saved: Result<Option<Saved>, Fault>,
        status: &mut Status,
    ) -> Result<(Self, Option<Fault>), Error> {
        let (mut engine, damage) = match Self::new(now, spec, saved.as_ref().ok().and_then(Option::as_ref)) {
            Ok(engine) => (engine, None),
            Err(error) => (Self::new(now, spec, None)?, Some(Fault::new(error.to_string()))),
        };
        engine.unread = saved.err();
        status.define(spec, &engine);
        Ok((engine, damage))
    }

    /// Takes up a state that could not be read at first. Gives the reason if it is damaged.
    pub fn resume(
        &mut self,
        now: Now,
        spec: &spec::Workload,
        saved: Result<Option<Saved>, Fault>,
        status: &mut Status,
    ) -> Option<Fault> {
        self.unread = saved.as_ref().err().cloned();
        let mut engine = match Self::new(now, spec, Some(&saved.ok().flatten()?)) {
            Ok(engine) => engine,
            Err(error) => return Some(Fault::new(error.to_string())),
        };
        let stored = engine.has_commanded.then_some(engine.commanded);
        engine.follow(self);
        if status.counters.actions > 0 || matches!(self.keeper, Keeper::Daemon | Keeper::Nobody) {
            engine.forget_fleet();
        }
        // The stand-in may have had neither the count nor a reading.
        engine.commanded = engine.commanded.max(stored.unwrap_or(0));
        engine.has_commanded |= stored.is_some();
        *self = engine;
        status.define(spec, self);
        None
    }

    /// Keeps all the history that still applies. If the edit is refused, nothing changes.
    pub fn edit(&mut self, now: Now, spec: &spec::Workload, status: &mut Status) -> Result<(), Error> {
        *self = self.edited(now, spec)?;
        status.define(spec, self);
        Ok(())
    }

    /// Follows what the sources have found in a read.
    pub(super) fn adapt(&mut self, now: Now, definition: &mut Definition, status: &mut Status) {
        let earlier = definition.spec.clone();
        let found = definition.adapt(earlier.findings);
        if definition.spec.findings != earlier.findings && self.edit(now, &definition.spec, status).is_err() {
            definition.spec = earlier;
        }
        status.found(found);
    }

    /// Takes the hold for the turn that follows.
    pub fn obey(&mut self, now: Now, Order { hold, mut fault }: Order, status: &mut Status) {
        let mut hold = hold.filter(|hold| now.unix_ms < hold.until_unix_ms);
        if let Some(pinned) = hold.as_mut().and_then(|hold| hold.replicas.as_mut()).filter(|it| **it > self.room) {
            fault = Some(Fault::new(format!("it asks for {pinned} workers, and there is room for the policy's max")));
            *pinned = self.room;
        }
        self.hold =
            hold.map(|it| Hold { replicas: it.replicas, until_ms: now.steady_ms + (it.until_unix_ms - now.unix_ms) });
        status.held(hold, fault.as_ref());
    }

    /// A source that failed is a missing reading. Without the fleet's count there is no decision.
    pub fn turn(
        &mut self,
        now: Now,
        readings: &Readings,
        fleet: &Result<Fleet, Fault>,
        status: &mut Status,
    ) -> Option<(Record, Pending)> {
        let assumed;
        let fleet = match fleet {
            Ok(fleet) if self.keeper == Keeper::Nobody && self.shadow.is_none() && !self.has_commanded => {
                assumed = self.first_count(now, readings, fleet).map(|count| Fleet::new(count, count));
                Ok(assumed.as_ref())
            }
            fleet => fleet.as_ref().map(Some).map_err(Fault::clone),
        };
        let decide = |fleet| Ok((fleet, self.decide(now, readings, fleet)?));
        let outcome =
            fleet.and_then(|fleet| fleet.map(decide).transpose().map_err(|error: Error| Fault::new(error.to_string())));
        status.report(Part::Target, outcome.as_ref().err());
        let (fleet, decided) = outcome.ok().flatten().unzip();
        status.observed(readings, fleet);
        status.add_to_history(now, decided.as_ref().map(|(decision, _)| decision.desired));
        let (fleet, (decision, record)) = fleet.zip(decided)?;
        let pending = Pending(Decided::new(now, self, &decision));
        self.check_uptake(now, fleet, &decision, status);
        if decision.state == Workload::Paused && matches!(self.keeper, Keeper::Daemon | Keeper::Nobody) {
            // The pause is an earlier target's, and nobody could end it on this one.
            self.forget_fleet();
        }
        Some((record, pending))
    }

    /// A shadow's real fleet is another's business.
    fn check_uptake(&mut self, now: Now, fleet: &Fleet, decision: &Decision, status: &mut Status) {
        let mut shortage = None;
        if self.shadow.is_none() {
            if let Some(expected) = self.uptake.observed(now.steady_ms, fleet).filter(|_| self.keeper == Keeper::Target)
            {
                status.say(format_args!("someone else changed the count from {expected} to {}", fleet.requested));
            }
            let settings = self.controller.settings();
            let startup_ms = settings.startup_ms.max(decision.startup_ms.unwrap_or(0));
            let dead_time_ms = i64::from(startup_ms) + i64::from(settings.interval_ms);
            shortage = self.uptake.shortage(now.steady_ms, fleet, dead_time_ms);
        }
        status.report(Part::Replica, fleet.trouble.as_ref().or(shortage.as_ref()));
    }

    /// Publishes the decision, and gives the change to make, if there is one.
    pub fn recorded(&self, Pending(mut decided): Pending, recorded: &Recorded, status: &mut Status) -> Option<Change> {
        let (from, to) = (decided.replicas, decided.desired);
        let changes = self.shadow.is_none() && to != from;
        // A successor that did not know could lower it again too soon, or take this zero for a person's pause.
        let withheld = (changes && to < from && !recorded.may_shrink)
            .then(|| Fault::new("the count is not lowered until the snapshot has been saved"));
        let change =
            (changes && withheld.is_none()).then(|| Change { from, to, explanation: decided.explanation.clone() });
        if let Some(fault) = &withheld {
            decided.withhold(fault.summary());
        }
        status.report(Part::State, self.unread.as_ref().or(recorded.fault.as_ref()));
        status.decided(self, decided);
        if change.is_none() {
            status.report(Part::Action, withheld.as_ref());
        }
        change
    }

    /// A decision is an absolute count, so the next one retries an action that has failed.
    pub fn acted(&mut self, now: Now, change: &Change, outcome: &Result<(), Fault>, status: &mut Status) {
        self.uptake.attempted(change);
        let outcome = outcome.clone().and_then(|()| {
            self.command(now, change.to);
            status.counters.actions += 1;
            // A platform may take a moment to show a new count, so it is the third attempt that is a fault.
            let patience_ms = i64::from(self.controller.interval_ms()) * 3 / 2;
            let lag_ms = if self.keeper == Keeper::Follower { FOLLOWER_LAG_MS } else { 0 };
            self.uptake.accepted(now.steady_ms, change.from, patience_ms + lag_ms)
        });
        status.report(Part::Action, outcome.err().as_ref());
    }
}
