//! The decision log: what a controller saw and answered, in a form that replays.
//!
//! A host appends a [`segment`] whenever it opens a file or changes the controller other than by a step, then a
//! [`step`] for each decision and, if it knows of them, an [`event`] for each command and activation.

mod reader;
mod step_record;

pub use reader::{Entry, Reader, Segment};
pub use step_record::Step;

use super::{frame, policy, snapshot};
use crate::controller::Controller;
use crate::controller::memory::Memory;
use crate::error::Error;
use crate::model::{Decision, Observation};
use crate::named::named;
use crate::record::{self, Writer};
use crate::settings::Source;

/// Goes up whenever a release may answer the same policy, state and observation differently.
pub const LOGIC_REVISION: u32 = 3;

const SEGMENT: u8 = b'L';
const STEP: u8 = b'D';
const EVENT: u8 = b'E';

const REVISION: u16 = 1;
const POLICY: u16 = 2;
const SNAPSHOT: u16 = 3;
const HAPPENED: u16 = 1;

named! {
    /// What became of a decision.
    Event {
        /// The host requested the count.
        Commanded = 1 "commanded",
        /// The count was ready.
        Activated = 2 "activated",
    }
}

fn write_segment<M: Memory>(writer: &mut Writer, controller: &Controller<M>) {
    let parts = controller.memory.parts();
    frame::write(writer, SEGMENT, &|writer| {
        writer.record(REVISION, &|writer| writer.u32(LOGIC_REVISION));
        writer.record(POLICY, &|writer| policy::write(writer, Source::Records(parts.source())));
        writer.record(SNAPSHOT, &|writer| snapshot::write(writer, &parts, snapshot::Purpose::Replay));
    });
}

/// The length that [`segment`] would write now.
pub fn segment_len<M: Memory>(controller: &Controller<M>) -> usize {
    record::measure(&|writer| write_segment(writer, controller))
}

/// Writes the start of a segment, with the policy and a snapshot, and gives its length.
pub fn segment<M: Memory>(controller: &Controller<M>, buffer: &mut [u8]) -> Result<usize, Error> {
    record::fill(buffer, &|writer| write_segment(writer, controller))
}

/// The length that [`step`] would write.
pub fn step_len(observation: &Observation, decision: &Decision) -> usize {
    record::measure(&|writer| step_record::write(writer, observation, decision))
}

/// Writes an observation and the decision on it, and gives their length.
pub fn step(observation: &Observation, decision: &Decision, buffer: &mut [u8]) -> Result<usize, Error> {
    record::fill(buffer, &|writer| step_record::write(writer, observation, decision))
}

/// The length that [`event`] writes.
pub const fn event_len() -> usize {
    35
}

/// Writes that `replicas` were commanded or activated at `t_ms`, and gives the length.
pub fn event(event: Event, t_ms: i64, replicas: u32, buffer: &mut [u8]) -> Result<usize, Error> {
    record::fill(buffer, &|writer| {
        frame::write(writer, EVENT, &|writer| {
            writer.record(HAPPENED, &|writer| {
                writer.i64(t_ms);
                writer.u32(event as u32);
                writer.u32(replicas);
            });
        });
    })
}
