//! Writes words and numbers without `core::fmt`, which costs flash and has panic paths.

/// Formats whatever `describe` gives in pieces.
pub(crate) fn display(
    formatter: &mut core::fmt::Formatter<'_>,
    describe: impl FnOnce(&mut dyn FnMut(&str)),
) -> core::fmt::Result {
    let mut result = Ok(());
    describe(&mut |piece| result = result.and_then(|()| formatter.write_str(piece)));
    result
}

/// Passes text, piece by piece, to whatever keeps it.
pub(crate) struct Text<'a>(pub &'a mut dyn FnMut(&str));

impl Text<'_> {
    pub fn put(&mut self, text: &str) -> &mut Self {
        (self.0)(text);
        self
    }

    pub fn whole(&mut self, value: impl Into<u64>) -> &mut Self {
        self.digits(value.into(), 1)
    }

    fn digits(&mut self, mut value: u64, at_least: usize) -> &mut Self {
        let mut digits = [b'0'; 20];
        let mut used = 0;
        for digit in digits.iter_mut().rev() {
            if value == 0 && used >= at_least {
                break;
            }
            *digit = b'0' + (value % 10) as u8;
            value /= 10;
            used += 1;
        }
        let written = digits.get(digits.len() - used..).unwrap_or_default();
        self.put(core::str::from_utf8(written).unwrap_or_default())
    }

    /// Three significant digits, or all the whole ones.
    pub fn number(&mut self, value: f64) -> &mut Self {
        if value < 0.0 {
            self.put("-");
        }
        let mut scaled = value.abs();
        if scaled >= 1e18 {
            return self.put("over 1e18");
        }
        let (mut places, mut unit) = (0, 1u64);
        while scaled < 100.0 && places < 12 {
            (scaled, places, unit) = (scaled * 10.0, places + 1, unit * 10);
        }
        let rounded = (scaled + 0.5) as u64;
        let mut fraction = rounded.checked_rem(unit).unwrap_or(0);
        self.whole(rounded.checked_div(unit).unwrap_or(0));
        if fraction == 0 {
            return self;
        }
        while fraction % 10 == 0 {
            (fraction, places) = (fraction / 10, places - 1);
        }
        self.put(".").digits(fraction, places)
    }

    pub fn percent(&mut self, share: f64) -> &mut Self {
        self.number(100.0 * share).put("%")
    }

    /// How long something will last, unless that is 0 for "no end in sight".
    pub fn for_another(&mut self, seconds: i64) -> &mut Self {
        if seconds > 0 { self.put(" for another ").duration(seconds.saturating_mul(1000)) } else { self }
    }

    pub fn duration(&mut self, ms: i64) -> &mut Self {
        let (unit_ms, unit) = match ms {
            ..120_000 => (1e3, " s"),
            120_000..7_200_000 => (6e4, " min"),
            _ => (3.6e6, " h"),
        };
        self.number(ms as f64 / unit_ms).put(unit)
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::string::String;

    #[test]
    fn numbers_keep_three_significant_digits() {
        let cases =
            [(0.0, "0"), (1.0 / 3.0, "0.333"), (0.05, "0.05"), (9.999, "10"), (12345.6, "12346"), (-2.5, "-2.5")];
        for (value, expected) in cases {
            let mut written = String::new();
            super::Text(&mut |piece| written.push_str(piece)).number(value);
            assert_eq!(written, expected);
        }
    }
}
