//! The rules of a turn, and of each way in which one can fail. Nothing here reads a clock or does I/O.
//!
//! ```text
//! turn(now, readings, fleet) -> a record to store -> recorded(..) -> a count to set -> acted(now, ..)
//! ```
//!
//! Each call brings the [`Status`] up to date, and leaves its messages there.

use trimtab::Error;
use trimtab_config::spec;

use super::engine::Engine;
use super::status::{Decided, Part, Status};
use crate::fault::Fault;
use crate::fleet::Fleet;
use crate::io::clock::Now;
use crate::sources::Readings;
use crate::stores::{Change, Record, Recorded, Saved};

/// A decision that nobody may act on yet, so that a restart knows of whatever was done.
#[must_use]
pub struct Pending(Decided);

impl Engine {
    /// Goes on from what the store had. If that cannot be used it starts afresh, and gives the reason too.
    pub fn start(
        now: Now,
        spec: &spec::Workload,
        saved: Result<Option<Saved>, Fault>,
        status: &mut Status,
    ) -> Result<(Self, Option<Fault>), Error> {
        let restore =
            |saved: Option<_>| Self::new(now, spec, saved.as_ref()).map_err(|error| Fault::new(error.to_string()));
        let (engine, fault) = match saved.and_then(restore) {
            Ok(engine) => (engine, None),
            Err(fault) => (Self::new(now, spec, None)?, Some(fault)),
        };
        status.define(spec, &engine);
        Ok((engine, fault))
    }

    /// Keeps all the history that still applies. If the edit is refused, nothing changes.
    pub fn edit(&mut self, now: Now, spec: &spec::Workload, status: &mut Status) -> Result<(), Error> {
        *self = self.edited(now, spec)?;
        status.define(spec, self);
        Ok(())
    }

    /// A source that failed is a missing reading. Without the fleet's count there is no decision.
    pub fn turn(
        &mut self,
        now: Now,
        readings: &Readings,
        fleet: &Result<Fleet, Fault>,
        status: &mut Status,
    ) -> Option<(Record, Pending)> {
        let outcome = fleet.as_ref().map_err(Fault::clone).and_then(|fleet| {
            let decided = self.decide(now, readings, fleet).map_err(|error| Fault::new(error.to_string()))?;
            Ok((fleet, decided))
        });
        status.observed(readings, outcome.as_ref().map(|(fleet, _)| *fleet));
        let decided = outcome.ok().map(|(_, decided)| decided);
        status.add_to_history(now, decided.as_ref().map(|(decision, _)| decision.desired));
        decided.map(|(decision, record)| (record, Pending(Decided::new(now, self, &decision))))
    }

    /// Publishes the decision, and gives the change to make, if there is one.
    pub fn recorded(&self, Pending(decided): Pending, recorded: &Recorded, status: &mut Status) -> Option<Change> {
        let (from, to) = (decided.replicas, decided.desired);
        let change = (self.shadow.is_none() && to != from).then(|| Change {
            from,
            to,
            explanation: decided.explanation.clone(),
        });
        status.report(Part::State, recorded.fault.as_ref());
        status.decided(self, decided);
        match change {
            None => status.report(Part::Action, None),
            // A successor that did not know could lower it again too soon, or take this zero for a person's pause.
            Some(_) if to < from && !recorded.may_shrink => {
                status.report(
                    Part::Action,
                    Some(&Fault::new("the count is not lowered until the snapshot has been saved")),
                );
            }
            Some(_) => return change,
        }
        None
    }

    /// A decision is an absolute count, so the next one retries an action that has failed.
    pub fn acted(&mut self, now: Now, change: &Change, outcome: &Result<(), Fault>, status: &mut Status) {
        status.report(Part::Action, outcome.as_ref().err());
        if outcome.is_ok() {
            self.command(now, change.to);
            status.counters.actions += 1;
        }
    }
}
