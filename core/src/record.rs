//! Tag, length, value: the records that every stored format is made of.

use crate::error::{Error, ErrorKind};

/// A reader may skip a record whose tag has this bit, and must refuse any other that it does not know.
pub(crate) const OPTIONAL: u16 = 0x8000;

pub(crate) const MALFORMED: Error = Error::new(ErrorKind::Corrupt, "the stored bytes hold a malformed record");

/// What a reader does with a tag that it does not know.
pub(crate) fn skip_unknown(tag: u16) -> Result<(), Error> {
    if tag & OPTIONAL != 0 {
        return Ok(());
    }
    Err(Error::new(ErrorKind::TooNew, "the stored bytes are from a later release: they need record").with(tag.into()))
}

/// Writes into a buffer, and goes on counting when that is full, so an empty one measures.
pub(crate) struct Writer<'a> {
    buffer: &'a mut [u8],
    len: usize,
}

impl<'a> Writer<'a> {
    pub const fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, len: 0 }
    }

    pub const fn len(&self) -> usize {
        self.len
    }

    #[inline(never)]
    pub fn bytes(&mut self, bytes: &[u8]) {
        for (slot, byte) in self.buffer.get_mut(self.len..).unwrap_or_default().iter_mut().zip(bytes) {
            *slot = *byte;
        }
        self.len = self.len.saturating_add(bytes.len());
    }

    /// Most of a snapshot is these, and it is measured several times for each that it is written.
    pub fn words(&mut self, words: &[u64]) {
        let room = self.buffer.get_mut(self.len..).unwrap_or_default();
        room.as_chunks_mut().0.iter_mut().zip(words).for_each(|(slot, word)| *slot = word.to_le_bytes());
        self.len = self.len.saturating_add(size_of_val(words));
    }

    /// Begins a record whose `length` bytes follow.
    pub fn begin(&mut self, tag: u16, mut length: usize) {
        self.bytes(&tag.to_le_bytes());
        while length >= 0x80 {
            self.bytes(&[length as u8 | 0x80]);
            length >>= 7;
        }
        self.bytes(&[length as u8]);
    }

    /// Writes a record whose value is whatever `value` writes.
    pub fn record(&mut self, tag: u16, value: &dyn Fn(&mut Writer)) {
        self.begin(tag, measure(value));
        value(self);
    }

    pub fn u32(&mut self, value: u32) {
        self.bytes(&value.to_le_bytes());
    }

    pub fn i64(&mut self, value: i64) {
        self.bytes(&value.to_le_bytes());
    }

    pub fn f64(&mut self, value: f64) {
        self.bytes(&value.to_le_bytes());
    }

    /// What has been written from `start` on, or nothing if it did not all fit.
    pub fn since(&self, start: usize) -> &[u8] {
        self.buffer.get(start..self.len).unwrap_or_default()
    }
}

/// The number of bytes that `content` writes.
pub(crate) fn measure(content: &dyn Fn(&mut Writer)) -> usize {
    let mut writer = Writer::new(&mut []);
    content(&mut writer);
    writer.len
}

/// Writes `content` to the start of `buffer` if it all fits, and gives its length.
pub(crate) fn fill(buffer: &mut [u8], content: &dyn Fn(&mut Writer)) -> Result<usize, Error> {
    let length = measure(content);
    if length > buffer.len() {
        return Err(Error::new(ErrorKind::TooSmall, "the buffer's length must be at least").with(length));
    }
    content(&mut Writer::new(buffer));
    Ok(length)
}

#[cfg(feature = "alloc")]
pub(crate) fn to_vec(content: &dyn Fn(&mut Writer)) -> alloc::vec::Vec<u8> {
    let mut bytes = alloc::vec![0; measure(content)];
    content(&mut Writer::new(&mut bytes));
    bytes
}

/// The records in some bytes, as tags and values. They end early at one that is malformed, which is left unread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Records<'a>(pub &'a [u8]);

impl<'a> Records<'a> {
    /// The value of each of `tags`, which is empty where there is none. Any other record must be optional.
    pub fn values<const N: usize>(self, tags: [u16; N]) -> Result<[Fields<'a>; N], Error> {
        let mut values = [Fields(&[]); N];
        for (tag, value) in self {
            match values.iter_mut().zip(tags).find(|&(_, known)| known == tag) {
                Some((place, _)) => *place = Fields(value),
                None => skip_unknown(tag)?,
            }
        }
        Ok(values)
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = (u16, &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let (tag, mut rest) = self.0.split_first_chunk()?;
        let mut length = 0usize;
        for shift in [0, 7, 14, 21] {
            let (&byte, after) = rest.split_first()?;
            (length, rest) = (length | usize::from(byte & 0x7f) << shift, after);
            if byte < 0x80 {
                let (value, after) = rest.split_at_checked(length)?;
                self.0 = after;
                return Some((u16::from_le_bytes(*tag), value));
            }
        }
        None
    }
}

/// The little-endian fields of a record's value. Fields are only ever added at the end, so one beyond it is 0.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a>(pub &'a [u8]);

impl Fields<'_> {
    fn take<const N: usize>(&mut self) -> [u8; N] {
        let (field, rest) = self.0.split_first_chunk().unwrap_or((&[0; N], &[]));
        self.0 = rest;
        *field
    }

    pub fn u32(&mut self) -> u32 {
        u32::from_le_bytes(self.take())
    }

    pub fn i64(&mut self) -> i64 {
        i64::from_le_bytes(self.take())
    }

    pub fn f64(&mut self) -> f64 {
        f64::from_le_bytes(self.take())
    }

    /// Reads as many words as there are `cells`.
    pub fn fill(mut self, cells: &mut [u64]) {
        cells.fill_with(|| self.i64() as u64);
    }

    pub const fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
