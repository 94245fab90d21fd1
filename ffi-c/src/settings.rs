//! A policy as an array of settings.

use core::ffi::c_char;

use trimtab::Setting;
use trimtab::host::ForeignSettings;

/// One line of a policy, such as `{TRIMTAB_SET_MAX, 50, NULL}` or `{TRIMTAB_SET_METRIC, 0, "cpu"}`.
///
/// Settings of the whole policy come first. A key that takes no value begins a rule or an entry of a list, and the
/// settings after it belong to that. This struct never grows: later releases add keys.
#[repr(C)]
pub struct trimtab_setting {
    /// One of `TRIMTAB_SET_*`.
    pub key: u32,
    /// The value, if the key takes a count, milliseconds, a flag or another number. Otherwise 0.
    pub number: f64,
    /// The value, if the key takes text. Otherwise null.
    pub text: *const c_char,
}

/// Settings whose texts are null or end in NUL.
pub struct Settings<'a>(pub &'a [trimtab_setting]);

impl ForeignSettings for Settings<'_> {
    fn get(&self, index: usize) -> Option<Setting<'_>> {
        let &trimtab_setting { key, number, text } = self.0.get(index)?;
        // SAFETY: the text is null or ends in NUL.
        let text = unsafe { crate::pointer::text(text) };
        Some(Setting::raw(u16::try_from(key).unwrap_or(u16::MAX), number, text))
    }
}
