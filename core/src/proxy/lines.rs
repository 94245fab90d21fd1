//! The text that both sides send: a heading, a name and its values on each line, and `end`.

use core::str::FromStr;

use crate::error::{Error, ErrorKind};
use crate::text::Text;

pub(super) const MALFORMED: Error = Error::new(ErrorKind::Corrupt, "a line has a value that does not fit its name");

/// The lines between the heading and `end`, each as its name and the rest.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Lines<'a>(&'a [u8]);

impl<'a> Lines<'a> {
    /// `heading` ends in its version. `other` says what the text should have been.
    pub fn open(text: &'a [u8], heading: &str, other: &'static str) -> Result<Self, Error> {
        let (mut lines, (name, version)) = (Self(text.trim_ascii()), word(heading.as_bytes()));
        match lines.next() {
            Some(first) if first == (name, version) => {}
            Some((found, _)) if found == name => {
                return Err(Error::new(ErrorKind::TooNew, "the other side has a later version of the format"));
            }
            _ => return Err(Error::new(ErrorKind::Corrupt, other)),
        }
        let is_whole = lines.last().is_some_and(|(name, _)| name == b"end");
        is_whole
            .then_some(lines)
            .ok_or(Error::new(ErrorKind::Truncated, "the text is cut short: it lacks its end line"))
    }

    /// The rest of each `worker` line, after its index.
    pub fn workers(self) -> impl Iterator<Item = Result<(u32, &'a [u8]), Error>> {
        let lines = self.filter(|(name, _)| *name == b"worker").map(|(_, values)| word(values));
        lines.map(|(index, rest)| Ok((value(index)?, rest)))
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = (&'a [u8], &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let (line, rest) = cut(Some(self.0).filter(|text| !text.is_empty())?, b'\n');
        self.0 = rest;
        Some(word(line))
    }
}

fn cut(text: &[u8], separator: u8) -> (&[u8], &[u8]) {
    let at = text.iter().position(|&byte| byte == separator).unwrap_or(text.len());
    (text.get(..at).unwrap_or_default(), text.get(at + 1..).unwrap_or_default())
}

pub(super) fn word(line: &[u8]) -> (&[u8], &[u8]) {
    let (first, rest) = cut(line.trim_ascii(), b' ');
    (first, rest.trim_ascii())
}

pub(super) fn value<T: FromStr>(text: &[u8]) -> Result<T, Error> {
    core::str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or(MALFORMED)
}

/// Writes the heading, and the lines that have a value.
pub(super) fn begin(text: &mut Text, heading: &str, lines: &[(&str, Option<u64>)]) {
    text.put(heading).put("\n");
    for (name, value) in lines.iter().filter_map(|&(name, value)| Some((name, value?))) {
        text.put(name).put(" ").whole(value).put("\n");
    }
}
