//! Values in the configuration that have a form of their own. No message repeats one that may hold a secret.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use trimtab_config::{HumanDuration, Value};

/// A program and its arguments.
pub struct Words(pub String, pub Vec<String>);

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let wrong = "a command must be a list such as [redis-cli, llen, mail], since no shell splits it";
        match Texts::deserialize(deserializer)? {
            Texts::List(mut words) if words.first().is_some_and(|name| !name.is_empty()) => {
                Ok(Self(words.remove(0), words))
            }
            _ => Err(de::Error::custom(wrong)),
        }
    }
}

/// One text or a list of them. An item keeps its spelling, even if it looks like a number.
pub enum Texts {
    One(String),
    List(Vec<String>),
}

impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextsVisitor)
    }
}

struct TextsVisitor;

impl<'de> Visitor<'de> for TextsVisitor {
    type Value = Texts;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_str<E>(self, text: &str) -> Result<Texts, E> {
        Ok(Texts::One(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Texts, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Texts::List)
    }
}

/// A duration above zero.
#[derive(Clone, Copy)]
pub struct Period(pub std::time::Duration);

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let HumanDuration(period) = HumanDuration::deserialize(deserializer)?;
        if period.is_zero() { Err(de::Error::custom("this duration must be above 0")) } else { Ok(Self(period)) }
    }
}

/// Bytes, written as a number or with a unit.
pub struct Size(pub u64);

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (Value::Number(_, text) | Value::Text(text)) = Value::deserialize(deserializer)? else {
            return Err(de::Error::custom("expected a size such as 16MiB"));
        };
        bytes(&text).map(Self).ok_or_else(|| de::Error::custom(format!("expected a size such as 16MiB, got {text}")))
    }
}

fn bytes(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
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
        let sizes = ["4096", "16MiB", "1.5 GB", "64Ki", "2mb"].map(bytes);
        assert_eq!(sizes, [4096, 16 << 20, 1_500_000_000, 64 << 10, 2_000_000].map(Some));
        assert_eq!(["", "MiB", "-1", "1,5MB", "3 pages"].map(bytes), [None; 5]);
    }
}
