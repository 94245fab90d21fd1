//! Python values as the core's numbers, with a `trimtab.Error` that names the field if they are not.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyString};
use trimtab::{Error, ErrorKind, Resume};

/// A `trimtab.Error`, with one of the codes that `errors.py` lists.
#[cold]
pub fn error(code: &str, field: Option<&str>, line: Option<u32>, problem: &str) -> PyErr {
    let made = Python::attach(|py| {
        let keywords = PyDict::new(py);
        keywords.set_item("code", code)?;
        keywords.set_item("line", line)?;
        py.import("trimtab.errors")?.getattr("Error")?.call((problem, field), Some(&keywords)).map(PyErr::from_value)
    });
    made.unwrap_or_else(|failure| failure)
}

pub fn invalid(field: &str, problem: &str) -> PyErr {
    error("invalid", Some(field), None, problem)
}

/// The core's refusal.
pub fn refused(refusal: Error) -> PyErr {
    let code = match refusal.kind() {
        ErrorKind::TooSmall => "too-large",
        ErrorKind::Truncated | ErrorKind::Corrupt => "damaged",
        ErrorKind::TooNew => "too-new",
        _ => "invalid",
    };
    let refusal = trimtab_config::Error::from(refusal);
    error(code, refusal.field(), None, refusal.problem())
}

/// The refusal of the reader of documents.
pub fn unread(refusal: trimtab_config::Error) -> PyErr {
    error("invalid", refusal.field(), refusal.line(), refusal.problem())
}

#[cold]
pub fn wrong(field: &str, wanted: &str, value: &Bound<PyAny>) -> PyErr {
    let shown: String = value.repr().map(|shown| shown.to_string().chars().take(60).collect()).unwrap_or_default();
    invalid(field, &format!("must be {wanted}, not {shown}"))
}

/// A real number, which a boolean or a string is not.
#[inline]
pub fn number(value: &Bound<PyAny>) -> Option<f64> {
    if let Ok(float) = value.cast_exact::<PyFloat>() {
        return Some(float.value());
    }
    if value.is_exact_instance_of::<PyBool>() || value.is_instance_of::<PyString>() {
        None
    } else {
        value.extract().ok()
    }
}

/// An integer, or a float without a fraction, as JSON and data frames often give.
#[inline]
fn whole(value: &Bound<PyAny>) -> Option<i64> {
    if value.is_exact_instance_of::<PyBool>() {
        return None;
    }
    let exact = |float: &f64| float.fract() == 0.0 && float.abs() < i64::MAX as f64;
    value.extract().ok().or_else(|| number(value).filter(exact).map(|float| float as i64))
}

#[inline]
pub fn millis(field: &str, value: &Bound<PyAny>) -> PyResult<i64> {
    whole(value).ok_or_else(|| wrong(field, "a whole number of milliseconds", value))
}

#[inline]
pub fn count(field: &str, value: &Bound<PyAny>) -> PyResult<u32> {
    let count = whole(value).and_then(|whole| u32::try_from(whole).ok()).filter(|&count| count <= i32::MAX as u32);
    count.ok_or_else(|| wrong(field, "a whole number from 0 to 2147483647", value))
}

/// Any bytes-like object.
pub fn bytes<'py>(field: &str, value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    let view = value
        .py()
        .import("builtins")?
        .call_method1("memoryview", (value,))
        .map_err(|_| wrong(field, "bytes", value))?;
    Ok(view.call_method0("tobytes")?.cast_into()?)
}

/// Makes `length` bytes and has the core `write` them.
pub fn written<'py>(
    py: Python<'py>,
    length: usize,
    write: impl FnOnce(&mut [u8]) -> Result<usize, Error>,
) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, length, |buffer| write(buffer).map(drop).map_err(refused))
}

/// The clock that a snapshot is restored to.
pub fn resume(now_ms: Option<&Bound<PyAny>>, downtime_ms: Option<&Bound<PyAny>>) -> PyResult<Resume> {
    let downtime =
        |value| u64::try_from(millis("downtime_ms", value)?).map_err(|_| wrong("downtime_ms", "0 or more", value));
    match (now_ms, downtime_ms.map(downtime).transpose()?) {
        (Some(now_ms), downtime_ms) => Ok(Resume::NewClock { now_ms: millis("now_ms", now_ms)?, downtime_ms }),
        (None, None) => Ok(Resume::SameClock),
        (None, Some(_)) => Err(invalid("now_ms", "is required with downtime_ms")),
    }
}
