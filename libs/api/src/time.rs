//! Instants are integer microseconds inside, and `Timestamp`s on the wire.

use prost_types::Timestamp;

/// Microseconds since the Unix epoch, or between two instants.
pub type Micros = i64;

pub const SECOND: Micros = 1_000_000;
pub const MINUTE: Micros = 60 * SECOND;
pub const HOUR: Micros = 60 * MINUTE;
pub const DAY: Micros = 24 * HOUR;

pub fn timestamp(time: Micros) -> Timestamp {
    let nanos = i32::try_from(time.rem_euclid(SECOND) * 1000).unwrap_or_default();
    Timestamp { seconds: time.div_euclid(SECOND), nanos }
}

pub fn micros(time: Timestamp) -> Micros {
    time.seconds.saturating_mul(SECOND).saturating_add(i64::from(time.nanos / 1000))
}
