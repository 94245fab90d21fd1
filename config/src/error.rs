//! Why a document was refused.

use std::fmt;

/// A refusal. It reads `line 7: rules[0].total.metric: is required`, less whatever is not known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    line: Option<u32>,
    field: Option<String>,
    problem: String,
}

impl Error {
    /// A refusal that has no place yet.
    pub fn new(problem: impl Into<String>) -> Self {
        Self { line: None, field: None, problem: problem.into() }
    }

    /// The same refusal at another line, or at none.
    pub fn at(self, line: Option<u32>) -> Self {
        Self { line, ..self }
    }

    /// The same refusal, seen from what holds its field under `path`.
    pub fn under(self, path: &str) -> Self {
        let field = match self.field {
            field if path.is_empty() => field,
            Some(field) if field.starts_with('[') => Some(format!("{path}{field}")),
            Some(field) => Some(format!("{path}.{field}")),
            None => Some(path.to_owned()),
        };
        Self { field, ..self }
    }

    /// The line of the field, counted from 1. For a field that is missing, it is the line of what should hold it.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    /// The path of the field, such as `rules[0].total.metric`.
    pub fn field(&self) -> Option<&str> {
        self.field.as_deref()
    }

    /// What is wrong, without the line and the field.
    pub fn problem(&self) -> &str {
        &self.problem
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(formatter, "line {line}: ")?;
        }
        if let Some(field) = &self.field {
            write!(formatter, "{field}: ")?;
        }
        formatter.write_str(&self.problem)
    }
}

impl std::error::Error for Error {}

/// Having no heap, the core gives its field only as the start of `field: problem`.
impl From<trimtab::Error> for Error {
    fn from(error: trimtab::Error) -> Self {
        let message = error.to_string();
        let parts = message.split_once(": ").filter(|(field, _)| !field.contains(' '));
        let (field, problem) = parts.unwrap_or(("", &message));
        Self::new(problem).under(field)
    }
}

/// [`Error::under`] for a result.
pub trait Under {
    /// Puts `path` before the field of a refusal.
    fn under(self, path: &str) -> Self;
}

impl<T> Under for Result<T, Error> {
    fn under(self, path: &str) -> Self {
        self.map_err(|error| error.under(path))
    }
}

/// Refuses `field` unless the condition holds.
pub(crate) fn require(holds: bool, field: &str, problem: impl fmt::Display) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::new(problem.to_string()).under(field)) }
}

/// A user's text as a message may hold it: short, and on one line.
pub(crate) fn brief(text: &str) -> String {
    const MAX_CHARACTERS: usize = 60;
    let mut characters = text.chars();
    let mut shown = String::new();
    for character in characters.by_ref().take(MAX_CHARACTERS) {
        match character {
            '\'' | '"' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    if characters.next().is_some() { shown + "..." } else { shown }
}
