//! A parsed document, whichever parser made it.

use std::fmt;

use crate::error::{Error, brief};

/// A value, and where it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// The value.
    pub value: Value,
    /// Its line, counted from 1, if it came from text.
    pub line: Option<u32>,
}

/// What a document can hold.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Nothing. A key with this value counts as left out.
    Null,
    /// True or false.
    Bool(bool),
    /// A number, and its decimal form for a key that takes text or a duration.
    Number(f64, String),
    /// Text.
    Text(String),
    /// A list.
    List(Vec<Node>),
    /// Keys and values, in the order in which they were written.
    Map(Vec<Entry>),
    /// Something that no key takes, as a message should show it.
    Other(String),
}

/// A key and its value.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The key.
    pub key: String,
    /// The key's line. A nested value begins on a later one.
    pub line: Option<u32>,
    /// The value.
    pub node: Node,
}

impl Node {
    /// The value, if it is text.
    pub fn as_text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Entry> {
        match &self.value {
            Value::Map(entries) => entries.iter().find(|entry| entry.key == key),
            _ => None,
        }
    }

    pub(crate) fn expected(&self, wanted: &str) -> Error {
        Error::new(format!("expected {wanted}, got {}", self.value)).at(self.line)
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self { value, line: None }
    }
}

impl Value {
    pub(crate) fn whole(number: i128) -> Self {
        Self::Number(number as f64, number.to_string())
    }

    /// Spelt as Python spells it, so that a name which looks like a number is the same from either parser.
    pub(crate) fn real(number: f64) -> Self {
        let text = format!("{number:?}");
        let with_exponent =
            |(digits, exponent): (&str, &str)| Some(format!("{digits}e{:+03}", exponent.parse::<i16>().ok()?));
        Self::Number(number, text.split_once('e').and_then(with_exponent).unwrap_or(text))
    }
}

/// The value as a message shows it.
impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => formatter.write_str("nothing"),
            Self::Bool(flag) => flag.fmt(formatter),
            Self::Number(_, text) | Self::Other(text) => formatter.write_str(&brief(text)),
            Self::Text(text) => write!(formatter, "'{}'", brief(text)),
            Self::List(_) => formatter.write_str("a list"),
            Self::Map(_) => formatter.write_str("keys and values"),
        }
    }
}

/// What is left of the size that a tree may have. Whatever builds a tree charges each node to one, since shared
/// references let a small input stand for a huge or an endless tree.
#[derive(Clone, Debug, Default)]
pub struct Allowance {
    nodes: usize,
    bytes: usize,
}

impl Allowance {
    /// Many times the 2,048 settings that the core takes.
    const MOST_NODES: usize = 50_000;
    /// The deepest key, `rules[0].step.up.bands[0].above`, is at depth 7.
    const DEEPEST: usize = 32;
    /// The size of a file, and of all the text that it may expand to.
    pub(crate) const MOST_BYTES: usize = 4 << 20;

    /// Counts one node that lies `depth` levels down and holds `bytes` of text.
    pub fn charge(&mut self, depth: usize, bytes: usize) -> Result<(), Error> {
        (self.nodes, self.bytes) = (self.nodes + 1, self.bytes + bytes);
        if depth > Self::DEEPEST {
            Err(Error::new("the document is nested too deeply"))
        } else if self.nodes > Self::MOST_NODES || self.bytes > Self::MOST_BYTES {
            Err(Error::new("the document is too large: a policy's settings may number at most 2048"))
        } else {
            Ok(())
        }
    }
}
