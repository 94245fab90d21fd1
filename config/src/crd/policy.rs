//! The schema of a native policy. It takes all that the reader takes, so the reader has the last word.

use serde_json::{Map, Value, json};
use trimtab::host::{KeyInfo, Kind};

use super::{KEEPS_UNKNOWN, one_of};

/// A number in quotes, with any unit or sign after it, such as `60%` or `2x`.
const NUMBER: &str = r"^\s*[-+]?\.?[0-9][0-9_.eE+-]*\s*[%xX×]?\s*$";
const DURATION: &str = r"^\s*[-+]?\.?[0-9]";

pub fn schema() -> Value {
    let rules = KeyInfo::rules().map(|(key, scope)| (key.name.to_owned(), described(section(scope, ""), key.doc)));
    let mut policy = described(section(KeyInfo::TOP, ""), "A native policy.");
    policy["properties"]["rules"] = json!({"type": "array", "items": one_of(rules.collect())});
    policy["required"] = json!(["max"]);
    policy
}

/// The keys of `scope` whose paths begin with `group`.
fn section(scope: u32, group: &str) -> Value {
    let mut properties = Map::new();
    for key in KeyInfo::within(scope) {
        let Some(name) = key.name.strip_prefix(group) else { continue };
        match name.split_once('.') {
            Some((inner, _)) => properties.entry(inner).or_insert_with(|| section(scope, &format!("{group}{inner}."))),
            None => properties.entry(name).or_insert(described(value(key.kind), key.doc)),
        };
    }
    json!({"type": "object", "properties": properties, KEEPS_UNKNOWN: true})
}

/// A schema cannot have two types, so a number that may be text has none. Its bounds and its pattern still hold.
fn value(kind: Kind) -> Value {
    match kind {
        Kind::Rule(scope) | Kind::Item(scope) => json!({"type": "array", "items": section(scope, "")}),
        Kind::Flag => json!({"type": "boolean"}),
        Kind::Count => json!({"x-kubernetes-int-or-string": true, "minimum": 0, "pattern": NUMBER}),
        Kind::Millis => json!({KEEPS_UNKNOWN: true, "minimum": 0, "pattern": DURATION}),
        Kind::Signed => json!({KEEPS_UNKNOWN: true, "pattern": NUMBER}),
        Kind::Amount | Kind::Positive => json!({KEEPS_UNKNOWN: true, "minimum": 0, "pattern": NUMBER}),
        Kind::Share => json!({KEEPS_UNKNOWN: true, "minimum": 0, "maximum": 1, "pattern": NUMBER}),
        Kind::Text | Kind::Metric => json!({KEEPS_UNKNOWN: true}),
        Kind::Choice(words) if words.starts_with(char::is_numeric) => json!({KEEPS_UNKNOWN: true}),
        Kind::Choice(words) => json!({"type": "string", "enum": words.split('|').collect::<Vec<_>>()}),
    }
}

/// The first sentence is enough for `kubectl explain`, and the whole must fit in the annotation of `kubectl apply`.
fn described(mut schema: Value, doc: &str) -> Value {
    let doc = doc.split_whitespace().collect::<Vec<_>>().join(" ");
    schema["description"] = doc.split_inclusive(". ").next().unwrap_or_default().trim_end().into();
    schema
}
