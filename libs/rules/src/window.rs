//! Calendar windows. Nothing is ever reset: a later time simply falls in another window.

use std::ops::Range;

use jiff::{
    Timestamp, ToSpan,
    civil::{Date, DateTime},
    tz::TimeZone,
};
use outlay_api::{
    Refusal, Result,
    time::{HOUR, Micros, SECOND},
    v1::{self, Window},
};

use crate::text::quoted;

/// The window of a cap that never resets.
pub const ALL_TIME: Range<Micros> = 0..Micros::MAX;

/// Where windows begin.
#[derive(Clone, Debug)]
pub struct Calendar {
    zone: TimeZone,
    /// From 0 for Monday.
    week_start: i8,
    billing_day: i8,
}

impl Calendar {
    /// With none given, UTC from Monday and the first of the month.
    pub fn new(calendar: Option<&v1::Calendar>) -> Result<Self> {
        let Some(calendar) = calendar else {
            return Ok(Self { zone: TimeZone::UTC, week_start: 0, billing_day: 1 });
        };
        Ok(Self {
            zone: TimeZone::get(&calendar.time_zone).map_err(Refusal::internal)?,
            week_start: calendar.week_start.try_into().map_err(Refusal::internal)?,
            billing_day: calendar.billing_day.try_into().map_err(Refusal::internal)?,
        })
    }

    /// The window that holds `time`.
    pub fn window(&self, time: Micros, per: Window) -> Result<Range<Micros>> {
        self.find(time, per).map_err(Refusal::internal)
    }

    /// The same text for calendars whose windows of this kind are the same.
    pub fn identity(&self, per: Window) -> String {
        let first_day = match per {
            Window::Week => self.week_start,
            Window::Month => self.billing_day,
            _ => 0,
        };
        format!("{} {} {first_day}", per.as_str_name(), self.zone.iana_name().unwrap_or_default())
    }

    /// Reads a date or a time, which is in this calendar's zone unless it has an offset. A date whose
    /// day and month could be either way round is refused.
    pub fn read_time(&self, field: &str, text: &str) -> Result<Micros> {
        let text = text.trim();
        // The T of OCT does not begin a time.
        let (date, clock) = text
            .match_indices([' ', 'T'])
            .map(|(at, _)| (&text[..at], &text[at + 1..]))
            .find(|(date, _)| date.ends_with(|letter: char| letter.is_ascii_digit()))
            .filter(|(date, _)| date.contains(['-', '/', '.']))
            .unwrap_or((text, "00:00"));
        // With dots, the day always comes before the month.
        let may_be_month_first = !date.contains('.');
        let date = date.replace(['/', '.'], "-");
        let forms = [
            "%Y-%m-%d",
            "%d-%m-%Y",
            "%m-%d-%Y",
            "%d-%b-%Y",
            "%d %b %Y",
            "%d %B %Y",
            "%b %d, %Y",
            "%B %d, %Y",
        ];
        let mut dates: Vec<_> = forms
            .iter()
            .filter(|form| may_be_month_first || **form != "%m-%d-%Y")
            .filter_map(|form| Date::strptime(form, &date).ok())
            .filter(|date| date.year() >= 1970)
            .collect();
        dates.dedup();
        let refuse = |problem| {
            Refusal::invalid(
                field,
                format!(
                    "{} {problem}; write it like 2027-01-31, or 2027-01-31 09:00",
                    quoted(text)
                ),
            )
        };
        let [date] = dates[..] else {
            return Err(refuse(if dates.is_empty() {
                "is not a date"
            } else {
                "could have the day or the month first"
            }));
        };
        let whole =
            format!("{date}T{}{}", if clock.find(':') == Some(1) { "0" } else { "" }, clock.trim());
        let local = || self.zone.to_timestamp(whole.parse::<DateTime>()?);
        whole
            .parse::<Timestamp>()
            .or_else(|_| local())
            .map(Timestamp::as_microsecond)
            .map_err(|_| refuse("is not a time"))
    }

    fn find(&self, time: Micros, per: Window) -> Result<Range<Micros>, jiff::Error> {
        let instant = Timestamp::from_microsecond(time)?;
        let today = self.zone.to_datetime(instant).date();
        let billing_day =
            |month: Date| month.with().day(self.billing_day.min(month.days_in_month())).build();
        let (first, length) = match per {
            Window::Unspecified | Window::Spend | Window::Total | Window::Rolling => {
                return Ok(ALL_TIME);
            }
            Window::Hour => return Ok(hour(instant, &self.zone)),
            Window::Day => (today, 1.day()),
            Window::Week => (
                today.checked_sub(
                    (today.weekday().to_monday_zero_offset() - self.week_start)
                        .rem_euclid(7)
                        .days(),
                )?,
                1.week(),
            ),
            Window::Month => (
                today
                    .first_of_month()
                    .checked_sub(i8::from(today < billing_day(today)?).months())?,
                1.month(),
            ),
            Window::Year => (today.first_of_year(), 1.year()),
        };
        let midnight = |windows_later: i64| {
            let date = first.checked_add(length.checked_mul(windows_later)?)?;
            let date = if per == Window::Month { billing_day(date)? } else { date };
            self.zone.to_timestamp(date.at(0, 0, 0, 0)).map(Timestamp::as_microsecond)
        };
        let end = midnight(1)?;
        // Where clocks go back across midnight, the old date returns after the new window has begun.
        Ok(if time < end { midnight(0)?..end } else { end..midnight(2)? })
    }
}

