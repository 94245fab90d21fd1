//! A policy and a duration as fields of a larger configuration.
#![cfg(feature = "serde")]

use std::collections::BTreeMap;

use trimtab_config::{HumanDuration, Node, read, translate};

const POLICY: &str = "\
max: 40
down:
  window: 2 min
rules:
  - queue:
      backlog: depth
      rate: arrivals
      capacity: 2.5
      drain: 30
      lag:
";

fn inline(policy: &str) -> Node {
    let indented: String = policy.lines().map(|line| format!("  {line}\n")).collect();
    let mut config: BTreeMap<String, Node> = serde_saphyr::from_str(&format!("other: 1\npolicy:\n{indented}")).unwrap();
    config.remove("policy").unwrap()
}

#[test]
fn an_inline_policy_is_the_policy_of_its_own_file() {
    assert_eq!(translate(&inline(POLICY)).unwrap().policy, read(POLICY.as_bytes()).unwrap().policy);
}

#[test]
fn errors_have_the_lines_of_the_larger_file() {
    let error = |from, to| translate(&inline(&POLICY.replace(from, to))).unwrap_err().to_string();
    assert_eq!(error("down", "dwon"), "line 4: dwon: unknown key; did you mean down?");
    assert_eq!(error("2.5", "0"), "line 10: rules[0].queue.capacity: must be a finite number above 0");
}

#[test]
fn a_duration_is_text_or_seconds() {
    let durations: Vec<HumanDuration> = serde_saphyr::from_str("[1m30s, 90, 90.0]").unwrap();
    assert_eq!(durations, ["90s".parse().unwrap(); 3]);
    assert!(serde_saphyr::from_str::<HumanDuration>("soon").unwrap_err().to_string().contains("expected a duration"));
}
