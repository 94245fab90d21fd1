//! A column of text, and the work that has to be done for each of its cells.
//!
//! Cells that differ only in their digits have one *shape*. A column has few, so Python decides what each means.

use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// Trimmed cells, end to end.
#[pyclass(module = "trimtab._native", frozen)]
#[derive(Clone, Default)]
pub struct Text {
    text: String,
    ends: Vec<u32>,
}

impl Text {
    fn of(cells: impl IntoIterator<Item = impl AsRef<str>>) -> PyResult<Self> {
        let mut column = Self::default();
        cells.into_iter().try_for_each(|cell| column.push(cell.as_ref())).map(|()| column)
    }

    pub fn push(&mut self, cell: &str) -> PyResult<()> {
        self.text.push_str(cell.trim());
        self.ends.push(self.text.len().try_into()?);
        Ok(())
    }

    fn cell(&self, row: usize) -> &str {
        &self.text[row.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..self.ends[row] as usize]
    }

    fn cells(&self) -> impl Iterator<Item = &str> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.text[std::mem::replace(&mut start, end as usize)..end as usize])
    }
}

#[pymethods]
impl Text {
    #[new]
    fn new(cells: Vec<PyBackedStr>) -> PyResult<Self> {
        Self::of(cells)
    }

    /// A negative place gives an empty cell.
    fn take(&self, places: PyReadonlyArray1<isize>) -> PyResult<Self> {
        Self::of(places.as_array().iter().map(|&place| usize::try_from(place).map_or("", |row| self.cell(row))))
    }

    fn head(&self, count: usize) -> Vec<&str> {
        self.cells().take(count).collect()
    }

    /// Each cell, a space, and the other's cell. It is empty if either is.
    fn joined(&self, other: &Self) -> PyResult<Self> {
        let join = |pair: [&str; 2]| if pair.contains(&"") { String::new() } else { pair.join(" ") };
        Self::of(self.cells().zip(other.cells()).map(|pair| join(pair.into())))
    }

    /// With typographers' digits, spaces and signs as plain ones, or nothing if all are plain.
    fn normalized(&self) -> PyResult<Option<Self>> {
        let plain = |cell: &str| cell.nfkc().collect::<String>().replace('\u{2212}', "-").replace('\u{2019}', "'");
        (!self.text.is_ascii()).then(|| Self::of(self.cells().map(plain))).transpose()
    }

    /// The number of each cell's group, and the first cell of each. Groups are of equal cells, or of one shape.
    fn group<'py>(&self, py: Python<'py>, by_shape: bool) -> (Array<'py, u32>, Vec<&str>) {
        let (mut groups, mut firsts, mut key) = (FxHashMap::<Vec<u8>, u32>::default(), Vec::new(), Vec::new());
        let (mut latest, mask) = (0, |byte: u8| if by_shape && byte.is_ascii_digit() { b'1' } else { byte });
        let group = |cell| {
            let bytes = str::as_bytes(cell);
            // 0,123 can only be a fraction, unlike 1,123.
            let zero = u8::from(matches!(bytes, [b'0', ..] | [b'+' | b'-', b'0', ..]));
            let alike =
                |rest: &[u8]| rest.iter().zip(bytes).fold(true, |all, (&known, &byte)| all & (known == mask(byte)));
            if !(key.len() == bytes.len() + 1 && key[0] == zero && alike(&key[1..])) {
                key.clear();
                key.extend([zero].into_iter().chain(bytes.iter().copied().map(mask)));
                latest = groups.get(&key).copied().unwrap_or_else(|| {
                    firsts.push(cell);
                    *groups.entry(key.clone()).or_insert(firsts.len() as u32 - 1)
                });
            }
            latest
        };
        (self.cells().map(group).collect::<Vec<_>>().into_pyarray(py), firsts)
    }

    /// The number up to each cell's last digit, without any mark but `decimal`. NaN if there is none.
    fn numbers<'py>(&self, py: Python<'py>, decimal: char) -> Array<'py, f64> {
        let number = |cell: &str| {
            let digits = &cell[..=cell.bytes().rposition(|byte| byte.is_ascii_digit())?];
            let is_mark = |mark| matches!(mark, '.' | ',' | '\'' | ' ' | ':') && mark != decimal;
            let is_plain = digits.bytes().all(|byte| byte.is_ascii_digit() || (byte, decimal) == (b'.', '.'));
            if is_plain { digits.parse() } else { digits.replace(is_mark, "").replace(decimal, ".").parse() }.ok()
        };
        self.cells().map(number).map(|number| number.unwrap_or(f64::NAN)).collect::<Vec<_>>().into_pyarray(py)
    }

    /// Milliseconds since 1970, with each cell read by the layout of its shape. NaN if there is no such time.
    fn times<'py>(&self, shapes: PyReadonlyArray1<'py, u32>, layouts: Vec<Option<Layout>>) -> Array<'py, f64> {
        let time =
            |(cell, &shape)| layouts[shape as usize].as_ref().and_then(|layout| layout.read(str::as_bytes(cell)));
        let times = self.cells().zip(shapes.as_array()).map(time).map(|time| time.unwrap_or(f64::NAN));
        times.collect::<Vec<_>>().into_pyarray(shapes.py())
    }
}

/// A `Layout` of `_traces/dates.py`.
#[derive(FromPyObject)]
struct Layout {
    spans: [(usize, usize); 9],
    month: i32,
    afternoon: Option<bool>,
    sign: i32,
}

impl Layout {
    fn read(&self, cell: &[u8]) -> Option<f64> {
        let number = |(start, end)| cell[start..end].iter().fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0'));
        let [year, month, day, hour, minute, second, fraction, zone_hours, zone_minutes] = self.spans.map(number);
        let [year_digits, _, day_digits, .., fraction_digits, _, _] = self.spans.map(|(start, end)| end - start);
        let year = if year_digits == 2 { 1970 + (year + 30) % 100 } else { year };
        let date = Date::new(year as i16, (month + self.month) as i8, if day_digits == 0 { 1 } else { day as i8 });
        let hour = self.afternoon.filter(|_| hour <= 12).map_or(hour, |is_late| hour % 12 + 12 * i32::from(is_late));
        let time = Time::new(hour as i8, minute as i8, second as i8, 0);
        let zone = Offset::from_seconds(self.sign * (zone_hours * 3600 + zone_minutes * 60));
        let seconds = zone.ok()?.to_timestamp(date.ok()?.to_datetime(time.ok()?)).ok()?.as_second();
        Some(1000.0 * (seconds as f64) + 1000.0 * f64::from(fraction) / f64::from(10_i32.pow(fraction_digits as u32)))
    }
}
