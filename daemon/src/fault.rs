//! Why something outside the daemon did not answer as it should.

use std::error::Error;
use std::fmt;

/// The longest quotation, in characters: about two lines of a terminal.
const MAX_QUOTED: usize = 240;
/// A shorter text is more likely a word such as `scale` than a secret, and hiding it would garble the quotation.
const SHORTEST_SECRET: usize = 6;

/// A failure in the daemon's own words, which hold no secret and may be served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    summary: String,
    /// What a program or a server said. It is logged and never served.
    quotation: Option<String>,
}

impl Fault {
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), quotation: None }
    }

    /// `what` went wrong because of the innermost cause of `error`, which is the one that says something.
    pub fn caused(what: impl fmt::Display, error: &(dyn Error + 'static)) -> Self {
        let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
        Self::new(format!("{what}: {cause}"))
    }

    /// Adds what the other side said, less any of `secrets` that it repeated.
    pub fn quoting<'a>(self, said: &str, secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let mut secrets: Vec<_> = secrets.into_iter().filter(|secret| secret.len() >= SHORTEST_SECRET).collect();
        // Hiding a short one first would break up a longer one that holds it.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let said = secrets.into_iter().fold(said.to_owned(), |said, secret| said.replace(secret, "[hidden]"));
        let last_line = said.trim().lines().next_back();
        Self { quotation: last_line.map(|line| line.chars().take(MAX_QUOTED).collect()), ..self }
    }

    /// Says where the fault lies.
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self { summary: format!("{place}: {}", self.summary), ..self }
    }

    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The summary and the quotation, for the daemon's own messages.
    pub fn in_full(&self) -> String {
        match &self.quotation {
            Some(quotation) => format!("{}; it said: {quotation}", self.summary),
            None => self.summary.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quotation_is_the_last_line_without_secrets() {
        let fault = Fault::new("failed")
            .quoting("usage\nscale: bad hunter2-and-more\n", ["scale", "hunter2", "hunter2-and-more"]);
        assert_eq!(fault.in_full(), "failed; it said: scale: bad [hidden]");
        assert_eq!(fault.summary(), "failed");
        assert_eq!(Fault::new("failed").quoting(" \n", []).in_full(), "failed");
    }
}
