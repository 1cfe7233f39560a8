//! Over what time a meter adds spends up.

use std::{ops::Range, sync::Arc};

use jiff::SignedDuration;
use outlay_api::{
    Result,
    time::{Micros, SECOND},
    v1::{Spend, Window},
    word,
};
use parking_lot::Mutex;

use super::Credits;
use crate::window::{ALL_TIME, Calendar};

/// A rolling window is kept in this many parts. A spend leaves it with its whole part, so it is
/// never counted for too short a time, and at most one part too long.
const ROLLING_PARTS: Micros = 60;

/// One part of a rolling window or of a balance. Later parts sort after earlier ones.
pub type Bucket = (i64, i64);

#[derive(Clone, Debug)]
pub enum Period {
    Spend,
    Total,
    /// With the window that was last found, which is nearly always the next that is asked for.
    Calendar(Window, Calendar, Arc<Mutex<Range<Micros>>>),
    Rolling(Micros),
    Prepaid(Arc<Credits>),
}

impl Period {
    pub(super) fn new(per: Window, rolling_seconds: i64, calendar: &Calendar) -> Self {
        match per {
            Window::Unspecified | Window::Spend => Self::Spend,
            Window::Total => Self::Total,
            Window::Rolling => Self::Rolling(rolling_seconds.max(1) * SECOND),
            per => Self::Calendar(per, calendar.clone(), Arc::default()),
        }
    }

    pub fn per(&self) -> Window {
        match self {
            Self::Spend => Window::Spend,
            Self::Total | Self::Prepaid(_) => Window::Total,
            Self::Calendar(per, ..) => *per,
            Self::Rolling(_) => Window::Rolling,
        }
    }

    pub(crate) fn is_calendar(&self) -> bool {
        matches!(self, Self::Calendar(..))
    }

    pub(crate) fn is_prepaid(&self) -> bool {
        matches!(self, Self::Prepaid(_))
    }

    /// The time around `now` in which a total changes only by steps. A counter is good for that long.
    pub fn window(&self, now: Micros) -> Result<Range<Micros>> {
        Ok(match self {
            Self::Spend | Self::Total => ALL_TIME,
            Self::Calendar(per, calendar, last) => {
                let mut last = last.lock();
                if !last.contains(&now) {
                    *last = calendar.window(now, *per)?;
                }
                last.clone()
            }
            Self::Rolling(length) => part(*length, now),
            Self::Prepaid(credits) => credits.between_expiries(now),
        })
    }

    /// The times of authorization that count at `now`.
    pub(crate) fn span(&self, now: Micros) -> Result<Range<Micros>> {
        Ok(match self {
            Self::Rolling(length) => {
                part(*length, part(*length, now).start - length).start..Micros::MAX
            }
            Self::Prepaid(credits) => credits.opening_time..Micros::MAX,
            _ => self.window(now)?,
        })
    }

    /// A balance counts only the spends that could draw on it.
    pub(super) fn counts(&self, spend: &Spend) -> bool {
        !matches!(self, Self::Prepaid(credits) if spend.allowance_version < credits.opening_version)
    }

    pub(crate) fn bucket(&self, spend: &Spend, authorize_time: Micros) -> Option<Bucket> {
        match self {
            Self::Rolling(length) => Some((part(*length, authorize_time).start, 0)),
            Self::Prepaid(credits) => Some(credits.bucket(spend.allowance_version, authorize_time)),
            _ => None,
        }
    }

    /// When a bucket of a rolling window stops counting.
    pub(crate) fn free_time(&self, (start, _): Bucket) -> Option<Micros> {
        let Self::Rolling(length) = *self else { return None };
        Some(part(length, part(length, start).end + length - 1).end)
    }

    pub(crate) fn spoken(&self) -> String {
        match self {
            Self::Rolling(length) => spoken(Window::Rolling, length / SECOND),
            _ => spoken(self.per(), 0),
        }
    }

    pub(super) fn identity(&self) -> String {
        match self {
            Self::Calendar(per, calendar, _) => calendar.identity(*per),
            Self::Rolling(length) => format!("rolling {length}"),
            Self::Prepaid(_) => "prepaid".into(),
            Self::Spend | Self::Total => self.per().as_str_name().into(),
        }
    }
}

pub fn spoken(per: Window, rolling_seconds: i64) -> String {
    match per {
        Window::Total => "in total".into(),
        Window::Rolling => format!("in any {:#}", SignedDuration::from_secs(rolling_seconds)),
        per => format!("per {}", word(per.as_str_name())),
    }
}

/// The part of a rolling window that holds `time`. Parts are whole seconds.
fn part(length: Micros, time: Micros) -> Range<Micros> {
    let width = (length / ROLLING_PARTS / SECOND).max(1) * SECOND;
    let start = time - time.rem_euclid(width);
    start..start + width
}
