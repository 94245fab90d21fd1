//! Walks through a log's frames.

use core::fmt;
use core::ops::Range;

use super::{EVENT, Event, HAPPENED, POLICY, REVISION, SEGMENT, SNAPSHOT, STEP, Step};
use crate::error::{Error, ErrorKind};
use crate::record::{Fields, Records};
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
#[derive(Clone, Copy, Debug)]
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
    /// Writing stopped in the middle of a record, or a power cut left zeros in place of the last records. The log ends
    /// here, or goes on with a new segment.
    CutOff,
}

/// The entries of a log, in order. It ends after the first error, unless [`skip_segment`](Self::skip_segment) is called.
///
/// ```
/// # let bytes = [7; 40];
/// let mut reader = trimtab::log::Reader::new(&bytes);
/// while let Some(entry) = reader.next() {
///     if let Err(error) = entry {
///         let from = reader.offset();
///         reader.skip_segment();
///         println!("bytes {from} to {} are lost: {error}", reader.offset());
///     }
/// }
/// # assert_eq!(reader.offset(), 40);
/// ```
#[derive(Clone)]
pub struct Reader<'a> {
    log: &'a [u8],
    rest: &'a [u8],
    in_segment: bool,
    stopped: bool,
    /// How many more bytes may be checksummed in vain. It keeps the cost of a log full of false starts linear.
    patience: usize,
}

impl fmt::Debug for Reader<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Reader").field("offset", &self.offset()).finish_non_exhaustive()
    }
}

impl<'a> Reader<'a> {
    /// Reads `log`, which may be several rotated files one after another.
    pub const fn new(log: &'a [u8]) -> Self {
        // Each cut wastes one frame's length twice over, and a segment is rarely more than 32 KiB.
        const THOUSAND_CUTS: usize = 64 << 20;
        let patience = log.len().saturating_mul(4).saturating_add(THOUSAND_CUTS);
        Self { log, rest: log, in_segment: false, stopped: false, patience }
    }

    /// Where the next entry begins. After an error, where the damage begins.
    pub const fn offset(&self) -> usize {
        self.log.len() - self.rest.len()
    }

    /// Moves on to the next intact segment, or to the end if there is none. After an error, reading then goes on.
    pub fn skip_segment(&mut self) {
        let from = self.offset().saturating_add(self.stopped.into());
        (self.rest, self.stopped) = (self.find_segment(from..self.log.len()).unwrap_or_default(), false);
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

    /// Opens the frame at the start of `bytes`, and counts the work that goes to waste.
    fn open(&mut self, bytes: &'a [u8]) -> Result<Frame<'a>, Error> {
        let checksummed = || frame::claimed_length(bytes).ok().filter(|&length| length <= bytes.len());
        frame::open(bytes).inspect_err(|_| self.patience = self.patience.saturating_sub(checksummed().unwrap_or(0)))
    }

    /// The log from the first intact segment that begins at one of `offsets`.
    fn find_segment(&mut self, offsets: Range<usize>) -> Option<&'a [u8]> {
        let log = self.log;
        let mut starts = offsets.filter_map(|start| log.get(start..)).filter(|rest| begins_segment(rest));
        starts.find(|rest| self.patience > 0 && self.open(rest).is_ok())
    }

    /// Where the log goes on, if what broke the frame here is only that writing stopped.
    fn after_cut(&mut self, error: Error) -> Option<&'a [u8]> {
        let length = frame::claimed_length(self.rest).unwrap_or(frame::HEADER).min(self.rest.len());
        // A checksum that was cut short may have been made whole by the segment's first bytes.
        let from = self.offset().saturating_sub(frame::MAGIC.len());
        let fresh_start = self.find_segment(from..self.offset() + length);
        let ended = error.kind() == ErrorKind::Truncated && self.patience > 0;
        fresh_start.or(ended.then_some(&[])).or_else(|| after_zeros(self.rest, length))
    }
}

impl<'a> Iterator for Reader<'a> {
    type Item = Result<Entry<'a>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.stopped || self.rest.is_empty() {
            return None;
        }
        let (entry, rest) = match self.open(self.rest) {
            Ok(frame) => (self.entry(&frame), frame.rest),
            Err(error) => self.after_cut(error).map_or((Err(error), self.rest), |rest| (Ok(Entry::CutOff), rest)),
        };
        self.stopped = entry.is_err();
        if !self.stopped {
            self.rest = rest;
        }
        Some(entry)
    }
}

fn begins_segment(bytes: &[u8]) -> bool {
    bytes.strip_prefix(&frame::MAGIC).and_then(<[u8]>::first) == Some(&SEGMENT)
}

/// A power cut can leave a file as long as what was written, with zeros for what never reached the disk. If the broken
/// frame in the first `length` bytes ends in those, this is what follows them: nothing, or a new segment.
fn after_zeros(bytes: &[u8], length: usize) -> Option<&[u8]> {
    let (broken, beyond) = bytes.split_at_checked(length)?;
    let within = broken.iter().rev().take_while(|&&byte| byte == 0).count();
    let (zeros, rest) = beyond.split_at_checked(beyond.iter().take_while(|&&byte| byte == 0).count())?;
    // Fewer zeros than a checksum has bytes may be there by chance.
    let unwritten = within > 0 && within + zeros.len() >= frame::CHECKSUM.min(length);
    (unwritten && (rest.is_empty() || begins_segment(rest))).then_some(rest)
}

fn segment(records: Records<'_>) -> Result<Segment<'_>, Error> {
    let [mut revision, Fields(policy), Fields(snapshot)] = records.values([REVISION, POLICY, SNAPSHOT])?;
    Ok(Segment { revision: revision.u32(), policy, snapshot })
}

fn event(records: Records<'_>) -> Result<Entry<'_>, Error> {
    let [mut fields] = records.values([HAPPENED])?;
    let (t_ms, event, replicas) = (fields.i64(), Event::from_code(fields.u32()), fields.u32());
    let event =
        event.ok_or(Error::new(ErrorKind::TooNew, "the log is from a later release: it has an unknown event"))?;
    Ok(Entry::Event { event, t_ms, replicas })
}
