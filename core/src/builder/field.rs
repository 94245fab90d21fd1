//! Writes typed values as the records of settings.

use core::time::Duration;

use crate::keys::{Key, Setting};
use crate::record::Writer;
use crate::settings::Source;

/// A value that a key can take.
pub(super) trait Field {
    fn write(&self, key: Key, writer: &mut Writer);
}

/// Settings that know their own keys.
pub(super) trait Group {
    fn write(&self, writer: &mut Writer);
}

fn put(key: Key, number: f64, text: &str, writer: &mut Writer) {
    Source::List(&[Setting { key, number, text: text.as_bytes() }]).encode(writer);
}

/// Begins a rule or an entry of a list.
pub(super) fn open(key: Key, writer: &mut Writer) {
    put(key, 0.0, "", writer);
}

impl Field for f64 {
    fn write(&self, key: Key, writer: &mut Writer) {
        put(key, *self, "", writer);
    }
}

impl Field for &str {
    fn write(&self, key: Key, writer: &mut Writer) {
        put(key, 0.0, self, writer);
    }
}

impl Field for u32 {
    fn write(&self, key: Key, writer: &mut Writer) {
        f64::from(*self).write(key, writer);
    }
}

impl Field for bool {
    fn write(&self, key: Key, writer: &mut Writer) {
        u32::from(*self).write(key, writer);
    }
}

/// To the nearest millisecond, as in a file. One that would round to nothing stays a fraction, which is refused.
impl Field for Duration {
    fn write(&self, key: Key, writer: &mut Writer) {
        let exact = self.as_nanos() as f64 / 1e6;
        (if exact > 0.5 { libm::rint(exact) } else { exact }).write(key, writer);
    }
}

/// A list, each of whose entries begins with the key.
impl<T: Group> Field for &[T] {
    fn write(&self, key: Key, writer: &mut Writer) {
        for entry in *self {
            open(key, writer);
            entry.write(writer);
        }
    }
}

/// Declares a struct with an optional field and a setter for each key: `pub name = key: Type`.
///
/// A setter has its key's documentation. A group of keys, such as a fallback, names no key and has its own. The fields
/// stand in the order in which a policy file's keys are stored: metrics, then plain keys by tag, then groups by name.
macro_rules! section {
    ($(#[$doc:meta])+ $name:ident $(<$life:lifetime>)? {
        $($(#[$note:meta])* $visibility:vis $field:ident $(= $key:ident)?: $type:ty,)+
    }) => {
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[must_use]
        pub struct $name $(<$life>)? {
            $($field: Option<$type>,)+
        }

        impl $(<$life>)? $name $(<$life>)? {
            const EMPTY: Self = Self { $($field: None,)+ };

            $(
                $(#[$note])*
                $(#[doc = crate::keys::key_doc!($key)])?
                $visibility const fn $field(self, $field: $type) -> Self {
                    Self { $field: Some($field), ..self }
                }
            )+
        }

        impl $(<$life>)? super::field::Group for $name $(<$life>)? {
            fn write(&self, writer: &mut crate::record::Writer) {
                $(if let Some(value) = &self.$field {
                    section!(@write value, writer $(, $key)?);
                })+
            }
        }
    };
    (@write $value:ident, $writer:ident, $key:ident) => {
        super::field::Field::write($value, crate::keys::key::$key, $writer)
    };
    (@write $group:ident, $writer:ident) => {
        super::field::Group::write($group, $writer)
    };
}

pub(super) use section;
