//! Times as people type them, and as the commands print them.

use std::time::Duration;

use jiff::civil::{self, Time};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use trimtab_config::HumanDuration;

const FORMS: &str = "03:12, yesterday 3:12pm, 2027-03-05 03:12, 2027-03-05T03:12:00+00:00, 03:12 UTC or 20m ago";
const LONGEST_TEXT: usize = 128;

/// The last millisecond that `text` names, so that `03:12` takes in what happened during that minute.
///
/// It is in the zone that the text names, or else in that of `now`.
pub fn read(text: &str, now: &ZonedDateTime) -> Result<ZonedDateTime, String> {
    let unclear = || format!("expected a time such as {FORMS}");
    let text = Some(text.trim()).filter(|text| text.len() <= LONGEST_TEXT).ok_or_else(unclear)?;
    let lower = text.to_lowercase();
    if lower == "now" {
        return Ok(now.clone());
    }
    // Prometheus counts seconds, and Grafana milliseconds.
    if let Some(number) = text.trim_start_matches('@').parse::<f64>().ok().filter(|&number| number >= 1e9) {
        let unix_ms = if number >= 1e12 { number } else { number * 1e3 + if text.contains('.') { 0.0 } else { 999.0 } };
        let time = Timestamp::from_millisecond(unix_ms.round() as i64).map_err(|_| unclear())?;
        return Ok(time.to_zoned_datetime(now.time_zone().clone()));
    }
    let length = lower.strip_suffix("ago").or(lower.strip_prefix("now-")).or(lower.strip_prefix('-')).unwrap_or(&lower);
    if let Some(HumanDuration(length)) = length.parse().ok().filter(|_| length.contains(char::is_alphabetic)) {
        return now.checked_sub(length).map_err(|_| unclear());
    }

    let (rest, zone) = split_zone(text, now);
    let (now, rest) = (now.with_time_zone(zone.clone()), rest.to_lowercase().replace(" at ", " "));
    let (date, clock) = split_date(&rest, now.date()).ok_or_else(unclear)?;
    let time = last_of(&clock).ok_or_else(unclear)?;
    let begins_ahead = (time.hour(), time.minute()) > (now.hour(), now.minute());
    let date =
        date.or(if begins_ahead { now.date().yesterday().ok() } else { Some(now.date()) }).ok_or_else(unclear)?;
    let twice = |_| "clocks were changed at that time, so give its offset from UTC too, such as +01:00".to_owned();
    zone.to_ambiguous_zoned_datetime(date.to_datetime(time)).unambiguous().map_err(twice)
}

/// Takes the zone from the end: an offset, `Z`, an IANA name, or the abbreviation of the local zone.
fn split_zone<'a>(text: &'a str, now: &ZonedDateTime) -> (&'a str, TimeZone) {
    let named = |name: &str| match name.to_uppercase().as_str() {
        "UTC" | "GMT" | "Z" => Some(TimeZone::UTC),
        name if name.starts_with(['+', '-']) => {
            Some(TimeZone::fixed(Pieces::parse(&format!("2000-01-01T00:00{name}")).ok()?.to_numeric_offset()?))
        }
        upper if upper == now.strftime("%Z").to_string() => Some(TimeZone::fixed(now.offset())),
        _ => TimeZone::get(name).ok().filter(|_| name.contains('/')),
    };
    let after_time = text.find(':').unwrap_or(text.len());
    let signs = text.rfind(['+', '-', 'Z', 'z']).filter(|&at| at > after_time);
    let mut places = text.rfind(' ').into_iter().chain(signs);
    let found = places.find_map(|at| Some((text[..at].trim_end(), named(text[at..].trim_start())?)));
    found.unwrap_or((text, now.time_zone().clone()))
}

