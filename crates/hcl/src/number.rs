//! HCL's one numeric type: exact within 64-bit integers, and a double beyond them.
//!
//! Invariant: a number is finite, and a whole one that fits an `i64` is held as one.

use std::cmp::Ordering;
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Number(Repr);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Repr {
    Int(i64),
    Float(f64),
}

impl Number {
    /// `None` for an infinity or a NaN.
    pub fn from_f64(float: f64) -> Option<Self> {
        let whole = float.fract() == 0.0 && float.abs() < i64::MAX as f64;
        float.is_finite().then_some(Self(if whole {
            Repr::Int(float as i64)
        } else {
            Repr::Float(float)
        }))
    }

    /// Reads a decimal number, with an optional fraction and exponent.
    pub fn parse(text: &str) -> Option<Self> {
        match text.parse::<i64>() {
            Ok(int) => Some(int.into()),
            Err(_) => Self::from_f64(text.parse().ok()?),
        }
    }

    /// `None` unless the number is whole and fits.
    pub fn as_i64(self) -> Option<i64> {
        match self.0 {
            Repr::Int(int) => Some(int),
            Repr::Float(_) => None,
        }
    }

    pub fn as_f64(self) -> f64 {
        match self.0 {
            Repr::Int(int) => int as f64,
            Repr::Float(float) => float,
        }
    }
}

impl From<i64> for Number {
    fn from(int: i64) -> Self {
        Self(Repr::Int(int))
    }
}

impl Eq for Number {}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        // Large integers share a double, so ties are settled exactly.
        let exact = |number: &Self| number.as_i64().map_or(number.as_f64() as i128, i128::from);
        self.as_f64().total_cmp(&other.as_f64()).then_with(|| exact(self).cmp(&exact(other)))
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Repr::Int(int) => int.fmt(f),
            Repr::Float(float) => float.fmt(f),
        }
    }
}
