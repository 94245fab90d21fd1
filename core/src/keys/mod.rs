//! The keys of a policy: what each takes, and one line of a policy.

mod packed;
mod table;

pub use table::{KEYS, set};
pub(crate) use table::{TOP, key, key_doc};

use crate::number::{MAX_COUNT, usable};

/// The number of a setting in C and in stored policies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Key(pub u16);

impl Key {
    /// What the key takes and where it may stand, if this build has it.
    pub fn kind_and_scope(self) -> Option<(Kind, u32)> {
        packed::find(self.0).map(|row| (row.kind(), row.scope))
    }

    pub fn kind(self) -> Option<Kind> {
        Some(self.kind_and_scope()?.0)
    }

    pub fn name(self) -> &'static str {
        packed::find(self.0).map_or("?", packed::Row::name)
    }

    /// Whether the key begins a kind of rule that this build was made without.
    pub fn opens_absent_rule(self) -> bool {
        matches!(self.kind(), Some(Kind::Rule(scope)) if scope & table::BUILT == 0)
    }

    pub fn choices(self) -> Option<&'static str> {
        match self.kind()? {
            Kind::Choice(choices) => Some(choices),
            _ => None,
        }
    }

    /// Rules have the lowest numbers, so that finding the next one needs no table.
    pub const fn opens_rule(self) -> bool {
        self.0 < 50
    }
}

/// One line of a [`Policy`](crate::Policy). The functions in [`set`](crate::set) make them.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub(crate) key: Key,
    pub(crate) number: f64,
    pub(crate) text: &'a [u8],
}

impl<'a> Setting<'a> {
    /// A setting as a binding receives it. `Policy` checks it.
    #[doc(hidden)]
    pub const fn raw(tag: u16, number: f64, text: &'a [u8]) -> Self {
        Self { key: Key(tag), number, text }
    }

    /// The tag, number and text.
    #[doc(hidden)]
    pub const fn parts(&self) -> (u16, f64, &'a [u8]) {
        (self.key.0, self.number, self.text)
    }
}

impl core::fmt::Debug for Setting<'_> {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let name = self.key.name();
        match self.key.kind() {
            Some(kind) if kind.is_opener() => formatter.write_str(name),
            Some(kind) if kind.is_text() => write!(formatter, "{name}: \"{}\"", self.text.escape_ascii()),
            _ => write!(formatter, "{name}: {}", self.number),
        }
    }
}

/// What a key takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Nothing: it begins a rule, whose settings have this scope.
    Rule(u32),
    /// Nothing: it begins an entry of a list, whose settings have this scope.
    Item(u32),
    /// A whole number from 0 to 2^31 - 1.
    Count,
    /// Whole milliseconds, up to 49 days.
    Millis,
    /// Any finite number.
    Signed,
    /// A finite number, 0 or more.
    Amount,
    /// A finite number above 0.
    Positive,
    /// A number from 0 to 1.
    Share,
    /// 0 or 1.
    Flag,
    /// UTF-8 text.
    Text,
    /// The name of a metric.
    Metric,
    /// One of these words, which `|` separates.
    Choice(&'static str),
}

pub(crate) const ABSENT_RULE: &str = "this build was made without that kind of rule";

/// An error with this problem goes on to list the key's choices.
pub(crate) const NOT_A_CHOICE: &str = "must be one of";

/// The longest name or other text in a policy, in bytes.
const MAX_TEXT: usize = 255;

impl Kind {
    /// Whether the value is the setting's text rather than its number.
    pub const fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Metric | Self::Choice(_))
    }

    /// Whether the key begins a rule or an entry, and so takes no value.
    pub const fn is_opener(self) -> bool {
        matches!(self, Self::Rule(_) | Self::Item(_))
    }

    pub(crate) fn check(self, setting: &Setting) -> Result<(), &'static str> {
        let Setting { number, text, .. } = *setting;
        let whole_up_to = |most: u32| f64::from(number as u32) == number && number as u32 <= most;
        let (fits, problem) = match self {
            Self::Rule(_) | Self::Item(_) => (number == 0.0 && text.is_empty(), "takes no value"),
            _ if self.is_text() && number != 0.0 => (false, "takes text, not a number"),
            _ if !self.is_text() && !text.is_empty() => (false, "takes a number, not text"),
            Self::Count => (whole_up_to(MAX_COUNT), "must be a whole number from 0 to 2147483647"),
            Self::Millis => (whole_up_to(u32::MAX), "must be whole milliseconds, from 0 to 49 days"),
            Self::Signed => (number.is_finite(), "must be a finite number"),
            Self::Amount => (usable(number), "must be a finite number, 0 or more"),
            Self::Positive => (usable(number) && number > 0.0, "must be a finite number above 0"),
            Self::Share => ((0.0..=1.0).contains(&number), "must be from 0 to 1"),
            Self::Flag => (whole_up_to(1), "must be true (1) or false (0)"),
            Self::Choice(choices) => (choice_index(choices, text).is_some(), NOT_A_CHOICE),
            Self::Text | Self::Metric => (
                (1..=MAX_TEXT).contains(&text.len())
                    && !text.iter().any(u8::is_ascii_control)
                    && core::str::from_utf8(text).is_ok(),
                "must be 1 to 255 bytes of UTF-8 without control characters",
            ),
        };
        if fits { Ok(()) } else { Err(problem) }
    }
}

