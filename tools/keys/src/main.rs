//! Prints `docs/reference/keys.md` from the core's table of keys.

use trimtab::host::{KEY_DOCS, KEYS, KeyInfo, Kind};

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

/// The scope of the keys at the top of a policy.
const TOP: u32 = 1;

/// What the identifiers of the peers' rules and keys begin with.
const PEERS: [&str; 6] = ["aws", "cron", "hpa", "keda", "knative", "kubernetes"];

#[derive(Clone, Copy)]
struct Key {
    info: &'static KeyInfo,
    identifier: &'static str,
    doc: &'static str,
}

impl Key {
    fn all() -> impl Iterator<Item = Self> {
        KEYS.iter().zip(KEY_DOCS).map(|(info, &(identifier, doc))| Self { info, identifier, doc: doc.trim() })
    }

    fn within(scope: u32) -> impl Iterator<Item = Self> {
        Self::all().filter(move |key| key.info.scope & scope != 0 && !matches!(key.info.kind, Kind::Rule(_)))
    }

    fn is_imported(&self) -> bool {
        PEERS.iter().any(|peer| self.identifier.starts_with(peer))
    }

    /// Whether it may stand both at the top and in a rule.
    fn is_signal(&self) -> bool {
        self.info.scope & TOP != 0 && self.info.scope != TOP
    }

    /// Whether several rules take it, so that it is described once for them all.
    fn is_common(&self) -> bool {
        let takes = |rule: &Self| matches!(rule.info.kind, Kind::Rule(scope) if scope & self.info.scope != 0);
        !self.is_signal() && Self::all().filter(takes).count() > 1
    }

    fn takes(&self) -> String {
        let words = match self.info.kind {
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

    fn print(&self, prefix: &str) {
        let Self { info, identifier, doc } = self;
        let row =
            |more: &str| println!("| `{prefix}{}` | {} | {doc}{more} | `{identifier}` |", info.name, self.takes());
        let Kind::Item(scope) = info.kind else { return row("") };
        match Self::all().find(|key| matches!(key.info.kind, Kind::Item(same) if same == scope)) {
            Some(first) if first.identifier != *identifier => row(&format!(" As in `{}`.", first.info.name)),
            _ => {
                row("");
                Self::within(scope).for_each(|key| key.print(&format!("{}[].", info.name)));
            }
        }
    }
}

fn table(keys: impl Iterator<Item = Key>) {
    println!("\n| Key | Takes | Meaning | Setting |\n|---|---|---|---|");
    keys.for_each(|key| key.print(""));
}

fn rules(imported: bool) {
    for rule in Key::all().filter(|key| key.is_imported() == imported) {
        let Kind::Rule(scope) = rule.info.kind else { continue };
        let keys = Key::within(scope).filter(|key| imported || !key.is_imported());
        let (shared, own): (Vec<_>, Vec<_>) = keys.partition(|key| key.is_signal() || key.is_common());
        let shared: Vec<_> = shared.iter().map(|key| key.info.name).collect();
        println!("\n### `{}`\n\n{}", rule.info.name, rule.doc.replacen("Begins a", "A", 1));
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
    table(Key::within(TOP).filter(|key| !key.is_imported() && !key.is_signal()));
    println!("\n## Shared keys\n\nThose for signals stand in a rule, or at the top of the policy for all its rules.");
    table(Key::within(TOP).filter(Key::is_signal));
    println!("\nThese stand in each rule that takes them.");
    table(Key::within(!TOP).filter(|key| key.is_common() && !key.is_imported()));
    println!("\n## Rules\n\nEach entry of the list `rules` is the name of one rule, with its keys under it.");
    rules(false);
    print!("{IMPORTED}");
    table(Key::within(TOP).filter(Key::is_imported));
    for rule in Key::all().filter(|key| !key.is_imported()) {
        let Kind::Rule(scope) = rule.info.kind else { continue };
        Key::within(scope).filter(Key::is_imported).for_each(|key| key.print(&format!("rules[].{}.", rule.info.name)));
    }
    println!("\nSeveral of the importers' rules share these.");
    table(Key::within(!TOP).filter(|key| key.is_common() && key.is_imported()));
    rules(true);
}
