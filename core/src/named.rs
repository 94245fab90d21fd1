//! Enums whose numbers and names are the same in Rust, C, Python and stored bytes.

/// Declares such an enum. Numbers and names are never changed or reused.
macro_rules! named {
    ($(#[$meta:meta])* $name:ident { $($(#[doc = $doc:literal])+ $variant:ident = $code:literal $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[non_exhaustive]
        #[repr(u8)]
        pub enum $name {
            $($(#[doc = $doc])+ $variant = $code,)+
        }

        impl $name {
            /// Every value, its name and its documentation, for generating bindings.
            #[doc(hidden)]
            pub const ALL: &[(Self, &str, &str)] = &[$((Self::$variant, $text, concat!($($doc),+)),)+];

            /// The name that Python, JSON and the manual use.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }

            /// The name with NULs after it. With only one, a linker would pool it with all such strings, used or not.
            #[doc(hidden)]
            pub const fn c_name(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!($text, "\0\0"),)+
                }
            }

            /// The value that C and stored bytes know by this number.
            #[doc(hidden)]
            pub const fn from_code(code: u32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    };
}

pub(crate) use named;
