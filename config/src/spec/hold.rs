//! An operator's hold, as an annotation or a file in the state folder has it.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use crate::duration::HumanDuration;
use crate::error::{Error, brief};

pub const HOLD_ANNOTATION: &str = "trimtab.dev/hold";
const LONGEST: Duration = Duration::from_secs(365 * 86_400);
const LONGEST_TEXT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Hold {
    /// `None` keeps whatever count the fleet has.
    pub replicas: Option<u32>,
    pub until_unix_ms: i64,
}

impl Hold {
    /// How long a hold lasts unless it says.
    pub const USUAL: Duration = Duration::from_secs(3600);

    /// One that begins at `now_unix_ms`, and ends on a whole second.
    pub fn new(replicas: Option<u32>, length: Duration, now_unix_ms: i64) -> Result<Self, Error> {
        if replicas > Some(i32::MAX as u32) {
            return Err(Error::new(format!("a count must be at most {}", i32::MAX)));
        }
        if length.is_zero() || length > LONGEST {
            return Err(Error::new("a hold must last for some time, and at most a year"));
        }
        Ok(Self { replicas, until_unix_ms: (now_unix_ms + length.as_millis() as i64 + 999) / 1000 * 1000 })
    }

    /// Reads `[COUNT] [for DURATION | until TIME]`, `true` or `false`. Also gives whether the text says when it ends.
    pub fn read(text: &str, now_unix_ms: i64) -> Result<Option<(Self, bool)>, Error> {
        let unclear = || {
            let forms = "`true`, `9`, `for 2h`, `9 for 2h` or `9 until 2027-03-05T05:00:00Z`";
            Error::new(format!("expected a hold such as {forms}, got '{}'", brief(text)))
        };
        let short = Some(text).filter(|text| text.len() <= LONGEST_TEXT).ok_or_else(unclear)?;
        let words: Vec<_> =
            short.split([' ', '\t', '\r', '\n', ',', '=', '\u{feff}']).filter(|it| !it.is_empty()).collect();
        let is = |word: &str, key: &str| word.trim_start_matches('-').eq_ignore_ascii_case(key);
        let (replicas, rest) = match words[..] {
            [word] if is(word, "false") => return Ok(None),
            [word, ref rest @ ..] if is(word, "true") => (None, rest),
            [key, count, ref rest @ ..] if is(key, "replicas") => (Some(count), rest),
            [count, ref rest @ ..] if count.bytes().all(|byte| byte.is_ascii_digit()) => (Some(count), rest),
            ref rest => (None, rest),
        };
        let replicas = replicas.map(str::parse).transpose().map_err(|_| unclear())?;
        let length = match rest {
            [] => Self::USUAL,
            [key, length @ ..] if is(key, "for") => length.join(" ").parse::<HumanDuration>()?.0,
            [key, time @ ..] if is(key, "until") => {
                let until_unix_ms = time.join(" ").parse::<Timestamp>().map_err(|_| unclear())?.as_millisecond();
                return Ok(Some((Self { until_unix_ms, ..Self::new(replicas, Self::USUAL, 0)? }, true)));
            }
            // Without a unit, it may have been meant as a count.
            length @ [.., last] if replicas.is_none() && last.ends_with(char::is_alphabetic) => {
                length.join(" ").parse::<HumanDuration>().map_err(|_| unclear())?.0
            }
            _ => return Err(unclear()),
        };
        Ok(Some((Self::new(replicas, length, now_unix_ms)?, false)))
    }
}

/// The form that says when it ends, which is read back as the same hold at any time.
impl fmt::Display for Hold {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.replicas.iter().try_for_each(|count| write!(formatter, "{count} "))?;
        write!(formatter, "until {}", Timestamp::from_millisecond(self.until_unix_ms).unwrap_or(Timestamp::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: i64 = 1_804_216_320_000;

    #[test]
    fn a_hold_is_read_as_people_type_it_and_written_with_its_end() {
        for (text, written, is_dated) in [
            ("", "until 2027-03-05T04:12:00Z", false),
            ("True", "until 2027-03-05T04:12:00Z", false),
            ("0", "0 until 2027-03-05T04:12:00Z", false),
            ("2h", "until 2027-03-05T05:12:00Z", false),
            ("for 90 min", "until 2027-03-05T04:42:00Z", false),
            (" 9  for 2h\r\n", "9 until 2027-03-05T05:12:00Z", false),
            ("replicas=9,for=2h", "9 until 2027-03-05T05:12:00Z", false),
            ("--replicas 9 --for 2h", "9 until 2027-03-05T05:12:00Z", false),
            ("9 until 2020-01-01 01:00+01:00", "9 until 2020-01-01T00:00:00Z", true),
        ] {
            let (hold, dated) = Hold::read(text, NOW).unwrap().unwrap();
            assert_eq!((hold.to_string().as_str(), dated), (written, is_dated), "{text}");
            assert_eq!(Hold::read(written, 0).unwrap(), Some((hold, true)));
        }
        assert_eq!(Hold::read("false", NOW).unwrap(), None);
    }

    #[test]
    fn what_is_unclear_is_refused() {
        for text in
            ["nine", "-1", "9.5", "1.5", "9 2h", "2 hours", "for", "for 0s", "for 2y", "until 05:00", "4294967295"]
        {
            assert!(Hold::read(text, NOW).is_err(), "{text}");
        }
    }
}
