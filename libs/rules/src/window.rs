//! Calendar windows. Nothing is ever reset: a later time simply falls in another window.

use std::ops::Range;

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use outlay_api::{
    Refusal, Result,
    time::{HOUR, Micros, SECOND},
    v1::Window,
};

/// The window of a cap that never resets.
pub const ALL_TIME: Range<Micros> = 0..Micros::MAX;

/// The window that holds `time`.
pub fn around(time: Micros, per: Window, zone: &TimeZone) -> Result<Range<Micros>> {
    calendar(time, per, zone).map_err(Refusal::internal)
}

/// An instant for a sentence, to the second.
pub fn spoken(time: Micros) -> String {
    Timestamp::from_second(time / SECOND).map_or_else(|_| time.to_string(), |time| time.to_string())
}

fn calendar(time: Micros, per: Window, zone: &TimeZone) -> Result<Range<Micros>, jiff::Error> {
    let instant = Timestamp::from_microsecond(time)?;
    let today = zone.to_datetime(instant).date();
    let (first, length) = match per {
        Window::Unspecified | Window::Spend | Window::Total => return Ok(ALL_TIME),
        Window::Hour => return Ok(hour(instant, zone)),
        Window::Day => (today, 1.day()),
        Window::Week => {
            (today.checked_sub(today.weekday().to_monday_zero_offset().days())?, 1.week())
        }
        Window::Month => (today.first_of_month(), 1.month()),
        Window::Year => (today.first_of_year(), 1.year()),
    };
    let midnight = |windows_later: i64| {
        let date = first.checked_add(length.checked_mul(windows_later)?)?;
        zone.to_timestamp(date.at(0, 0, 0, 0)).map(Timestamp::as_microsecond)
    };
    let end = midnight(1)?;
    // Where clocks go back across midnight, the old date returns after the new window has begun.
    Ok(if time < end { midnight(0)?..end } else { end..midnight(2)? })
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
