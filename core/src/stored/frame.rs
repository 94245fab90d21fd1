//! The envelope around stored records: what they are, their version, their length and a checksum.

use crc::{CRC_32_ISO_HDLC, Crc};

use crate::error::{Error, ErrorKind};
use crate::record::{MALFORMED, Records, Writer, measure};

pub(crate) const MAGIC: [u8; 4] = *b"TRIM";
const VERSION: u8 = 1;
pub(crate) const HEADER: usize = 12;
pub(crate) const CHECKSUM: usize = 4;

/// A host with a heap can spare 16 KiB of tables, and may take a snapshot at every step.
#[cfg(feature = "alloc")]
type Lookup = crc::Table<16>;
#[cfg(not(feature = "alloc"))]
type Lookup = crc::NoTable;

pub(crate) static CRC: Crc<u32, Lookup> = Crc::<u32, Lookup>::new(&CRC_32_ISO_HDLC);

const TRUNCATED: Error = Error::new(ErrorKind::Truncated, "the stored bytes are cut short");

/// Guards the length by itself, so that a damaged one is not taken for a cut-off file.
const fn length_check(length: u32) -> [u8; 2] {
    (!(length as u16 ^ (length >> 16) as u16)).to_le_bytes()
}

/// Writes a frame of `kind` around the records that `body` writes.
pub(crate) fn write(writer: &mut Writer, kind: u8, body: &dyn Fn(&mut Writer)) {
    let (start, length) = (writer.len(), measure(body) as u32);
    writer.bytes(&MAGIC);
    writer.bytes(&[kind, VERSION]);
    writer.bytes(&length_check(length));
    writer.u32(length);
    body(writer);
    writer.u32(CRC.checksum(writer.since(start)));
}

pub(crate) struct Frame<'a> {
    pub kind: u8,
    pub records: Records<'a>,
    /// Whatever follows the frame.
    pub rest: &'a [u8],
}

/// Whether `bytes` begin as a frame does, as far as they go.
pub(crate) fn may_begin(bytes: &[u8]) -> bool {
    bytes.iter().zip(MAGIC).all(|(&byte, expected)| byte == expected)
}

/// The length that the frame at the start of `bytes` claims, if its header is sound.
pub(crate) fn claimed_length(bytes: &[u8]) -> Result<usize, Error> {
    if !may_begin(bytes) {
        return Err(Error::new(ErrorKind::Corrupt, "these are not trimtab's stored bytes"));
    }
    let &[.., check_low, check_high, a, b, c, d] = bytes.first_chunk::<HEADER>().ok_or(TRUNCATED)?;
    let length = u32::from_le_bytes([a, b, c, d]);
    if length_check(length) != [check_low, check_high] {
        return Err(Error::new(ErrorKind::Corrupt, "the stored bytes are damaged: their length fails its check"));
    }
    Ok((length as usize).saturating_add(HEADER + CHECKSUM))
}

/// Opens the frame at the start of `bytes`.
pub(crate) fn open(bytes: &[u8]) -> Result<Frame<'_>, Error> {
    let (frame, rest) = bytes.split_at_checked(claimed_length(bytes)?).ok_or(TRUNCATED)?;
    let (covered, checksum) = frame.split_last_chunk::<CHECKSUM>().ok_or(TRUNCATED)?;
    let (&[_, _, _, _, kind, version, ..], body) = covered.split_first_chunk::<HEADER>().ok_or(TRUNCATED)?;
    if CRC.checksum(covered) != u32::from_le_bytes(*checksum) {
        return Err(Error::new(ErrorKind::Corrupt, "the stored bytes are damaged: their checksum does not match"));
    }
    if version != VERSION {
        let problem = "the stored bytes are from a later release: their format version is";
        return Err(Error::new(ErrorKind::TooNew, problem).with(version.into()));
    }
    let mut unread = Records(body);
    unread.by_ref().for_each(drop);
    if unread.0.is_empty() { Ok(Frame { kind, records: Records(body), rest }) } else { Err(MALFORMED) }
}

/// Opens bytes that are one frame of `kind` and nothing else. `wrong_kind` says what they should have been.
pub(crate) fn open_only<'a>(bytes: &'a [u8], kind: u8, wrong_kind: &'static str) -> Result<Records<'a>, Error> {
    match open(bytes)? {
        frame if frame.kind != kind => Err(Error::new(ErrorKind::Corrupt, wrong_kind)),
        Frame { rest: [_, ..], .. } => Err(Error::new(ErrorKind::Corrupt, "other bytes follow the stored ones")),
        frame => Ok(frame.records),
    }
}
