//! A policy's settings, wherever they are kept, and the checks that need only the table of keys.

use crate::error::{Error, Place, Position};
use crate::keys::{ABSENT_RULE, Key, Kind, Setting, TOP, key};
use crate::record::{OPTIONAL, Records, Writer};

/// The most settings in one policy.
const MAX_SETTINGS: usize = 2048;

/// Settings that a binding keeps in a layout of its own.
pub trait ForeignSettings {
    /// The setting at `index`, or `None` beyond the last.
    fn get(&self, index: usize) -> Option<Setting<'_>>;
}

#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    List(&'a [Setting<'a>]),
    Foreign(&'a dyn ForeignSettings),
    Records(&'a [u8]),
}

/// A position in a [`Source`], which iterates over the settings from there on.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    pub source: Source<'a>,
    pub at: usize,
}

impl<'a> Iterator for Cursor<'a> {
    type Item = Setting<'a>;

    #[inline(never)]
    fn next(&mut self) -> Option<Setting<'a>> {
        let (setting, length) = match self.source {
            Source::List(settings) => (*settings.get(self.at)?, 1),
            Source::Foreign(settings) => (settings.get(self.at)?, 1),
            Source::Records(bytes) => {
                let rest = bytes.get(self.at..)?;
                let mut records = Records(rest);
                let record = records.find(|(tag, _)| tag & OPTIONAL == 0)?;
                (decode(record), rest.len() - records.0.len())
            }
        };
        self.at += length;
        Some(setting)
    }
}

/// A record's first byte says what follows, so that a policy can be read without the table of keys.
const NUMBER: u8 = 0;
const TEXT: u8 = 1;

fn decode((tag, body): (u16, &[u8])) -> Setting<'_> {
    match body {
        [] => Setting::raw(tag, 0.0, b""),
        [TEXT, text @ ..] => Setting::raw(tag, 0.0, text),
        // No key takes NaN, so anything else is refused by name.
        _ => Setting::raw(
            tag,
            body.strip_prefix(&[NUMBER]).and_then(|n| n.try_into().ok()).map_or(f64::NAN, f64::from_le_bytes),
            b"",
        ),
    }
}

impl<'a> Source<'a> {
    pub const fn settings(self) -> Cursor<'a> {
        Cursor { source: self, at: 0 }
    }

    /// The settings of the rule at `index`, with those of its entries.
    pub fn rule_settings(self, index: usize) -> impl Iterator<Item = Setting<'a>> {
        let mut cursor = self.settings();
        cursor.by_ref().filter(|setting| setting.key.opens_rule()).nth(index);
        cursor.take_while(|setting| !setting.key.opens_rule())
    }

    pub fn encode(self, writer: &mut Writer) {
        for setting in self.settings() {
            let number = setting.number.to_le_bytes();
            let (form, value): (&[u8], &[u8]) = match setting.text {
                [] if setting.number == 0.0 => (&[], &[]),
                [] => (&[NUMBER], &number),
                text => (&[TEXT], text),
            };
            writer.begin(setting.key.0, form.len() + value.len());
            writer.bytes(form);
            writer.bytes(value);
        }
    }

    /// Checks that every setting is known, in its place, of the right kind and given once.
    pub fn check(self) -> Result<(), Error> {
        if self.settings().nth(MAX_SETTINGS).is_some() {
            return Err(
                Error::setting(Place::default(), None, "a policy's settings may number at most").with(MAX_SETTINGS)
            );
        }
        let mut cursor = self.settings();
        let mut place = Place::default();
        let (mut scope, mut item_scope) = (TOP, 0);
        let (mut section, mut item) = (cursor, cursor);
        while let (at, Some(setting)) = (cursor.at, cursor.next()) {
            let Some((kind, key_scope)) = setting.key.kind_and_scope() else {
                return Err(
                    Error::setting(place, None, "this build has no setting numbered").with(setting.key.0.into())
                );
            };
            let earlier = |from| count_before(from, at, setting.key);
            let in_item = key_scope & item_scope != 0;
            if !in_item {
                (place.item, item_scope) = (None, 0);
            }
            let refuse = |place, problem| Err(Error::setting(place, Some(setting.key), problem));
            kind.check(&setting).or_else(|problem| refuse(place, problem))?;
            match kind {
                Kind::Rule(opened) => {
                    let index = place.rule.map_or(0, |rule| rule.index + 1);
                    (place.rule, scope, section) = (Some(Position { opener: setting.key, index }), opened, cursor);
                    if setting.key.opens_absent_rule() {
                        return Err(Error::setting(place, None, ABSENT_RULE));
                    }
                }
                _ if in_item || key_scope & scope != 0 => {
                    if let Kind::Item(opened) = kind {
                        let position = Position { opener: setting.key, index: earlier(section) };
                        (place.item, item_scope, item) = (Some(position), opened, cursor);
                    } else if earlier(if in_item { item } else { section }) > 0 {
                        return refuse(place, "is given twice");
                    }
                }
                _ if key_scope & TOP != 0 => return refuse(Place::default(), "must come before the first rule"),
                _ => return refuse(place, "does not belong here"),
            }
        }
        Ok(())
    }

    /// The names of the policy's metrics, each with the position just after the setting that first gives it.
    ///
    /// Rules that name the same metric share it. An HPA may repeat a name for a different reading, so each of
    /// its metrics stands alone.
    pub fn metrics(self) -> impl Iterator<Item = (usize, &'a [u8])> {
        self.metric_settings()
            .filter(move |&(at, name, alone)| alone || self.first_shared(name) == Some(at))
            .map(|(at, name, _)| (at, name))
    }

    /// The names of the metrics, in the order in which an observation gives their readings.
    pub fn metric_names(self) -> impl Iterator<Item = &'a str> {
        self.metrics().map(|(_, name)| core::str::from_utf8(name).unwrap_or_default())
    }

    /// The index of the metric that the setting which ends at `at` names.
    pub fn metric_index(self, at: usize, name: &[u8]) -> Option<usize> {
        let index_of = |wanted| self.metrics().position(|(at, _)| at == wanted);
        index_of(at).or_else(|| index_of(self.first_shared(name)?))
    }

    fn first_shared(self, wanted: &[u8]) -> Option<usize> {
        self.metric_settings().find(|&(_, name, alone)| !alone && name == wanted).map(|(at, ..)| at)
    }

    fn metric_settings(self) -> impl Iterator<Item = (usize, &'a [u8], bool)> {
        let (mut cursor, mut alone) = (self.settings(), false);
        core::iter::from_fn(move || {
            while let Some(setting) = cursor.next() {
                if setting.key.opens_rule() {
                    alone = setting.key == key::hpa;
                } else if !setting.text.is_empty() && setting.key.kind() == Some(Kind::Metric) {
                    return Some((cursor.at, setting.text, alone));
                }
            }
            None
        })
    }
}

fn count_before(mut from: Cursor, end: usize, key: Key) -> u16 {
    let mut count = 0;
    while from.at < end {
        let Some(setting) = from.next() else { break };
        count += u16::from(setting.key == key);
    }
    count
}
