//! Turns refusals into a status and a message, and writes text into the caller's buffers.

use core::ffi::c_char;

use trimtab::{Error, ErrorKind};

use crate::status::{
    TRIMTAB_BAD_OBSERVATION, TRIMTAB_BAD_POLICY, TRIMTAB_CONFLICT, TRIMTAB_CORRUPT, TRIMTAB_FORBIDDEN, TRIMTAB_NULL,
    TRIMTAB_OK, TRIMTAB_TOO_NEW, TRIMTAB_TOO_SMALL, TRIMTAB_TRUNCATED, meaning, trimtab_status,
};

/// Why a call was refused, naming the field at fault. Wherever one is asked for, it may be null.
#[repr(C)]
pub struct trimtab_message {
    /// UTF-8, ending in NUL. It is written only if the call is refused.
    pub text: [c_char; 256],
}

pub enum Refusal {
    Call(trimtab_status),
    Core(Error),
}

impl From<trimtab_status> for Refusal {
    fn from(status: trimtab_status) -> Self {
        Self::Call(status)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Core(error)
    }
}

/// Runs `call`, and turns a refusal into its status and, if there is a place for one, its message.
pub unsafe fn report(message: *mut trimtab_message, call: impl FnOnce() -> Result<(), Refusal>) -> trimtab_status {
    // SAFETY: the caller's pointer is null or valid.
    call().map_or_else(|refusal| unsafe { refuse(message, &refusal) }, |()| TRIMTAB_OK)
}

/// Runs a call that has no message to give.
pub fn quietly(call: impl FnOnce() -> Result<(), Refusal>) -> trimtab_status {
    // SAFETY: a null message is not written to.
    unsafe { report(core::ptr::null_mut(), call) }
}

#[cold]
unsafe fn refuse(message: *mut trimtab_message, refusal: &Refusal) -> trimtab_status {
    let status = match refusal {
        Refusal::Call(status) => *status,
        Refusal::Core(error) => match error.kind() {
            ErrorKind::Observation => TRIMTAB_BAD_OBSERVATION,
            ErrorKind::TooSmall => TRIMTAB_TOO_SMALL,
            ErrorKind::Truncated => TRIMTAB_TRUNCATED,
            ErrorKind::Corrupt => TRIMTAB_CORRUPT,
            ErrorKind::TooNew => TRIMTAB_TOO_NEW,
            ErrorKind::Forbidden => TRIMTAB_FORBIDDEN,
            ErrorKind::Conflict => TRIMTAB_CONFLICT,
            _ => TRIMTAB_BAD_POLICY,
        },
    };
    let pieces = |write: &mut dyn FnMut(&str)| match refusal {
        Refusal::Call(_) => write(meaning(status)),
        Refusal::Core(error) => error.describe(write),
    };
    // SAFETY: a message is nothing but its text, and `write_text` checks for null.
    let _ = unsafe { write_text(message.cast(), size_of::<trimtab_message>(), core::ptr::null_mut(), &pieces) };
    status
}

/// Something that gives its text, in pieces, to the function that it is passed.
pub type Pieces<'a> = dyn Fn(&mut dyn FnMut(&str)) + 'a;

/// Writes as many whole characters as fit and a NUL, and sets `needed` to the capacity for all of them.
pub unsafe fn write_text(
    buffer: *mut c_char,
    capacity: usize,
    needed: *mut usize,
    pieces: &Pieces,
) -> Result<(), trimtab_status> {
    if buffer.is_null() && capacity > 0 {
        return Err(TRIMTAB_NULL);
    }
    // SAFETY: the caller's pointer is null or valid.
    let needed = unsafe { crate::pointer::optional_out(needed) }?;
    let (mut length, mut kept) = (0usize, 0);
    pieces(&mut |piece| {
        for byte in piece.bytes() {
            if length < capacity {
                // SAFETY: `length` is within the caller's buffer.
                unsafe { buffer.add(length).write(byte as c_char) };
                let continues_a_character = byte & 0xc0 == 0x80;
                kept = if continues_a_character { kept } else { length };
            }
            length += 1;
        }
    });
    if capacity > 0 {
        // SAFETY: both positions are below `capacity`.
        unsafe { buffer.add(if length < capacity { length } else { kept }).write(0) };
    }
    if let Some(needed) = needed {
        needed.write(length + 1);
    }
    if length < capacity { Ok(()) } else { Err(TRIMTAB_TOO_SMALL) }
}

/// Writes what `status` means.
///
/// Like every function that writes text, it writes as much as fits and a NUL, returns `TRIMTAB_TOO_SMALL` if that
/// was not all, and sets `*needed`, unless that is null, to the capacity that holds it all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trimtab_status_describe(
    status: trimtab_status,
    buffer: *mut c_char,
    capacity: usize,
    needed: *mut usize,
) -> trimtab_status {
    // SAFETY: the caller's pointers are null or valid.
    unsafe { write_text(buffer, capacity, needed, &|write| write(meaning(status))) }.err().unwrap_or(TRIMTAB_OK)
}
