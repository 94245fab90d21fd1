//! Prints `docs/reference/keys.md` from the core's table of keys.

use trimtab::host::{KEYS, KeyInfo, Kind};

const INTRODUCTION: &str = "\
<!-- Generated from core/src/keys/table.rs by `make keys`: do not edit. -->
# Keys

This page lists every key of a [policy](policies.md). A dot stands for nesting, so `up.window` is `up: {window: ...}`,
and `[]` stands for an entry of a list.

The last column is the key's name in a list of settings. There `up_window` is `set::up_window` in [Rust](rust.md) and
`TRIMTAB_SET_UP_WINDOW` in [C](c.md), and durations are in milliseconds.
";

const IMPORTED: &str = "
## Keys that importers write

Another autoscaler's file is translated into these keys, and `trimtab export FILE --format json` shows the result. A
policy that is written by hand needs none of them.
";

const TOP: u32 = KeyInfo::TOP;

/// What the identifiers of the peers' rules and keys begin with.
const PEERS: [&str; 6] = ["aws", "cron", "hpa", "keda", "knative", "kubernetes"];

type Key = &'static KeyInfo;

fn is_imported(key: &Key) -> bool {
    PEERS.iter().any(|peer| key.identifier.starts_with(peer))
}

/// Whether it may stand both at the top and in a rule.
fn is_signal(key: &Key) -> bool {
    key.scope & TOP != 0 && key.scope != TOP
}

/// Whether several rules take it, so that it is described once for them all.
fn is_common(key: &Key) -> bool {
    !is_signal(key) && KeyInfo::rules().filter(|(_, scope)| scope & key.scope != 0).count() > 1
}

fn takes(kind: Kind) -> String {
    let words = match kind {
        Kind::Choice(choices) => return format!("`{}`", choices.replace('|', "`, `")),
        Kind::Rule(_) | Kind::Item(_) => "list",
        Kind::Count => "count",
        Kind::Millis => "duration",
        Kind::Signed => "number",
        Kind::Amount => "number, 0 or more",
        Kind::Positive => "number above 0",
        Kind::Share => "share",
        Kind::Flag => "`true`, `false`",
        Kind::Text => "text",
        Kind::Metric => "metric's name",
    };
    words.to_owned()
}

fn print(&KeyInfo { identifier, doc, name, kind, .. }: Key, prefix: &str) {
    let row = |more: &str| println!("| `{prefix}{name}` | {} | {}{more} | `{identifier}` |", takes(kind), doc.trim());
    let Kind::Item(scope) = kind else { return row("") };
    match KEYS.iter().find(|key| key.kind == kind) {
        Some(first) if first.identifier != identifier => row(&format!(" As in `{}`.", first.name)),
        _ => {
            row("");
            KeyInfo::within(scope).for_each(|key| print(key, &format!("{name}[].")));
        }
    }
}

fn table(keys: impl Iterator<Item = Key>) {
    println!("\n| Key | Takes | Meaning | Setting |\n|---|---|---|---|");
    keys.for_each(|key| print(key, ""));
}

fn rules(imported: bool) {
    for (rule, scope) in KeyInfo::rules().filter(|(key, _)| is_imported(key) == imported) {
        let keys = KeyInfo::within(scope).filter(|key| imported || !is_imported(key));
        let (shared, own): (Vec<Key>, Vec<Key>) = keys.partition(|key| is_signal(key) || is_common(key));
        let shared: Vec<_> = shared.iter().map(|key| key.name).collect();
        println!("\n### `{}`\n\n{}", rule.name, rule.doc.trim().replacen("Begins a", "A", 1));
        if !shared.is_empty() {
            println!("Of the shared keys, it takes `{}`.", shared.join("`, `"));
        }
        if !own.is_empty() {
            table(own.into_iter());
        }
    }
}

fn main() {
    println!("{INTRODUCTION}\n## The whole policy");
    table(KeyInfo::within(TOP).filter(|key| !is_imported(key) && !is_signal(key)));
    println!("\n## Shared keys\n\nThose for signals stand in a rule, or at the top of the policy for all its rules.");
    table(KeyInfo::within(TOP).filter(is_signal));
    println!("\nThese stand in each rule that takes them.");
    table(KeyInfo::within(!TOP).filter(|key| is_common(key) && !is_imported(key)));
    println!("\n## Rules\n\nEach entry of the list `rules` is the name of one rule, with its keys under it.");
    rules(false);
    print!("{IMPORTED}");
    table(KeyInfo::within(TOP).filter(is_imported));
    for (rule, scope) in KeyInfo::rules().filter(|(key, _)| !is_imported(key)) {
        KeyInfo::within(scope).filter(is_imported).for_each(|key| print(key, &format!("rules[].{}.", rule.name)));
    }
    println!("\nSeveral of the importers' rules share these.");
    table(KeyInfo::within(!TOP).filter(|key| is_common(key) && is_imported(key)));
    rules(true);
}
