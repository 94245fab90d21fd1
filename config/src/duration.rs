//! Durations as people write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::error::Error;
use crate::node::{Node, Value};

/// Each unit's milliseconds and names, of which the first is the one that is written.
const UNITS: [(u64, &[&str]); 6] = [
    (604_800_000, &["w", "wk", "wks", "week", "weeks"]),
    (86_400_000, &["d", "day", "days"]),
    (3_600_000, &["h", "hr", "hrs", "hour", "hours"]),
    (60_000, &["m", "min", "mins", "minute", "minutes"]),
    (1000, &["s", "sec", "secs", "second", "seconds"]),
    (1, &["ms", "msec", "msecs", "millis", "millisecond", "milliseconds"]),
];
const LONGEST_TEXT: usize = 64;
/// Doubles hold every whole number up to this.
const LONGEST_MS: f64 = (1u64 << 53) as f64;

/// A duration in whole milliseconds: `500ms`, `1.5m`, `1h30m`, `5 min` or a number of seconds.
///
/// ```
/// let window: trimtab_config::HumanDuration = "90 min".parse()?;
/// assert_eq!((window.0.as_secs(), window.to_string().as_str()), (5400, "1h30m"));
/// # Ok::<(), trimtab_config::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HumanDuration(pub Duration);

impl TryFrom<&Node> for HumanDuration {
    type Error = Error;

    fn try_from(node: &Node) -> Result<Self, Error> {
        let exact = match &node.value {
            Value::Text(text) | Value::Number(_, text) => milliseconds(text.trim()),
            _ => None,
        };
        let exact = exact.ok_or_else(|| node.expected("a duration such as 500ms, 90s, 5m or 1h30m"))?;
        let rounded = exact.round_ties_even();
        let problem = if exact < 0.0 {
            format!("a duration cannot be negative, got {}", node.value)
        } else if exact > LONGEST_MS {
            "the duration is too long".to_owned()
        } else if exact > 0.0 && rounded == 0.0 {
            format!("{} is shorter than a millisecond", node.value)
        } else {
            return Ok(Self(Duration::from_millis(rounded as u64)));
        };
        Err(Error::new(problem).at(node.line))
    }
}

impl FromStr for HumanDuration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::try_from(&Value::Text(text.to_owned()).into())
    }
}

fn milliseconds(text: &str) -> Option<f64> {
    let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if text.len() > LONGEST_TEXT || !rest.starts_with(is_decimal) {
        return None;
    }
    let (seconds, exponent) = rest.split_once(['e', 'E']).unwrap_or((rest, "0"));
    if let Some(total) = exponent.parse::<i16>().ok().and_then(|exponent| shifted(seconds, i32::from(exponent) + 3)) {
        return Some(sign * total);
    }
    let mut total = 0.0;
    while !rest.is_empty() {
        let number = take(&mut rest, is_decimal);
        let unit = take(&mut rest, |character| character.is_ascii_alphabetic());
        // A capital M could mean months.
        let &(size, _) = UNITS.iter().find(|(_, names)| unit != "M" && names.contains(&&*unit.to_ascii_lowercase()))?;
        total += if size == 1 { shifted(number, 0)? } else { shifted(number, 3)? * (size / 1000) as f64 };
    }
    Some(sign * total)
}

fn is_decimal(character: char) -> bool {
    character.is_ascii_digit() || character == '.'
}

/// `number` times ten to the `exponent`, which multiplying would round twice.
fn shifted(number: &str, exponent: i32) -> Option<f64> {
    format!("{number}e{exponent}").parse().ok()
}

/// Takes the characters that `belongs` accepts from the start of `rest`, and drops the spaces after them.
fn take<'a>(rest: &mut &'a str, belongs: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|character| !belongs(character)).unwrap_or(rest.len()));
    *rest = after.trim_start();
    taken
}

/// The short, exact form that is read back: `90s`, `5m`, `1h30m`, `1500ms`.
impl fmt::Display for HumanDuration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut ms = self.0.as_millis();
        if ms == 0 {
            return formatter.pad("0s");
        }
        // People count long times in days, not weeks.
        let units = UNITS.iter().skip(1).map(|&(size, names)| (u128::from(size), names[0]));
        let (size, name) = units.clone().find(|(size, _)| ms.is_multiple_of(*size)).unwrap_or((1, "ms"));
        let too_many = match name {
            "ms" => 10_000,
            "s" => 100,
            _ => 60,
        };
        if ms / size < too_many {
            return formatter.pad(&format!("{}{name}", ms / size));
        }
        let mut text = String::new();
        for (size, name) in units {
            if ms >= size {
                text += &format!("{}{name}", ms / size);
            }
            ms %= size;
        }
        formatter.pad(&text)
    }
}
