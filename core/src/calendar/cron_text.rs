//! Reads cron expressions in three dialects, and one-off times.

use bytemuck::Zeroable;

use super::Cron;
use super::cron::{Direction, EITHER_DAY, FIRST_YEAR, FROM_MONTH_END, LAST, LAST_YEAR, NEAREST_WORKDAY, WHEN_SHOWN};
use super::text::Text;

type Parsed<T> = Result<T, &'static str>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dialect {
    /// Five fields as in crontab, with `@daily` and the like, ranges that wrap (`FRI-MON`), and `L`, `W` and `#`.
    /// Also a one-off local time: `2026-11-27`, `2026-11-27 08:00` or `2026-11-27T08:00:00`.
    Unix,
    /// Five fields and nothing more. A time that daylight saving skips does not occur; a repeated one occurs twice.
    Keda,
    /// Six fields ending in the year, or seven starting with seconds. Weekdays are 1 to 7 from Sunday, and one of the
    /// two day fields is `?`. Also a one-off local time.
    Aws,
}

struct Field {
    least: u16,
    most: u16,
    /// Three letters for each value from `least` on.
    names: &'static [u8],
    problem: &'static str,
}

const DAY_NAMES: &[u8] = b"SUNMONTUEWEDTHUFRISAT";
const SECOND: Field = Field { least: 0, most: 59, names: b"", problem: "has a bad second (0-59)" };
const MINUTE: Field = Field { least: 0, most: 59, names: b"", problem: "has a bad minute (0-59)" };
const HOUR: Field = Field { least: 0, most: 23, names: b"", problem: "has a bad hour (0-23)" };
const DAY: Field = Field { least: 1, most: 31, names: b"", problem: "has a bad day of the month (1-31)" };
const MONTH: Field = Field {
    least: 1,
    most: 12,
    names: b"JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC",
    problem: "has a bad month (1-12 or JAN-DEC)",
};
const WEEKDAY: Field = Field { least: 0, most: 6, names: DAY_NAMES, problem: "has a bad weekday (0-6 or SUN-SAT)" };
const AWS_WEEKDAY: Field = Field { least: 1, most: 7, names: DAY_NAMES, problem: "has a bad weekday (1-7 or SUN-SAT)" };
const YEAR: Field =
    Field { least: FIRST_YEAR as u16, most: LAST_YEAR as u16, names: b"", problem: "has a bad year (1970-2199)" };

impl Cron {
    /// Reads an expression. One that can never fire, such as 30 February, is refused.
    pub(crate) fn parse(text: &[u8], dialect: Dialect) -> Parsed<Self> {
        let text = text.trim_ascii();
        let mut cron = Self::zeroed();
        match text {
            [a, b, c, d, b'-', ..] if dialect != Dialect::Keda && [a, b, c, d].iter().all(|x| x.is_ascii_digit()) => {
                cron.read_one_off(&mut Text(text))?;
            }
            [b'@', name @ ..] if dialect == Dialect::Unix => cron.read_fields(shorthand(name)?, dialect)?,
            _ => cron.read_fields(text, dialect)?,
        }
        cron.nearest_local(0, Direction::Later).map(|_| cron).ok_or("names a date that does not exist")
    }

    fn read_one_off(&mut self, text: &mut Text) -> Parsed<()> {
        let mut number = |field: &Field| {
            text.eat(b'-');
            text.number(field.least.into(), field.most.into()).ok_or(field.problem)
        };
        self.add_year(number(&YEAR)?);
        self.months = 1 << number(&MONTH)?;
        self.days = 1 << number(&DAY)?;
        self.weekdays = 0x7f;
        let has_time = text.eat(b'T') || !text.take_while(u8::is_ascii_whitespace).is_empty();
        let time = if has_time { text.clock(23) } else { Some(0) };
        let time = time.filter(|_| text.is_empty()).ok_or("must be a local time such as 2026-11-27 08:00")?;
        (self.hours, self.minutes, self.seconds) = (1 << (time / 3600), 1 << (time / 60 % 60), 1 << (time % 60));
        Ok(())
    }

    fn read_fields(&mut self, text: &[u8], dialect: Dialect) -> Parsed<()> {
        let mut text = Text(text);
        let mut words: [&[u8]; 8] = [b""; 8];
        for word in &mut words {
            *word = text.take_while(|byte| !byte.is_ascii_whitespace());
            text.take_while(u8::is_ascii_whitespace);
        }
        let count = words.iter().filter(|word| !word.is_empty()).count();
        let [second, minute, hour, day, month, weekday, year] = match (dialect, count, words) {
            (Dialect::Unix | Dialect::Keda, 5, [a, b, c, d, e, ..]) => [b"0", a, b, c, d, e, b"*"],
            (Dialect::Aws, 6, [a, b, c, d, e, f, ..]) => [b"0", a, b, c, d, e, f],
            (Dialect::Aws, 7, [words @ .., _]) => words,
            (Dialect::Aws, ..) => return Err("needs six fields: minute hour day month weekday year"),
            _ => return Err("needs five fields: minute hour day month weekday"),
        };
        self.seconds = SECOND.mask(second, dialect)?;
        self.minutes = MINUTE.mask(minute, dialect)?;
        self.hours = HOUR.mask(hour, dialect)? as u32;
        self.months = MONTH.mask(month, dialect)? as u16;
        if dialect == Dialect::Keda || self.read_special_day(&mut Text(day)).is_none() {
            self.days = DAY.mask(day, dialect)? as u32;
        }
        let field = if dialect == Dialect::Aws { &AWS_WEEKDAY } else { &WEEKDAY };
        let weekday = if dialect == Dialect::Aws && matches!(weekday, b"L" | b"l") { b"SAT" } else { weekday };
        if dialect == Dialect::Keda || self.read_nth_weekday(&mut Text(weekday), field, dialect).is_none() {
            self.weekdays = (field.mask(weekday, dialect)? >> field.least) as u8;
        }
        if !matches!(year, b"*") {
            YEAR.for_each(year, dialect, &mut |year| self.add_year(year)).ok_or(YEAR.problem)?;
        }
        match dialect {
            Dialect::Aws if matches!(day, b"?") == matches!(weekday, b"?") => {
                return Err("needs ? as either the day or the weekday");
            }
            Dialect::Keda => self.flags |= WHEN_SHOWN,
            _ => {}
        }
        if restricts(day, dialect) && restricts(weekday, dialect) {
            self.flags |= EITHER_DAY;
        }
        Ok(())
    }

