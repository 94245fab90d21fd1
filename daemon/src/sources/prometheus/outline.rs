//! Finds the selectors in PromQL, and the time that it averages over. It need not understand any more.

use trimtab_config::HumanDuration;

/// Words that are followed by a list of labels, and the others that are not a series although no `(` follows them.
const GROUPINGS: [&str; 6] = ["by", "without", "on", "ignoring", "group_left", "group_right"];
const KEYWORDS: [&str; 8] = ["and", "or", "unless", "bool", "atan2", "offset", "inf", "nan"];
const RATES: [&str; 3] = ["rate", "irate", "increase"];

#[derive(Debug, Default, PartialEq)]
pub struct Outline<'a> {
    /// But for those that look into the past, with `offset` or `@`.
    pub selectors: Vec<&'a str>,
    /// The longest range.
    pub window_ms: u32,
    /// Whether it calls a function that makes a rate of a counter.
    takes_rate: bool,
    /// Whether it reads a series without a range, as one does a gauge.
    takes_value: bool,
}

impl<'a> Outline<'a> {
    pub fn of(query: &'a str) -> Self {
        let (mut outline, mut rest) = (Self::default(), skip_space(query));
        while let Some(first) = rest.chars().next() {
            let (word, after) = split_word(rest);
            let (word, next) = (word.to_lowercase(), skip_space(after));
            let is_call = next.starts_with('(') || ["by", "without"].contains(&&*split_word(next).0.to_lowercase());
            outline.takes_rate |= is_call && RATES.contains(&&*word);
            rest = skip_space(match first {
                '"' | '\'' | '`' => past_text(rest),
                '[' => outline.range(rest),
                '{' => outline.selector(rest, rest),
                _ if word.is_empty() => &rest[first.len_utf8()..],
                _ if GROUPINGS.contains(&&*word) && next.starts_with('(') => past(next, ')'),
                _ if is_call || first.is_ascii_digit() || first == '.' => after,
                _ if GROUPINGS.contains(&&*word) || KEYWORDS.contains(&&*word) => after,
                _ => outline.selector(rest, after),
            });
        }
        outline
    }

    /// Whether it is made of counters' rates alone.
    pub const fn is_rate(&self) -> bool {
        self.takes_rate && !self.takes_value
    }

    /// Notes the one that begins at `from`, whose name ends at `after`, and gives what follows it.
    fn selector(&mut self, from: &'a str, after: &'a str) -> &'a str {
        let rest = if skip_space(after).starts_with('{') { past(after, '}') } else { after };
        let (selector, next) = (&from[..from.len() - rest.len()], skip_space(rest));
        self.takes_value |= !next.starts_with('[');
        let next = if next.starts_with('[') { skip_space(past(next, ']')) } else { next };
        if next.starts_with('@') || split_word(next).0.eq_ignore_ascii_case("offset") {
            return next;
        }
        if !self.selectors.contains(&selector) {
            self.selectors.push(selector);
        }
        rest
    }

    fn range(&mut self, from: &'a str) -> &'a str {
        let range = from[1..].split([':', ']']).next().and_then(|range| range.trim().parse::<HumanDuration>().ok());
        self.window_ms = self.window_ms.max(range.and_then(|range| range.0.as_millis().try_into().ok()).unwrap_or(0));
        past(from, ']')
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|it: char| !it.is_ascii_alphanumeric() && !"_:.".contains(it)).unwrap_or(text.len()))
}

/// Comments are space too.
fn skip_space(mut text: &str) -> &str {
    while let Some(comment) = text.trim_start().strip_prefix('#') {
        text = comment.split_once('\n').map_or("", |(_, rest)| rest);
    }
    text.trim_start()
}

/// What follows the first `end` that is not in quotes.
fn past(mut text: &str, end: char) -> &str {
    while let Some(at) = text.find([end, '"', '\'', '`']) {
        match text[at..].strip_prefix(end) {
            Some(rest) => return rest,
            None => text = past_text(&text[at..]),
        }
    }
    ""
}

fn past_text(text: &str) -> &str {
    let mut characters = text.chars();
    let quote = characters.next();
    while let Some(character) = characters.next().filter(|&character| Some(character) != quote) {
        if character == '\\' && quote != Some('`') {
            characters.next();
        }
    }
    characters.as_str()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_are_told_from_functions_labels_and_text() {
        for (query, selectors, window_s) in [
            ("cpu", &["cpu"][..], 0),
            (r#"avg(rate(a:b{c="}\"", d='['}[1m30s])) / 1e3"#, &[r#"a:b{c="}\"", d='['}"#], 90),
            (
                "sum BY (pod) (a) / on (pod) group_left (x) max without(y)(b {c=`\\`}) > bool .5",
                &["a", "b {c=`\\`}"],
                0,
            ),
            (r#"label_replace({"a.b"}, "x", "y{", "", "") or vector(0) # not_this"#, &[r#"{"a.b"}"#], 0),
            ("max_over_time(sum(rate(a[1m]))[5m:10s]) and a < Inf", &["a"], 300),
            ("rate(a[1m]) / rate(b[1h] offset 1w) + c @ end()", &["a"], 60),
            ("é[\"", &[], 0),
        ] {
            let outline = Outline::of(query);
            assert_eq!((&outline.selectors[..], outline.window_ms), (selectors, window_s * 1000), "{query}");
        }
    }

    #[test]
    fn a_rate_is_told_from_a_gauge() {
        for query in ["sum(rate(a[1m]))", "sum by (b) (increase (a[5m])) / 300", "irate(a[1m]) or vector(0)"] {
            assert!(Outline::of(query).is_rate(), "{query}");
        }
        for query in ["rate", "avg_over_time(a[1m])", r#"a{b="rate(c[1m])"}"#, "depth + rate(a[1m])"] {
            assert!(!Outline::of(query).is_rate(), "{query}");
        }
    }
}
