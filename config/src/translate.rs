//! Turns a native document into the core's flat list of settings, led by the core's table of keys.

use std::collections::BTreeSet;
use std::time::SystemTime;

use trimtab::host::{KeyInfo, Kind};
use trimtab::{OwnedPolicy, Policy, Setting};

use crate::duration::HumanDuration;
use crate::error::{Error, brief};
use crate::node::{Entry, Node, Value};
use crate::scalars;
use crate::suggest::suggest;
use crate::zone::Zone;

/// A checked policy, and what its reader should be told about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Translation {
    /// The policy.
    pub policy: OwnedPolicy,
    /// Each named time zone, with its field.
    zones: Vec<(String, Zone)>,
}

impl Translation {
    /// What may surprise in the two years from `now`, one sentence each.
    pub fn warnings(&self, now: SystemTime) -> Vec<String> {
        let warning = |(field, zone): &(String, Zone)| {
            Some(format!(
                "{field}: {} changes its clocks in a way that no yearly rule describes, \
                 so local times will be off, first on {}",
                zone.name,
                zone.first_wrong_day(now)?
            ))
        };
        self.zones.iter().filter_map(warning).collect()
    }
}

impl From<OwnedPolicy> for Translation {
    fn from(policy: OwnedPolicy) -> Self {
        Self { policy, zones: Vec::new() }
    }
}

/// Translates a native document, and has the core check it.
pub fn translate(document: &Node) -> Result<Translation, Error> {
    let mut translator = Translator::default();
    translator.section(document, Place { scope: KeyInfo::TOP, holder: "", group: "" })?;
    if let Some(rules) = document.get("rules") {
        translator.rules(rules)?;
    }
    let settings: Vec<_> =
        translator.settings.iter().map(|(tag, number, text)| Setting::raw(*tag, *number, text.as_bytes())).collect();
    let policy = Policy::new(&settings).map_err(|error| document.locate(error.into()))?;
    Ok(Translation { policy: policy.into(), zones: translator.zones })
}

/// Where a mapping stands. `rules[0].step.up.confirm` has the holder `rules[0].step.` and the group `up.`.
#[derive(Clone, Copy)]
struct Place<'a> {
    scope: u32,
    /// The path of the rule or the entry of a list.
    holder: &'a str,
    /// What the paths of the keys begin with in the table.
    group: &'a str,
}

impl Place<'_> {
    fn key(self, name: &str) -> Option<&'static KeyInfo> {
        KeyInfo::within(self.scope).find(|key| key.name.strip_prefix(self.group) == Some(name))
    }

    fn is_top(self) -> bool {
        self.scope == KeyInfo::TOP && self.group.is_empty()
    }

    /// The names that the mapping may hold.
    fn names(self) -> Vec<&'static str> {
        let names = KeyInfo::within(self.scope).filter_map(|key| key.name.strip_prefix(self.group)?.split('.').next());
        names.collect::<BTreeSet<_>>().into_iter().chain(self.is_top().then_some("rules")).collect()
    }

    /// Settings are stored in the table's order, so that the order in a file makes no difference. Metrics are the
    /// exception, as their order in the file is the order of readings.
    fn rank(self, entry: &Entry) -> (u32, &str) {
        match self.key(&entry.key) {
            Some(key) if key.kind == Kind::Metric => (0, ""),
            Some(key) => (key.tag.into(), ""),
            None => (u32::MAX, &entry.key),
        }
    }
}

#[derive(Default)]
struct Translator {
    settings: Vec<(u16, f64, String)>,
    zones: Vec<(String, Zone)>,
}

impl Translator {
    fn rules(&mut self, rules: &Entry) -> Result<(), Error> {
        for (index, rule) in list(&rules.node, "rules")?.iter().enumerate() {
            let entry = match &rule.value {
                Value::Map(entries) if entries.len() == 1 => &entries[0],
                _ => {
                    let problem = "expected one kind of rule with its keys under it, such as `target: {...}`";
                    return Err(Error::new(problem).under(&format!("rules[{index}]")).at(rule.line));
                }
            };
            let field = format!("rules[{index}].{}", brief(&entry.key));
            let Some((key, scope)) = KeyInfo::rules().find(|(key, _)| key.name == entry.key) else {
                let hint = suggest(&entry.key, &KeyInfo::rules().map(|(key, _)| key.name).collect::<Vec<_>>());
                return Err(Error::new(format!("unknown kind of rule; {hint}")).under(&field).at(entry.line));
            };
            self.open(key, scope, &entry.node, &field)?;
        }
        Ok(())
    }