    /// `L`, `L-3`, `LW`, `L-3W` or `15W`.
    fn read_special_day(&mut self, text: &mut Text) -> Option<()> {
        let (day, mut flags) = if text.eat(b'L') {
            (if text.eat(b'-') { text.number(0, 30)? } else { 0 }, FROM_MONTH_END)
        } else {
            (text.number(1, 31)?, 0)
        };
        if text.eat(b'W') {
            flags |= NEAREST_WORKDAY;
        }
        text.is_empty().then(|| (self.days, self.flags) = (1 << day, flags))
    }

    /// `FRI#2` or `FRIL`.
    fn read_nth_weekday(&mut self, text: &mut Text, field: &Field, dialect: Dialect) -> Option<()> {
        let weekday = (field.value(text, dialect)? - u32::from(field.least)) % 7;
        let nth = if text.eat(b'L') { LAST } else { text.number_after(b'#', 1, 5)? as u8 };
        text.is_empty().then(|| (self.weekdays, self.nth) = (1 << weekday, nth))
    }

    fn add_year(&mut self, year: u32) {
        let index = year.wrapping_sub(FIRST_YEAR);
        if let Some(byte) = self.years.get_mut(index as usize / 8) {
            *byte |= 1 << (index % 8);
        }
    }
}

impl Field {
    fn mask(&self, word: &[u8], dialect: Dialect) -> Parsed<u64> {
        let mut mask = 0;
        self.for_each(word, dialect, &mut |value| mask |= 1 << value).ok_or(self.problem)?;
        Ok(mask)
    }

    /// Visits the values in a list of values, ranges and steps.
    fn for_each(&self, word: &[u8], dialect: Dialect, visit: &mut dyn FnMut(u32)) -> Option<()> {
        let (least, most) = (u32::from(self.least), u32::from(self.most));
        let count = most - least + 1;
        for item in word.split(|&byte| byte == b',') {
            let text = &mut Text(item);
            let (mut value, mut last) = (least, most);
            if !(text.eat(b'*') || text.eat(b'?')) {
                value = self.value(text, dialect)?;
                if text.eat(b'-') {
                    last = self.value(text, dialect)?;
                } else if text.is_empty() || value > most {
                    last = value;
                }
            }
            let step = if text.is_empty() { 1 } else { text.number_after(b'/', 1, 9999)? };
            if last < value {
                (dialect != Dialect::Keda && least != FIRST_YEAR).then_some(())?;
                last += count;
            }
            text.is_empty().then_some(())?;
            while value <= last {
                visit(if value > most { value - count } else { value });
                value += step;
            }
        }
        Some(())
    }

    fn value(&self, text: &mut Text, dialect: Dialect) -> Option<u32> {
        if let Some((word, rest)) = text.0.split_first_chunk::<3>() {
            let word = word.map(|letter| letter.to_ascii_uppercase());
            if let Some(index) = self.names.as_chunks().0.iter().position(|&name: &[u8; 3]| name == word) {
                text.0 = rest;
                return Some(u32::from(self.least) + index as u32);
            }
        }
        let seven_is_sunday = dialect == Dialect::Unix && self.most == WEEKDAY.most;
        text.number(self.least.into(), u32::from(self.most) + u32::from(seven_is_sunday))
    }
}

/// Whether a day field counts as restricted, for the rule that either of two restricted fields may match. Crontab
/// looks only at the first character; KEDA's parser looks for a star with no step anywhere in the list.
fn restricts(word: &[u8], dialect: Dialect) -> bool {
    if dialect == Dialect::Keda {
        !word.split(|&byte| byte == b',').any(|item| matches!(item, [b'*' | b'?'] | [b'*' | b'?', b'/', b'1']))
    } else {
        !matches!(word, [b'*' | b'?', ..])
    }
}

fn shorthand(name: &[u8]) -> Parsed<&'static [u8]> {
    const NAMES: [(&[u8], &[u8]); 7] = [
        (b"hourly", b"0 * * * *"),
        (b"daily", b"0 0 * * *"),
        (b"midnight", b"0 0 * * *"),
        (b"weekly", b"0 0 * * 0"),
        (b"monthly", b"0 0 1 * *"),
        (b"yearly", b"0 0 1 1 *"),
        (b"annually", b"0 0 1 1 *"),
    ];
    NAMES.iter().find(|(known, _)| *known == name).map(|&(_, fields)| fields).ok_or("has an unknown name after @")
}