/// An instant for a sentence, to the second.
pub fn spoken(time: Micros) -> String {
    Timestamp::from_second(time / SECOND).map_or_else(|_| time.to_string(), |time| time.to_string())
}

/// Hours follow the zone's offset at the start of the UTC day, so that where clocks move by half an
/// hour no two of them overlap.
fn hour(instant: Timestamp, zone: &TimeZone) -> Range<Micros> {
    let time = instant.as_microsecond();
    let day = time - time.rem_euclid(24 * HOUR);
    let phase = |day: Micros| {
        let offset = zone.to_offset(Timestamp::from_microsecond(day).unwrap_or(instant));
        (i64::from(offset.seconds()) * SECOND).rem_euclid(HOUR)
    };
    let today = phase(day);
    let start = time - (time + today).rem_euclid(HOUR);
    let mut window = start..start + HOUR;
    if window.start < day && phase(day - 24 * HOUR) != today {
        window.start = day;
    }
    if window.end > day + 24 * HOUR && phase(day + 24 * HOUR) != today {
        window.end = day + 24 * HOUR;
    }
    window
}

#[cfg(test)]
mod tests {
    use outlay_api::time::MINUTE;

    use super::*;

    fn around(time: Micros, per: Window, zone: &TimeZone) -> Result<Range<Micros>> {
        Calendar { zone: zone.clone(), week_start: 0, billing_day: 1 }.window(time, per)
    }

    fn micros(time: &str) -> Micros {
        time.parse::<Timestamp>().unwrap().as_microsecond()
    }

    #[test]
    fn windows_follow_the_zone_and_the_calendar() {
        use Window::*;
        for (zone, per, time, start, end) in [
            ("Asia/Kathmandu", Day, "2028-01-10T18:14:59Z", "01-09T18:15", "01-10T18:15"),
            ("Asia/Kathmandu", Day, "2028-01-10T18:15:00Z", "01-10T18:15", "01-11T18:15"),
            ("Asia/Kathmandu", Hour, "2028-01-10T00:00:00Z", "01-09T23:15", "01-10T00:15"),
            ("Europe/Lisbon", Day, "2028-03-26T12:00:00Z", "03-26T00:00", "03-26T23:00"),
            ("Europe/Lisbon", Day, "2028-10-29T12:00:00Z", "10-28T23:00", "10-30T00:00"),
            ("UTC", Month, "2028-02-29T23:59:59Z", "02-01T00:00", "03-01T00:00"),
            ("UTC", Week, "2028-01-16T23:00:00Z", "01-10T00:00", "01-17T00:00"),
        ] {
            let window = around(micros(time), per, &TimeZone::get(zone).unwrap()).unwrap();
            let edge = |edge| micros(&format!("2028-{edge}:00Z"));
            assert_eq!(window, edge(start)..edge(end), "{zone} {per:?} {time}");
        }
    }

    #[test]
    fn a_date_reads_the_same_however_it_is_spelt_unless_it_is_ambiguous() {
        let tokyo =
            Calendar { zone: TimeZone::get("Asia/Tokyo").unwrap(), week_start: 0, billing_day: 1 };
        for text in [
            "2028-01-31",
            "2028/1/31",
            "31.01.2028",
            "1/31/2028",
            "31-Jan-2028",
            "31 January 2028",
            "Jan 31, 2028",
            "2028-01-31 0:00",
            "31/01/2028 00:00:00",
            "2028-01-30T15:00:00Z",
            "2028-01-30 16:00+01:00",
        ] {
            assert_eq!(tokyo.read_time("date", text), Ok(micros("2028-01-30T15:00:00Z")), "{text}");
        }
        assert!(tokyo.read_time("date", "02/02/2028").is_ok());
        assert_eq!(tokyo.read_time("date", "01.02.2028"), tokyo.read_time("date", "2028-02-01"));
        for (text, cause) in [
            ("01/02/2028", "day or the month"),
            ("1/31/28", "not a date"),
            ("46783", "not a date"),
            ("2028-01-31 25:00", "not a time"),
        ] {
            assert!(tokyo.read_time("date", text).unwrap_err().message.contains(cause), "{text}");
        }
    }

    #[test]
    fn a_month_in_capitals_is_not_cut_at_its_t() {
        let read = |text| Calendar::new(None).unwrap().read_time("date", text);
        assert_eq!(read("31-OCT-2028"), Ok(micros("2028-10-31T00:00:00Z")));
        assert_eq!(read("31-OCT-2028 09:00"), Ok(micros("2028-10-31T09:00:00Z")));
    }

    #[test]
    fn windows_tile_time_even_where_clocks_jump_oddly() {
        for zone in
            ["Australia/Lord_Howe", "America/Havana", "America/Santiago", "America/St_Johns"]
        {
            let zone = TimeZone::get(zone).unwrap();
            for per in [Window::Hour, Window::Day] {
                let mut window = around(micros("2010-01-01T00:00:00Z"), per, &zone).unwrap();
                while window.end < micros("2011-01-01T00:00:00Z") {
                    let next = around(window.end, per, &zone).unwrap();
                    assert_eq!(next.start, window.end);
                    for time in [next.start + 10 * MINUTE, next.end - 1] {
                        assert_eq!(around(time, per, &zone).unwrap(), next);
                    }
                    window = next;
                }
            }
        }
    }
}
