//! Picks series as a PromQL selector does, such as `requests_total{proxy="web", code=~"5.."}`.

use regex_lite::Regex;

use super::Cursor;
use crate::error::Error;

#[derive(Clone, Debug)]
enum Test {
    Equals(String),
    Matches(Regex),
}

#[derive(Clone, Debug)]
struct Matcher {
    label: String,
    test: Test,
    negated: bool,
}

/// A name, and tests of labels.
#[derive(Clone, Debug)]
pub struct Selector {
    pub text: String,
    pub name: String,
    matchers: Vec<Matcher>,
}

impl PartialEq for Selector {
    fn eq(&self, other: &Self) -> bool {
        (&self.text, &self.name) == (&other.text, &other.name)
    }
}

impl Selector {
    /// Refuses what is not a plain selector, such as a query.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (mut cursor, mut written) = (Cursor(text.trim()), Vec::new());
        let name = cursor.series(|label, cursor| {
            let operator = ["=~", "!~", "!=", "="].into_iter().find(|operator| cursor.eat(operator))?;
            cursor.quoted().map(|value| written.push((label, operator, value)))
        });
        let name = name
            .filter(|_| cursor.0.is_empty())
            .ok_or_else(|| Error::new(r#"must be like name or name{label="value"}, with no function"#))?;
        let mut matchers = Vec::new();
        for (label, operator, value) in written {
            let test = match operator.ends_with('~') {
                true => Test::Matches(
                    Regex::new(&format!("^(?s:{value})$")).map_err(|error| Error::new(format!("{label}: {error}")))?,
                ),
                false => Test::Equals(value.into_owned()),
            };
            matchers.push(Matcher { label: label.into_owned(), test, negated: operator.starts_with('!') });
        }
        Ok(Self { text: text.into(), name: name.into_owned(), matchers })
    }

    /// `label` gives the value of each label, which is empty if the series lacks it.
    pub fn matches<'a>(&self, name: &str, label: impl Fn(&str) -> &'a str) -> bool {
        let holds = |matcher: &Matcher| match &matcher.test {
            Test::Equals(value) => label(&matcher.label) == value,
            Test::Matches(pattern) => pattern.is_match(label(&matcher.label)),
        };
        name == self.name && self.matchers.iter().all(|matcher| holds(matcher) != matcher.negated)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_means_what_it_does_in_promql() {
        let matches =
            |text| Selector::parse(text).unwrap().matches("a:b", |label| if label == "code" { "503" } else { "" });
        for text in
            ["a:b", r#"a:b{code="503"}"#, r#"a:b{code=~"4..|5\\d+", job=""}"#, r#"{"a:b", code!~"50", job!="x"}"#]
        {
            assert!(matches(text), "{text}");
        }
        for text in ["a", r#"a:b{code="50"}"#, r#"a:b{code=~"5|x"}"#, r#"a:b{code!="503"}"#, r#"a:b{job=~".+"}"#] {
            assert!(!matches(text), "{text}");
        }
    }

    #[test]
    fn a_query_is_not_a_selector() {
        for text in ["", "sum(a)", "a[1m]", "a + b", "a{b}", "a{b=c}", r#"a{b=~"("}"#, r#"{b="c"}"#] {
            assert!(Selector::parse(text).is_err(), "{text}");
        }
    }
}
