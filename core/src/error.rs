//! Why a call was refused.

use crate::keys::{Key, NOT_A_CHOICE};
use crate::text::{Text, display};

const TERSE: &str = "is refused; trimtab check says why";

/// The sort of thing that was wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is unknown, misplaced, out of range or contradicts another.
    Policy,
    /// An observation does not fit the policy or itself.
    Observation,
    /// The memory or buffer given is too small.
    TooSmall,
    /// Stored bytes end early.
    Truncated,
    /// Stored bytes are damaged, or are not what was asked for.
    Corrupt,
    /// Stored bytes come from a later release.
    TooNew,
    /// A peer may not sync with a proxy.
    Forbidden,
    /// A proxy is following another sender's orders.
    Conflict,
}

/// One entry of a list in a policy: a rule, a limit or a band.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub opener: Key,
    pub index: u16,
}

/// Where in a policy a setting stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub rule: Option<Position>,
    pub item: Option<Position>,
}

/// A refusal, which names the field at fault. A refused call has changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    place: Place,
    key: Option<Key>,
    problem: &'static str,
    /// Ends the sentence that `problem` begins.
    number: Option<u32>,
}

impl Error {
    #[cold]
    pub(crate) const fn new(kind: ErrorKind, problem: &'static str) -> Self {
        Self { kind, place: Place { rule: None, item: None }, key: None, problem, number: None }
    }

    #[cfg_attr(feature = "terse", inline(always))]
    pub(crate) const fn setting(place: Place, key: Option<Key>, problem: &'static str) -> Self {
        // The linker then drops every problem's text.
        let problem = if cfg!(feature = "terse") { TERSE } else { problem };
        Self { kind: ErrorKind::Policy, place, key, problem, number: None }
    }

    pub(crate) fn with(self, number: usize) -> Self {
        Self { number: Some(u32::try_from(number).unwrap_or(u32::MAX)), ..self }
    }

    /// The sort of thing that was wrong.
    pub const fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Gives the message, such as `rules[0].target.value: must be above 0`, to `write` in pieces.
    pub fn describe(&self, write: &mut dyn FnMut(&str)) {
        let mut text = Text(write);
        let mut separator = "";
        if let Some(rule) = self.place.rule {
            text.put("rules[").whole(rule.index).put("].").put(rule.opener.name());
            separator = ".";
        }
        if let Some(item) = self.place.item {
            text.put(separator).put(item.opener.name()).put("[").whole(item.index).put("]");
            separator = ".";
        }
        if let Some(key) = self.key {
            text.put(separator).put(key.name());
            separator = ".";
        }
        text.put(if separator.is_empty() { "" } else { ": " }).put(self.problem);
        if let Some(number) = self.number.filter(|_| !cfg!(feature = "terse") || self.problem != TERSE) {
            text.put(" ").whole(number);
        } else if let Some(choices) = self.key.and_then(Key::choices).filter(|_| self.problem == NOT_A_CHOICE) {
            text.put(" ").put(choices);
        }
    }
}

impl core::fmt::Display for Error {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        display(formatter, |write| self.describe(write))
    }
}

impl core::error::Error for Error {}

#[cfg(feature = "defmt")]
impl defmt::Format for Error {
    fn format(&self, formatter: defmt::Formatter<'_>) {
        self.describe(&mut |piece| defmt::write!(formatter, "{=str}", piece));
    }
}