    /// Adds a rule or an entry of a list.
    fn open(&mut self, key: &KeyInfo, scope: u32, body: &Node, field: &str) -> Result<(), Error> {
        self.settings.push((key.tag, 0.0, String::new()));
        self.section(body, Place { scope, holder: &format!("{field}."), group: "" })
    }

    fn section(&mut self, body: &Node, place: Place) -> Result<(), Error> {
        let Value::Map(entries) = &body.value else {
            let field = format!("{}{}", place.holder, place.group);
            return Err(body.expected("keys and values").under(field.trim_end_matches('.')));
        };
        let mut entries: Vec<_> = entries.iter().filter(|entry| !(place.is_top() && entry.key == "rules")).collect();
        entries.sort_by_cached_key(|&entry| place.rank(entry));
        entries.into_iter().try_for_each(|entry| self.entry(as_multiple(entry, place).as_ref().unwrap_or(entry), place))
    }

    fn entry(&mut self, entry: &Entry, place: Place) -> Result<(), Error> {
        let field = format!("{}{}{}", place.holder, place.group, brief(&entry.key));
        let (key, group) = (place.key(&entry.key), format!("{}{}.", place.group, entry.key));
        if key.is_none() && !KeyInfo::within(place.scope).any(|key| key.name.starts_with(&group)) {
            let problem = format!("unknown key; {}", suggest(&entry.key, &place.names()));
            return Err(Error::new(problem).under(&field).at(entry.line));
        }
        match key {
            _ if entry.node.value == Value::Null => {}
            None => self.section(&entry.node, Place { group: &group, ..place })?,
            Some(key @ KeyInfo { kind: Kind::Item(scope), .. }) => {
                for (index, item) in list(&entry.node, &field)?.iter().enumerate() {
                    self.open(key, *scope, item, &format!("{field}[{index}]"))?;
                }
            }
            Some(key) => {
                let setting = if key.kind.is_text() {
                    self.text(key, &entry.node, &field).map(|text| (key.tag, 0.0, text))
                } else {
                    number(key, &entry.node).map(|number| (key.tag, number, String::new()))
                };
                self.settings.push(setting.map_err(|error| error.under(&field).at(entry.line))?);
            }
        }
        Ok(())
    }

    fn text(&mut self, key: &KeyInfo, node: &Node, field: &str) -> Result<String, Error> {
        match (key.name, &node.value) {
            ("zone", Value::Text(name)) => {
                let zone = Zone::find(name.trim())?;
                self.zones.extend(zone.map(|zone| (field.to_owned(), zone)));
                Ok(zone.map_or(name.trim(), |zone| zone.rule()).to_owned())
            }
            ("zone", other) => Err(Error::new(format!("must be a time zone such as Europe/Berlin, not {other}"))),
            (_, Value::Text(text)) => Ok(text.clone()),
            ("from" | "until", _) => Err(node.expected("five cron fields or a time such as 2026-11-27 08:00")),
            (_, Value::Number(_, text)) => Ok(text.clone()),
            _ => Err(node.expected("text")),
        }
    }
}

/// A schedule's `min: 2x` is short for `multiple: 2`.
fn as_multiple(entry: &Entry, place: Place) -> Option<Entry> {
    let digits = scalars::multiple(entry.node.as_text()?)?;
    (matches!(&*entry.key, "min" | "multiple") && place.key("multiple").is_some()).then(|| Entry {
        key: "multiple".to_owned(),
        line: entry.line,
        node: Value::Text(digits.to_owned()).into(),
    })
}

fn list<'a>(node: &'a Node, field: &str) -> Result<&'a [Node], Error> {
    match &node.value {
        Value::Null => Ok(&[]),
        Value::List(items) => Ok(items),
        _ => Err(node.expected("a list").under(field)),
    }
}

fn number(key: &KeyInfo, node: &Node) -> Result<f64, Error> {
    match (key.kind, &node.value) {
        (Kind::Millis, _) => Ok(HumanDuration::try_from(node)?.0.as_millis() as f64),
        (Kind::Flag, &Value::Bool(flag)) => Ok(flag.into()),
        (Kind::Flag, _) => Err(node.expected("true or false")),
        (_, &Value::Number(number, _)) => Ok(number),
        _ => {
            // `percent: 50%` could mean 50 or 0.5.
            let takes_percentage = key.kind != Kind::Count && key.name != "percent";
            let text = node.as_text().unwrap_or_default().trim();
            let share = scalars::percentage(text).filter(|_| takes_percentage);
            share.or_else(|| scalars::decimal(text)).ok_or_else(|| node.expected("a number"))
        }
    }
}