pub(crate) fn choice_index(choices: &str, word: &[u8]) -> Option<usize> {
    choices.as_bytes().split(|&byte| byte == b'|').position(|choice| choice == word)
}

/// A row of the table of keys.
#[derive(Clone, Copy, Debug)]
pub struct KeyInfo {
    /// Its number in C and in stored policies.
    pub tag: u16,
    /// Its function in [`set`].
    pub identifier: &'static str,
    /// Its documentation, for generating bindings.
    pub doc: &'static str,
    /// Its path in a policy file, from the top, the rule or the entry.
    pub name: &'static str,
    /// What it takes.
    pub kind: Kind,
    /// The scopes in which it may stand, as bits.
    pub scope: u32,
}

impl KeyInfo {
    /// The scope of the keys at the top of a policy.
    pub const TOP: u32 = TOP;

    /// The keys that may stand in `scope`, other than those that begin a rule.
    pub fn within(scope: u32) -> impl Iterator<Item = &'static Self> {
        KEYS.iter().filter(move |key| key.scope & scope != 0 && !matches!(key.kind, Kind::Rule(_)))
    }

    /// Each kind of rule, and the scope of its keys.
    pub fn rules() -> impl Iterator<Item = (&'static Self, u32)> {
        KEYS.iter().filter_map(|key| if let Kind::Rule(scope) = key.kind { Some((key, scope)) } else { None })
    }
}

/// Declares the table of keys: `tag identifier "path" Kind in scopes;`.
macro_rules! settings {
    ($($(#[doc = $doc:literal])+ $tag:literal $id:ident $name:literal $kind:ident $(($with:expr))? in $scope:expr;)+) => {
        #[allow(non_upper_case_globals, dead_code, reason = "named like `set`'s functions; features leave some unused")]
        pub(crate) mod key {
            $(pub const $id: crate::keys::Key = crate::keys::Key($tag);)+
        }

        /// The settings of a [`Policy`](crate::Policy). Times are in milliseconds.
        ///
        /// Settings of the whole policy come first. A function without an argument begins a rule or an
        /// entry of a list, and the settings after it belong to that. [`Policy::builder`](crate::Policy::builder) is
        /// the typed way to write a native policy.
        pub mod set {
            $(crate::keys::constructor! { $kind $(#[doc = $doc])+ $id $tag })+
        }

        /// Every key, whatever the build.
        pub static KEYS: &[KeyInfo] = &[$(KeyInfo {
            tag: $tag,
            identifier: stringify!($id),
            doc: concat!($($doc),+),
            name: $name,
            kind: Kind::$kind $(($with))?,
            scope: $scope,
        },)+];

        /// A key's documentation, for the builder's setters.
        macro_rules! key_doc {
            $(($id) => { concat!($($doc),+) };)+
        }
        pub(crate) use key_doc;
    };
}

macro_rules! constructor {
    (@ $(#[$doc:meta])+ $id:ident $tag:literal ($($argument:ident: $type:ty)?) $life:lifetime $number:expr, $text:expr) => {
        $(#[$doc])+
        pub const fn $id($($argument: $type)?) -> crate::keys::Setting<$life> {
            crate::keys::Setting::raw($tag, $number, $text)
        }
    };
    (Rule $($rest:tt)+) => { crate::keys::constructor! { @ $($rest)+ () 'static 0.0, b"" } };
    (Item $($rest:tt)+) => { crate::keys::constructor! { Rule $($rest)+ } };
    (Count $($rest:tt)+) => { crate::keys::constructor! { @ $($rest)+ (count: u32) 'static count as f64, b"" } };
    (Millis $($rest:tt)+) => { crate::keys::constructor! { @ $($rest)+ (ms: u32) 'static ms as f64, b"" } };
    (Flag $($rest:tt)+) => { crate::keys::constructor! { @ $($rest)+ (on: bool) 'static on as u8 as f64, b"" } };
    (Text $($rest:tt)+) => { crate::keys::constructor! { @ $($rest)+ (text: &str) '_ 0.0, text.as_bytes() } };
    (Metric $($rest:tt)+) => { crate::keys::constructor! { Text $($rest)+ } };
    (Choice $($rest:tt)+) => { crate::keys::constructor! { Text $($rest)+ } };
    ($number:ident $($rest:tt)+) => { crate::keys::constructor! { @ $($rest)+ (number: f64) 'static number, b"" } };
}

pub(crate) use {constructor, settings};
