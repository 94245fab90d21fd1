//! Kubernetes' quantities and times, as the core's numbers.

use crate::io::clock;

/// `250m`, `1.5Gi` or `12e3`. A decimal suffix becomes an exponent, so that the result is the nearest double.
pub fn parse(text: &str) -> Option<f64> {
    let (number, suffix) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let place = |suffixes: &[&str]| suffixes.iter().position(|&known| known == suffix).map(|place| place as i32);
    let value = match place(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        Some(power) => number.parse::<f64>().ok()? * 1024f64.powi(power),
        None => {
            let power = place(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"])? - 3;
            format!("{number}e{}", 3 * power).parse().ok()?
        }
    };
    Some(value).filter(|value: &f64| value.is_finite())
}

/// Some adapters leave a time at Go's zero, which is none.
pub fn unix_ms(time: Option<&str>) -> Option<i64> {
    Some(time?.parse::<jiff::Timestamp>().ok()?.as_millisecond()).filter(|&unix_ms| unix_ms > 0)
}

/// What to add to a calendar time to put it on the steady clock.
pub fn to_steady_ms() -> i64 {
    clock::steady_ms() - clock::unix_ms()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_is_read() {
        let read = ["0", "700m", "123456789n", "5u", "2k", "1E", "12e3", "1E3", "1.5Gi", "-3"].map(parse);
        assert_eq!(read, [0.0, 0.7, 0.123456789, 5e-6, 2e3, 1e18, 12e3, 1e3, 1610612736.0, -3.0].map(Some));
        assert_eq!(["", "m", "1K", "1 m", "NaN", "inf", "1e999"].map(parse), [None; 7]);
    }

    #[test]
    fn the_zero_time_is_none() {
        assert_eq!(unix_ms(Some("1970-01-01T00:00:02Z")), Some(2000));
        assert_eq!(unix_ms(Some("0001-01-01T00:00:00Z")), None);
    }
}
