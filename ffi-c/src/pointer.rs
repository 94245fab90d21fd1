//! Turns the caller's pointers into references, or into a status.

use core::mem::MaybeUninit;

use crate::status::{TRIMTAB_BAD_SIZE, TRIMTAB_MISALIGNED, TRIMTAB_NULL, trimtab_status};

pub fn check<T>(pointer: *const T) -> Result<(), trimtab_status> {
    if !pointer.is_null() && pointer.is_aligned() { Ok(()) } else { Err(fault(pointer.is_null())) }
}

#[cold]
const fn fault(is_null: bool) -> trimtab_status {
    if is_null { TRIMTAB_NULL } else { TRIMTAB_MISALIGNED }
}

/// A place for a result, which the caller need not have initialised.
pub unsafe fn out<'a, T>(pointer: *mut T) -> Result<&'a mut MaybeUninit<T>, trimtab_status> {
    check(pointer)?;
    // SAFETY: it is aligned and not null, and the caller vouches for the rest.
    Ok(unsafe { &mut *pointer.cast() })
}

pub unsafe fn optional_out<'a, T>(pointer: *mut T) -> Result<Option<&'a mut MaybeUninit<T>>, trimtab_status> {
    // SAFETY: the caller's pointer is valid.
    (!pointer.is_null()).then(|| unsafe { out(pointer) }).transpose()
}

/// An empty array may be null.
pub unsafe fn slice<'a, T>(pointer: *const T, count: usize) -> Result<&'a [T], trimtab_status> {
    if count == 0 {
        return Ok(&[]);
    }
    check(pointer)?;
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(TRIMTAB_BAD_SIZE);
    }
    // SAFETY: it is aligned, not null and not too long, and the caller vouches for the rest.
    Ok(unsafe { core::slice::from_raw_parts(pointer, count) })
}

/// The bytes before the NUL, or none for null. A policy holds no text of 256 bytes, so no more than that is read.
pub unsafe fn text<'a>(pointer: *const core::ffi::c_char) -> &'a [u8] {
    const OVERLONG: usize = 256;
    // SAFETY: the text ends in NUL, and nothing after that is read.
    let length = (0..OVERLONG).take_while(|&at| !pointer.is_null() && unsafe { pointer.add(at).read() } != 0).count();
    // SAFETY: that many bytes were just read.
    unsafe { slice(pointer.cast::<u8>(), length) }.unwrap_or_default()
}

/// A buffer that is only written to.
#[cfg(feature = "stored")]
pub unsafe fn buffer<'a>(pointer: *mut core::ffi::c_void, capacity: usize) -> Result<&'a mut [u8], trimtab_status> {
    if capacity == 0 {
        return Ok(&mut []);
    }
    check(pointer)?;
    // SAFETY: it is not null, and the caller vouches for its length.
    Ok(unsafe { core::slice::from_raw_parts_mut(pointer.cast(), capacity.min(isize::MAX as usize)) })
}

/// No struct will grow past this, so a larger `size` is uninitialised.
const LARGEST_STRUCT: usize = 4096;

/// A struct of `size` bytes, which may come from a later header if all that this release does not know is zero.
pub unsafe fn sized<'a, T>(pointer: *const T, size: usize) -> Result<&'a T, trimtab_status> {
    // SAFETY: the caller says that the struct has `size` bytes.
    if size != size_of::<T>() && !unsafe { has_only_zeros_after(pointer.cast(), size_of::<T>(), size) } {
        return Err(TRIMTAB_BAD_SIZE);
    }
    // SAFETY: the caller has checked the pointer, and the struct is at least as long as `T`.
    Ok(unsafe { &*pointer })
}

/// A struct to read, which begins with its size.
pub unsafe fn given<'a, T>(pointer: *const T) -> Result<&'a T, trimtab_status> {
    check(pointer)?;
    // SAFETY: it is aligned and not null, and the caller says that it is as long as it states.
    unsafe { sized(pointer, pointer.cast::<u32>().read() as usize) }
}

#[cold]
unsafe fn has_only_zeros_after(start: *const u8, known: usize, size: usize) -> bool {
    // SAFETY: the struct has `size` bytes.
    (known..=LARGEST_STRUCT).contains(&size)
        && size.is_multiple_of(8)
        && (known..size).all(|at| unsafe { start.add(at).read() } == 0)
}

/// The `size` with which a struct begins, if it covers `T`.
pub unsafe fn stated_size<T>(pointer: *const T) -> Result<u32, trimtab_status> {
    check(pointer)?;
    // SAFETY: every struct that is passed here begins with its size.
    let size = unsafe { pointer.cast::<u32>().read() };
    if (size_of::<T>()..=LARGEST_STRUCT).contains(&(size as usize)) { Ok(size) } else { Err(TRIMTAB_BAD_SIZE) }
}
