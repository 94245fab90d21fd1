//! The words that Prometheus' text format and its selectors share. The fuzzer builds this file alone.

use std::borrow::Cow;

/// The rest of a line.
pub struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    /// Reads `name{...}` or `{"name", ...}` and gives the name. `label` reads what follows each label's name.
    pub fn series(&mut self, mut label: impl FnMut(Cow<'a, str>, &mut Self) -> Option<()>) -> Option<Cow<'a, str>> {
        let mut name = self.identifier().map(Cow::Borrowed);
        let ends_here = self.0.bytes().next().is_none_or(|next| next.is_ascii_whitespace());
        if !self.eat("{") {
            return name.filter(|_| ends_here);
        }
        while !self.eat("}") {
            match self.identifier() {
                Some(plain) => label(plain.into(), self)?,
                None => {
                    let quoted = self.quoted()?;
                    let is_name = name.is_none() && self.0.trim_ascii_start().starts_with([',', '}']);
                    if is_name { name = Some(quoted) } else { label(quoted, self)? }
                }
            }
            if !self.eat(",") && !self.0.starts_with('}') {
                return None;
            }
        }
        name
    }

    /// Passes over `token`, if that comes next.
    pub fn eat(&mut self, token: &str) -> bool {
        self.0 = self.0.trim_ascii_start();
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    /// Reads a text in double quotes.
    pub fn quoted(&mut self) -> Option<Cow<'a, str>> {
        let mut rest = self.eat("\"").then_some(self.0)?;
        let mut text = Cow::Borrowed("");
        loop {
            let (plain, after) = rest.split_at(rest.find(['"', '\\'])?);
            text += plain;
            let (unescaped, length) = match after.as_bytes() {
                [b'"', ..] => break self.0 = &after[1..],
                [_, b'n', ..] => ('\n', 2),
                [_, b'"', ..] => ('"', 2),
                [_, b'\\', ..] => ('\\', 2),
                // Prometheus keeps any other backslash as it stands.
                _ => ('\\', 1),
            };
            text.to_mut().push(unescaped);
            rest = &after[length..];
        }
        Some(text)
    }

    fn identifier(&mut self) -> Option<&'a str> {
        let rest = self.0.trim_ascii_start();
        let length =
            rest.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b':').count();
        let (word, rest) = rest.split_at(length);
        word.starts_with(|first: char| !first.is_ascii_digit()).then(|| self.0 = rest)?;
        Some(word)
    }
}
