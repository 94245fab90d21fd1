//! The rows of a CSV file, as columns of text.

use std::io::Read;

use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyUnicodeError;
use pyo3::prelude::*;

use crate::convert::error;
use crate::text::Text;

/// The columns below the first `skipped` lines, and each row's line. Comments, empty rows and headers are left out.
#[pyfunction]
pub fn split_csv<'py>(
    py: Python<'py>,
    data: &[u8],
    delimiter: u8,
    skipped: usize,
    names: Vec<String>,
) -> PyResult<(Vec<Text>, Bound<'py, PyArray1<u32>>)> {
    let data = data.splitn(skipped + 1, |&byte| byte == b'\n').nth(skipped).unwrap_or_default();
    // The last line gets its end, and only a quote that is still open takes in the empty line after it.
    let input = data.chain(&b"\n\n"[..]);
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(input);
    let (mut columns, mut lines, mut row) = (vec![Text::default(); names.len()], Vec::new(), csv::StringRecord::new());
    while reader.read_record(&mut row).map_err(|error| PyUnicodeError::new_err(error.to_string()))? {
        let line = skipped as u32 + reader.position().line() as u32 - 1;
        if reader.position().byte() as usize == data.len() + 2 {
            let line = line + 1 - row.as_slice().matches('\n').count() as u32;
            return Err(error("syntax", None, Some(line), "a quote is never closed"));
        }
        let cell = |at| row.get(at).unwrap_or_default().trim_ascii();
        let is_header = [0, names.len() - 1].into_iter().all(|at| cell(at) == names[at] && !names[0].is_empty());
        if is_header || is_comment(cell(0)) || row.as_slice().trim_start().is_empty() {
            continue;
        }
        if (names.len()..row.len()).any(|extra| !cell(extra).is_empty()) {
            let (width, delimiter) = (names.len(), char::from(delimiter));
            let problem = format!("more cells than the header's {width}; a value with {delimiter:?} needs quotes");
            return Err(error("syntax", None, Some(line), &problem));
        }
        columns.iter_mut().enumerate().try_for_each(|(at, column)| column.push(cell(at)))?;
        lines.push(line);
    }
    Ok((columns, lines.into_pyarray(py)))
}

/// A spreadsheet's errors, such as `#REF!`, are values.
fn is_comment(cell: &str) -> bool {
    let is_error = |name: &str| !name.is_empty() && name.chars().all(|c| matches!(c, 'A'..='Z' | '/' | '0' | '#'));
    cell.strip_prefix('#').is_some_and(|rest| !is_error(rest.trim_end_matches(['!', '?'])))
}
