//! Points and lengths of time, in nanoseconds as Nomad's API counts them.
//!
//! All arithmetic saturates: these values come from users, and none may cause a panic.

use std::fmt;
use std::ops::{Add, Mul, Sub};
use std::str::FromStr;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

const MICROSECOND: i64 = 1_000;
const MILLISECOND: i64 = 1_000_000;
const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;

/// Nanoseconds since the Unix epoch.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Timestamp(i64);

impl Timestamp {
    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos)
    }

    pub const fn as_nanos(self) -> i64 {
        self.0
    }

    pub const fn as_secs(self) -> i64 {
        self.0 / SECOND
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(Duration::from(time.duration_since(UNIX_EPOCH).unwrap_or_default()).0)
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, length: Duration) -> Self {
        Self(self.0.saturating_add(length.0))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, length: Duration) -> Self {
        Self(self.0.saturating_sub(length.0))
    }
}

impl Sub for Timestamp {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration(self.0.saturating_sub(earlier.0))
    }
}

/// A signed length of time, written as Go writes it: `1h30m`, `250ms`, `-1s`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Duration(i64);

impl Duration {
    pub const ZERO: Self = Self(0);

    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos)
    }

    pub const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(MILLISECOND))
    }

    pub const fn from_secs(seconds: i64) -> Self {
        Self(seconds.saturating_mul(SECOND))
    }

    pub const fn from_mins(minutes: i64) -> Self {
        Self(minutes.saturating_mul(MINUTE))
    }

    pub const fn from_hours(hours: i64) -> Self {
        Self(hours.saturating_mul(HOUR))
    }

    pub const fn as_nanos(self) -> i64 {
        self.0
    }

    pub const fn is_zero(self) -> bool {
        self.0 == 0
    }

    pub const fn is_negative(self) -> bool {
        self.0 < 0
    }

    /// For timers. A negative length becomes zero.
    pub fn to_std(self) -> std::time::Duration {
        std::time::Duration::from_nanos(self.0.try_into().unwrap_or(0))
    }
}

impl From<std::time::Duration> for Duration {
    fn from(length: std::time::Duration) -> Self {
        Self(length.as_nanos().try_into().unwrap_or(i64::MAX))
    }
}

impl Add for Duration {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Mul<i64> for Duration {
    type Output = Self;

    fn mul(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error("{0:?} is not a duration; write a number and a unit, such as \"30s\" or \"1h30m\"")]
    Malformed(String),
    #[error("the duration {0:?} is too long; the limit is about 292 years")]
    TooLong(String),
}

impl FromStr for Duration {
    type Err = DurationError;

    fn from_str(text: &str) -> Result<Self, DurationError> {
        let malformed = || DurationError::Malformed(text.to_owned());
        let too_long = || DurationError::TooLong(text.to_owned());
        let is_numeric = |c: char| c.is_ascii_digit() || c == '.';

        let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
        if rest == "0" {
            return Ok(Self::ZERO);
        }
        let mut total = 0_i64;
        loop {
            let (number, tail) =
                rest.split_at(rest.find(|c| !is_numeric(c)).ok_or_else(malformed)?);
            let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
            let unit = nanos_in(unit).ok_or_else(malformed)?;
            let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
            if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
                return Err(malformed());
            }
            let term = scaled(whole, fraction, unit).ok_or_else(too_long)?;
            total = total.checked_add(term).ok_or_else(too_long)?;
            if tail.is_empty() {
                return Ok(Self(if text.starts_with('-') { -total } else { total }));
            }
            rest = tail;
        }
    }
}

fn nanos_in(unit: &str) -> Option<i64> {
    Some(match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => MICROSECOND,
        "ms" => MILLISECOND,
        "s" => SECOND,
        "m" => MINUTE,
        "h" => HOUR,
        _ => return None,
    })
}

/// `whole.fraction` units in nanoseconds, or nothing if that overflows. Both parts are digits.
fn scaled(whole: &str, fraction: &str, unit: i64) -> Option<i64> {
    let whole = if whole.is_empty() { 0 } else { whole.parse::<i64>().ok()? };
    let part = fraction.bytes().rfold(0, |sum, digit| (sum + i64::from(digit - b'0') * unit) / 10);
    whole.checked_mul(unit)?.checked_add(part)
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.is_negative() { "-" } else { "" };
        let nanos = self.0.saturating_abs();
        let (hours, minutes, rest) = (nanos / HOUR, nanos % HOUR / MINUTE, nanos % MINUTE);
        match nanos {
            0 => f.write_str("0s"),
            ..MICROSECOND => write!(f, "{sign}{nanos}ns"),
            MICROSECOND..MILLISECOND => write!(f, "{sign}{}µs", decimal(nanos, MICROSECOND)),
            MILLISECOND..SECOND => write!(f, "{sign}{}ms", decimal(nanos, MILLISECOND)),
            SECOND..MINUTE => write!(f, "{sign}{}s", decimal(nanos, SECOND)),
            MINUTE..HOUR => write!(f, "{sign}{minutes}m{}s", decimal(rest, SECOND)),
            HOUR.. => write!(f, "{sign}{hours}h{minutes}m{}s", decimal(rest, SECOND)),
        }
    }
}

impl fmt::Debug for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// `nanos` counted in `unit`, a power of ten, with no trailing zeros.
fn decimal(nanos: i64, unit: i64) -> String {
    let width = unit.ilog10() as usize;
    let text = format!("{}.{:0width$}", nanos / unit, nanos % unit);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_and_written_as_go_does() {
        for (text, nanos, written) in [
            ("0", 0, "0s"),
            (".5s", 500 * MILLISECOND, "500ms"),
            ("30m1h", 90 * MINUTE, "1h30m0s"),
            ("-1.25m", -75 * SECOND, "-1m15s"),
            ("+1500us", 1500 * MICROSECOND, "1.5ms"),
            ("10s", 10 * SECOND, "10s"),
            ("1.s7ns", SECOND + 7, "1.000000007s"),
        ] {
            let duration: Duration = text.parse().unwrap();
            assert_eq!((duration.as_nanos(), duration.to_string().as_str()), (nanos, written));
        }
    }

    #[test]
    fn what_is_no_duration_is_refused() {
        for text in ["", "5", "s", ".s", "1.2.3s", "1 s", "1d", "--1s", "1h5", "soon"] {
            assert_eq!(text.parse::<Duration>(), Err(DurationError::Malformed(text.into())));
        }
        for text in ["9999999h", "99999999999999999999ns", "2000000h2000000h"] {
            assert_eq!(text.parse::<Duration>(), Err(DurationError::TooLong(text.into())));
        }
    }
}
