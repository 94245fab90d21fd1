//! Looks up the settings of the top of a policy, of one rule or of one entry of a list.

use core::cell::Cell;

use super::source::{Cursor, Source};
use crate::error::{Error, ErrorKind, Place, Position};
use crate::keys::{Key, Kind, Setting, choice_index};

/// A setting was refused. The error waits in [`Section::read`], as passing it up through each caller costs flash.
#[derive(Debug)]
pub(crate) struct Refused(());

/// Part of a policy that has passed [`Source::check`], so each value is of its key's kind.
#[derive(Clone, Copy)]
pub(crate) struct Section<'a> {
    start: Cursor<'a>,
    pub place: Place,
    refusal: &'a Cell<Error>,
}

impl<'a> Section<'a> {
    /// Gives the top of the policy to `reader`, and the error of what that refuses.
    pub fn read<T>(source: Source, reader: impl FnOnce(&Section) -> Result<T, Refused>) -> Result<T, Error> {
        let refusal = &Cell::new(Error::new(ErrorKind::Policy, ""));
        reader(&Section { start: source.settings(), place: Place::default(), refusal }).map_err(|_| refusal.get())
    }

    /// The opening key and the settings of each of the policy's rules.
    pub fn all_rules(&self) -> impl Iterator<Item = (Key, Self)> + use<'a> {
        let mut rest = self.top_of_policy();
        (0..=u16::MAX).map_while(move |index| {
            let opener = rest.start.find(|setting| setting.key.opens_rule())?.key;
            Some((opener, Self { place: Place { rule: Some(Position { opener, index }), item: None }, ..rest }))
        })
    }

    /// The entries of the list that `opener` adds to.
    pub fn items(&self, opener: Key) -> impl Iterator<Item = Self> + use<'a> {
        let mut rest = *self;
        (0..=u16::MAX).map_while(move |index| {
            rest.start = rest.find(opener)?.1;
            Some(Self { place: Place { item: Some(Position { opener, index }), ..rest.place }, ..rest })
        })
    }

    /// The section's own settings, with those of its entries.
    pub fn settings(&self) -> impl Iterator<Item = Setting<'a>> + use<'a> {
        self.start.take_while(|setting| !setting.key.opens_rule())
    }

    #[inline(never)]
    fn find(&self, key: Key) -> Option<(Setting<'a>, Cursor<'a>)> {
        let opens_item = |key: Key| matches!(key.kind(), Some(Kind::Item(_)));
        let mut cursor = self.start;
        let ends = |key: Key| key.opens_rule() || (self.place.item.is_some() && opens_item(key));
        let found = cursor.find(|setting| setting.key == key || ends(setting.key))?;
        (found.key == key).then_some((found, cursor))
    }

    pub fn has(&self, key: Key) -> bool {
        self.find(key).is_some()
    }

    #[inline(never)]
    pub fn number(&self, key: Key) -> Option<f64> {
        // Adding 0 turns -0 into 0, which is what a stored policy holds.
        self.find(key).map(|(setting, _)| setting.number + 0.0)
    }

    /// A count or a number of milliseconds.
    #[inline(never)]
    pub fn whole(&self, key: Key) -> Option<u32> {
        self.number(key).map(|number| number as u32)
    }

    pub fn flag(&self, key: Key) -> Option<bool> {
        self.whole(key).map(|whole| whole != 0)
    }

    pub fn text(&self, key: Key) -> Option<&'a [u8]> {
        self.find(key).map(|(setting, _)| setting.text)
    }

    /// The one of `values` that stands where the chosen word stands in the table of keys.
    pub fn choice<T: Copy>(&self, key: Key, values: &[T]) -> Option<T> {
        values.get(self.choice_index(key)?).copied()
    }

    fn choice_index(&self, key: Key) -> Option<usize> {
        choice_index(key.choices()?, self.text(key)?)
    }

    /// The index, among an observation's readings, of the metric that `key` names.
    pub fn metric(&self, key: Key) -> Option<u8> {
        let (setting, after) = self.find(key)?;
        u8::try_from(self.start.source.metric_index(after.at, setting.text)?).ok()
    }

    /// This section if it has `key`, or else the top of the policy.
    pub fn or_top(&self, key: Key) -> Self {
        if self.has(key) { *self } else { self.top_of_policy() }
    }

    pub fn top_of_policy(&self) -> Self {
        Self { start: self.start.source.settings(), place: Place::default(), refusal: self.refusal }
    }

    /// `look_up(key)`, which must be given.
    pub fn required<T>(&self, key: Key, look_up: impl Fn(&Self, Key) -> Option<T>) -> Result<T, Refused> {
        look_up(self, key).ok_or_else(|| self.error(key, "is required"))
    }

    /// Refuses `key` with `problem` unless `holds`.
    #[inline(never)]
    pub fn ensure(&self, holds: bool, key: Key, problem: &'static str) -> Result<(), Refused> {
        if holds { Ok(()) } else { Err(self.error(key, problem)) }
    }

    #[inline(never)]
    pub fn error(&self, key: Key, problem: &'static str) -> Refused {
        self.refuse(Error::setting(self.place, Some(key), problem))
    }

    /// Refuses the list that `opener` adds to.
    pub fn too_many(&self, opener: Key, most: usize) -> Refused {
        self.refuse(Error::setting(self.place, Some(opener), "may number at most").with(most))
    }

    /// Refuses the section as a whole.
    #[inline(never)]
    pub fn invalid(&self, problem: &'static str) -> Refused {
        self.refuse(Error::setting(self.place, None, problem))
    }

    pub fn refuse(&self, error: Error) -> Refused {
        self.refusal.set(error);
        Refused(())
    }
}
