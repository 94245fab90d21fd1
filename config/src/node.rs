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
    /// How a number or a flag was typed. `0170` stays that as a program's argument.
    pub(crate) spelling: Option<Box<str>>,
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

    /// Gives a refusal that has no line the line of its field, or of the nearest thing that holds it.
    pub fn locate(&self, error: Error) -> Error {
        let line = error.line().or_else(|| self.line_of(error.field()?)).or(self.line);
        error.at(line)
    }

    fn line_of(&self, field: &str) -> Option<u32> {
        let (node, line, rest) = if let Value::List(items) = &self.value {
            let (index, rest) = field.strip_prefix('[')?.split_once(']')?;
            let item = items.get(index.parse::<usize>().ok()?)?;
            (item, item.line, rest)
        } else {
            // A name may hold dots, so the longest key that fits is the one.
            let fitting = self.entries().iter().filter_map(|entry| {
                let rest =
                    field.strip_prefix(&entry.key).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
                Some((&entry.node, entry.line, rest?))
            });
            fitting.min_by_key(|(.., rest)| rest.len())?
        };
        node.line_of(rest.strip_prefix('.').unwrap_or(rest)).or(line)
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    /// The value of `key`, which is null if it is left out.
    pub(crate) fn child(&self, key: &str) -> &Self {
        static NULL: Node = Node { value: Value::Null, line: None, spelling: None };
        self.get(key).map_or(&NULL, |entry| &entry.node)
    }

    /// Text, or a number or a flag as it was typed.
    pub(crate) fn as_typed(&self) -> Option<&str> {
        self.as_text().or(self.spelling.as_deref())
    }

    pub(crate) fn expected(&self, wanted: &str) -> Error {
        Error::new(format!("expected {wanted}, got {}", self.value)).at(self.line)
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self { value, line: None, spelling: None }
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
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    nodes: usize,
    pub(crate) bytes: usize,
    /// The limit, as a user would put it.
    limit: &'static str,
}

/// That of a policy: many times the settings that the core takes.
impl Default for Allowance {
    fn default() -> Self {
        Self { nodes: 50_000, bytes: 4 << 20, limit: "a policy's settings may number at most 2048" }
    }
}

impl Allowance {
    /// That of a file of workloads or manifests: ten times what 10,000 workloads take.
    pub(crate) const WORKLOADS: Self =
        Self { nodes: 4_000_000, bytes: 64 << 20, limit: "with its aliases, it may have 4,000,000 values and 64 MiB" };
    /// The deepest key, an Autoscaler's `spec.policy.rules[0].step.up.bands[0].above`, is at depth 9.
    const MAX_DEPTH: usize = 64;

    /// Counts one node that lies `depth` levels down and holds `bytes` of text.
    pub fn charge(&mut self, depth: usize, bytes: usize) -> Result<(), Error> {
        if depth > Self::MAX_DEPTH {
            return Err(Error::new("the document is nested too deeply"));
        }
        let left = self.nodes.checked_sub(1).zip(self.bytes.checked_sub(bytes));
        (self.nodes, self.bytes) =
            left.ok_or_else(|| Error::new(format!("the document is too large: {}", self.limit)))?;
        Ok(())
    }
}