/// The day, if the text names one, and the rest without spaces.
fn split_date(text: &str, today: civil::Date) -> Option<(Option<civil::Date>, String)> {
    for (word, days) in [("today", 0), ("yesterday", 1)] {
        if let Some(rest) = text.strip_prefix(word).or(text.strip_suffix(word)) {
            return Some((Some(today.checked_sub(days.days()).ok()?), rest.replace([' ', ','], "")));
        }
    }
    let dated =
        ["%Y-%m-%d", "%Y/%m/%d"].into_iter().find_map(|form| strtime::BrokenDownTime::parse_prefix(form, text).ok());
    match dated {
        // In 3/5/27, either could be the month.
        Some((date, length)) if date.year()? >= 1970 => {
            Some((Some(date.to_date().ok()?), text[length..].trim_start_matches('t').replace([' ', ','], "")))
        }
        Some(_) => None,
        None => (!text.is_empty()).then(|| (None, text.replace(' ', ""))),
    }
}

/// The last millisecond of a time of day, or of the whole day if there is none.
fn last_of(clock: &str) -> Option<Time> {
    if clock.is_empty() {
        return Time::new(23, 59, 59, 999_000_000).ok();
    }
    let forms = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%p", "%I:%M%p", "%I%p"];
    let time = forms.into_iter().find_map(|form| Time::strptime(form, clock).ok())?;
    let more_ms = match clock.matches(':').count() {
        _ if clock.contains('.') => 0,
        2 => 999,
        _ => 59_999,
    };
    time.checked_add(more_ms.milliseconds()).ok()
}

pub fn shown(unix_ms: i64, zone: &TimeZone) -> String {
    let time = Timestamp::from_millisecond(unix_ms).unwrap_or(Timestamp::MAX);
    time.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M:%S %:z").to_string()
}

/// In whole seconds, or from an hour on in minutes.
pub fn length(ms: i64) -> HumanDuration {
    let seconds = ms.unsigned_abs() / 1000;
    HumanDuration(Duration::from_secs(if seconds < 3600 { seconds } else { seconds / 60 * 60 }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_utc(text: &str) -> Result<String, String> {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = "2027-03-05T08:30:10Z".parse::<Timestamp>().unwrap().to_zoned_datetime(zone);
        read(text, &now).map(|time| time.timestamp().to_string())
    }

    #[test]
    fn times_are_read_as_people_type_them() {
        let same: &[(&str, &[&str])] = &[
            ("2027-03-05T02:12:59.999Z", &["03:12", " 3:12 ", "3:12am", "3:12 AM", "today 03:12", "today at 3:12"]),
            ("2027-03-05T02:12:59.999Z", &["2027-03-05 03:12", "2027/3/5, 3:12", "02:12Z", "2:12 utc", "03:12 CET"]),
            ("2027-03-05T03:12:00.999Z", &["2027-03-05T03:12:00+00:00", "2027-03-05t03:12:00z", "1804216320"]),
            ("2027-03-05T03:12:00.999Z", &["2027-03-04 22:12:00 -05:00", "2027-03-04T22:12:00-0500", "04:12:00"]),
            ("2027-03-05T03:12:00.25Z", &["2027-03-05T03:12:00.250Z", "@1804216320.25", "1804216320250"]),
            ("2027-03-04T14:00:59.999Z", &["15:00", "3pm", "yesterday 15:00", "3pm yesterday"]),
            ("2027-03-04T22:59:59.999Z", &["yesterday", "2027-03-04"]),
            ("2027-03-05T08:30:59.999Z", &["09:30"]),
            ("2027-03-05T07:00:10Z", &["90m ago", "1h30m ago", "1.5 hours ago", "-90m", "now-90m", "90 min"]),
            ("2027-03-05T08:30:10Z", &["now"]),
        ];
        for (expected, texts) in same {
            texts.iter().for_each(|text| assert_eq!(in_utc(text).as_deref(), Ok(*expected), "{text}"));
        }
    }

    #[test]
    fn a_time_that_could_mean_two_things_or_nothing_is_refused() {
        for text in
            ["", "3", "0312", "25:00", "3/5/2027", "3/5/27 3:12", "2027-02-30", "03:12 IST", "noonish", "1e99", "inf"]
        {
            assert!(in_utc(text).unwrap_err().starts_with("expected a time"), "{text}");
        }
        assert!(in_utc("2026-10-25 02:30").unwrap_err().contains("offset"));
        assert_eq!(in_utc("2026-10-25 02:30:00 +02:00").unwrap(), "2026-10-25T00:30:00.999Z");
    }
}
