//! The target for sequences of C calls. Each record of the part `C` is a call: its tag says which, and its value
//! gives the arguments.
//!
//! Pointers are valid for the lengths beside them, or else null or misaligned. Everything else is arbitrary.

mod controller;
mod meter;
mod vertical;

use std::ffi::{CStr, c_char, c_void};

use trimtab_c::message::trimtab_message;
use trimtab_c::status::{TRIMTAB_OK, TRIMTAB_TOO_SMALL, trimtab_status};

use crate::input::{Input, records};
use crate::memory::Block;
use crate::values::Values;

pub fn run(bytes: &[u8]) {
    let input = Input::new(bytes);
    let mut controller = input.frame(b'P').and_then(controller::Host::new);
    let (mut meter, mut vertical) = (meter::Host::new(), vertical::Host::new());
    for part in input.parts.iter().filter(|part| part.kind == b'C') {
        for (tag, arguments) in records(&part.body).0 {
            let values = &mut Values(arguments);
            match tag % 32 {
                call @ ..16 => controller.iter_mut().for_each(|host| host.call(call, values)),
                call @ 16..24 => meter.call(call - 16, values),
                call => vertical.call(call - 24, values),
            }
        }
    }
    controller.iter_mut().for_each(controller::Host::finish);
    vertical.finish();
}

/// Makes a call on what `block` holds, and checks that a refusal changes nothing.
fn on<T>(block: &mut Block, call: impl FnOnce(*mut T) -> trimtab_status) -> trimtab_status {
    block.guarded(|memory| call(memory.cast()), |&status| status != TRIMTAB_OK)
}

/// `pointer`, or rarely one that must be refused.
fn spoil<T>(values: &mut Values, pointer: *const T) -> *mut T {
    match values.byte() {
        254 => std::ptr::null_mut(),
        255 if align_of::<T>() > 1 => pointer.cast_mut().wrapping_byte_add(1),
        _ => pointer.cast_mut(),
    }
}

/// A zeroed struct that begins with its size, which rarely is too small.
fn sized<T>(values: &mut Values) -> T {
    let mut value = std::mem::MaybeUninit::<T>::zeroed();
    let size = values.mostly(u32::MAX).min(size_of::<T>() as u32);
    unsafe {
        value.as_mut_ptr().cast::<u32>().write(size);
        value.assume_init()
    }
}

/// Makes a call that has a message, and checks that a refusal leaves one.
fn with_message(call: impl FnOnce(*mut trimtab_message) -> trimtab_status) -> trimtab_status {
    let mut message = trimtab_message { text: [1; 256] };
    let status = call(&mut message);
    assert!(status == TRIMTAB_OK || !text(&message.text.map(|byte| byte as u8)).is_empty());
    status
}

fn text(bytes: &[u8]) -> &str {
    CStr::from_bytes_until_nul(bytes).expect("text ends in NUL").to_str().expect("text is UTF-8")
}

/// Has a call write text into a buffer of any size.
fn read_text(values: &mut Values, call: impl FnOnce(*mut c_char, usize, *mut usize) -> trimtab_status) {
    let (mut buffer, mut needed) = (Block::new(values.below(256) << values.below(4)), 0);
    match call(buffer.pointer().cast(), buffer.len, &mut needed) {
        TRIMTAB_OK => assert_eq!(text(buffer.contents()).len() + 1, needed),
        TRIMTAB_TOO_SMALL => {
            assert!(needed > buffer.len && (buffer.len == 0 || text(buffer.contents()).len() < needed))
        }
        _ => {}
    }
}

/// Measures what a call writes, offers one byte too few, and then enough.
fn read_bytes(call: impl Fn(*mut c_void, usize, *mut usize) -> trimtab_status) -> Option<Vec<u8>> {
    let mut length = 0;
    (call(std::ptr::null_mut(), 0, &mut length) == TRIMTAB_TOO_SMALL).then(|| {
        let (mut short, mut exact) = (Block::new(length - 1), Block::new(length));
        assert_eq!(on(&mut short, |buffer| call(buffer, length - 1, &mut length)), TRIMTAB_TOO_SMALL);
        assert_eq!((call(exact.pointer(), length, &mut length), length), (TRIMTAB_OK, exact.len));
        exact.contents().to_vec()
    })
}

/// Moves `block` and attaches to it, with a length that rarely is too short.
fn relocate<T>(
    block: &mut Block,
    values: &mut Values,
    attach: unsafe extern "C" fn(*mut c_void, usize, *mut *mut T) -> trimtab_status,
) {
    *block = block.moved();
    let (offered, mut handle) = (block.len.min(values.mostly(u32::MAX) as usize), std::ptr::null_mut());
    let status = on(block, |memory| unsafe { attach(memory, offered, &mut handle) });
    assert_eq!(status == TRIMTAB_OK, offered == block.len);
}
