//! Values that have a form of their own.

use std::fmt;
use std::time::Duration;

use serde::Deserialize;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, Deserializer, SeqAccess, Visitor};

use crate::duration::HumanDuration;

/// A program and its arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Words(pub String, pub Vec<String>);

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(WordsVisitor)
    }
}

struct WordsVisitor;

impl<'de> Visitor<'de> for WordsVisitor {
    type Value = Words;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a command as a list such as [redis-cli, llen, mail], since no shell splits it")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut words: A) -> Result<Words, A::Error> {
        let name = words.next_element::<String>()?.filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| de::Error::custom("a command must begin with a program"))?;
        Ok(Words(name, Vec::deserialize(SeqAccessDeserializer::new(words))?))
    }
}

/// A duration above zero.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Period(pub Duration);

impl Period {
    pub(super) const fn seconds<const SECONDS: u64>() -> Self {
        Self(Duration::from_secs(SECONDS))
    }
}

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let HumanDuration(period) = text.parse().map_err(|error| format!("{error}"))?;
        if period.is_zero() { Err("this duration must be above 0".into()) } else { Ok(Self(period)) }
    }
}

/// Bytes, written as a number or with a unit.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Size(pub u64);

impl TryFrom<String> for Size {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        bytes(&text).map(Self).ok_or("expected a size such as 16MiB")
    }
}

fn bytes(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let scale = match unit.trim().to_ascii_lowercase().trim_end_matches('b') {
        "" => 1,
        "k" => 1_000,
        "m" => 1_000_000,
        "g" => 1_000_000_000,
        "ki" => 1 << 10,
        "mi" => 1 << 20,
        "gi" => 1 << 30,
        _ => return None,
    };
    number.trim().parse::<f64>().ok().filter(|&number| number >= 0.0).map(|number| (number * f64::from(scale)) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        let sizes = ["4096", "16MiB", "1.5 GB", "64Ki", "2mb", "1e6"].map(bytes);
        assert_eq!(sizes, [4096, 16 << 20, 1_500_000_000, 64 << 10, 2_000_000, 1_000_000].map(Some));
        assert_eq!(["", "MiB", "-1", "1,5MB", "3 pages"].map(bytes), [None; 5]);
    }
}
