//! Walks through a log's frames.

use super::{EVENT, Event, HAPPENED, POLICY, REVISION, SEGMENT, SNAPSHOT, STEP, Step};
use crate::error::{Error, ErrorKind};
use crate::record::{Fields, Records, skip_unknown};
use crate::stored::frame::{self, Frame};

/// The start of a segment, from which its steps can be replayed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Segment<'a> {
    /// The [`LOGIC_REVISION`](super::LOGIC_REVISION) that made the decisions.
    pub revision: u32,
    /// The stored policy, for [`Policy::from_bytes`](crate::Policy::from_bytes).
    pub policy: &'a [u8],
    /// The state before the first step, for [`Controller::restore`](crate::Controller::restore).
    pub snapshot: &'a [u8],
}

/// One thing in a log.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Entry<'a> {
    /// The start of a segment.
    Segment(Segment<'a>),
    /// An observation and the decision on it.
    Step(Step<'a>),
    /// What became of a decision.
    #[non_exhaustive]
    Event {
        /// What happened.
        event: Event,
        /// When, on the host's clock.
        t_ms: i64,
        /// The count.
        replicas: u32,
    },
    /// Writing stopped in the middle of a record. The log ends here, or goes on with a new segment.
    CutOff,
}

/// The entries of a log, in order. It ends after the first error.
#[derive(Clone)]
pub struct Reader<'a> {
    log: &'a [u8],
    rest: &'a [u8],
    in_segment: bool,
}

impl<'a> Reader<'a> {
    /// Reads `log`, which may be several rotated files one after another.
    pub const fn new(log: &'a [u8]) -> Self {
        Self { log, rest: log, in_segment: false }
    }

    /// Where the next entry begins. After an error, where the damage begins.
    pub const fn offset(&self) -> usize {
        self.log.len() - self.rest.len()
    }

    fn entry(&mut self, frame: &Frame<'a>) -> Result<Entry<'a>, Error> {
        match frame.kind {
            SEGMENT => {
                self.in_segment = true;
                segment(frame.records).map(Entry::Segment)
            }
            _ if !self.in_segment => {
                Err(Error::new(ErrorKind::Corrupt, "the stored bytes do not begin a decision log"))
            }
            STEP => Step::read(frame.records).map(Entry::Step),
            EVENT => event(frame.records),
            _ => Err(Error::new(ErrorKind::TooNew, "the log is from a later release: it has an unknown kind of entry")),
        }
    }

    /// Where a host that died in mid-record began a new segment, if that is what broke the frame here.
    fn fresh_start(&self) -> Option<&'a [u8]> {
        const HEADER_AT_MOST: usize = 12;
        // Each try may checksum the rest of the log, so a file full of false starts is given up on.
        const TRIES: usize = 8;
        let within = frame::claimed_length(self.rest).unwrap_or(HEADER_AT_MOST).min(self.rest.len());
        // A checksum that was cut short may have been made whole by the segment's first bytes.
        let from = self.offset().saturating_sub(frame::MAGIC.len());
        let starts = (from..self.offset() + within).filter_map(|start| self.log.get(start..));
        let segments = starts.filter(|rest| rest.strip_prefix(&frame::MAGIC).and_then(<[u8]>::first) == Some(&SEGMENT));
        segments.take(TRIES).find(|rest| frame::open(rest).is_ok())
    }
}

impl<'a> Iterator for Reader<'a> {
    type Item = Result<Entry<'a>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.rest.is_empty() {
            return None;
        }
        let (entry, rest) = match frame::open(self.rest) {
            Ok(frame) => (self.entry(&frame), frame.rest),
            Err(error) => match self.fresh_start() {
                Some(rest) => (Ok(Entry::CutOff), rest),
                None if error.kind() == ErrorKind::Truncated => (Ok(Entry::CutOff), [].as_slice()),
                None => (Err(error), self.rest),
            },
        };
        if entry.is_ok() {
            self.rest = rest;
        } else {
            (self.log, self.rest) = (self.log.get(..self.offset()).unwrap_or_default(), &[]);
        }
        Some(entry)
    }
}

fn segment(records: Records<'_>) -> Result<Segment<'_>, Error> {
    let mut segment = Segment { revision: 0, policy: &[], snapshot: &[] };
    for (tag, value) in records.flatten() {
        match tag {
            REVISION => segment.revision = Fields(value).u32(),
            POLICY => segment.policy = value,
            SNAPSHOT => segment.snapshot = value,
            _ => skip_unknown(tag)?,
        }
    }
    Ok(segment)
}

fn event(records: Records<'_>) -> Result<Entry<'_>, Error> {
    let mut fields = Fields(&[]);
    for (tag, value) in records.flatten() {
        match tag {
            HAPPENED => fields = Fields(value),
            _ => skip_unknown(tag)?,
        }
    }
    let (t_ms, event, replicas) = (fields.i64(), Event::from_code(fields.u32()), fields.u32());
    let event =
        event.ok_or(Error::new(ErrorKind::TooNew, "the log is from a later release: it has an unknown event"))?;
    Ok(Entry::Event { event, t_ms, replicas })
}
