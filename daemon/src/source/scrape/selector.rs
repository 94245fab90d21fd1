//! Picks series as a PromQL selector does, such as `requests_total{proxy="web", code=~"5.."}`.

use regex_lite::Regex;

use super::exposition::{Cursor, Sample};

enum Test {
    Equals(String),
    Matches(Regex),
}

struct Matcher {
    label: String,
    test: Test,
    negated: bool,
}

pub struct Selector {
    pub name: String,
    matchers: Vec<Matcher>,
}

impl Selector {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (mut cursor, mut written) = (Cursor(text.trim()), Vec::new());
        let name = cursor.series(|label, cursor| {
            let operator = ["=~", "!~", "!=", "="].into_iter().find(|operator| cursor.eat(operator))?;
            cursor.quoted().map(|value| written.push((label, operator, value)))
        });
        let name = name
            .filter(|_| cursor.0.is_empty())
            .ok_or(r#"must be like name or name{label="value"}, with no function"#)?;
        let mut matchers = Vec::new();
        for (label, operator, value) in written {
            let test = match operator.ends_with('~') {
                true => {
                    Test::Matches(Regex::new(&format!("^(?s:{value})$")).map_err(|error| format!("{label}: {error}"))?)
                }
                false => Test::Equals(value.into_owned()),
            };
            matchers.push(Matcher { label: label.into_owned(), test, negated: operator.starts_with('!') });
        }
        Ok(Self { name: name.into_owned(), matchers })
    }

    pub fn matches(&self, sample: &Sample) -> bool {
        let holds = |matcher: &Matcher| match &matcher.test {
            Test::Equals(value) => sample.label(&matcher.label) == value,
            Test::Matches(pattern) => pattern.is_match(sample.label(&matcher.label)),
        };
        sample.name == self.name && self.matchers.iter().all(|matcher| holds(matcher) != matcher.negated)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_means_what_it_does_in_promql() {
        let sample = Sample { name: "a:b".into(), labels: vec![("code".into(), "503".into())], value: 1.0 };
        let matches = |text| Selector::parse(text).unwrap().matches(&sample);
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
