//! The quirks of `/v1/metrics`.

use decamp_model::Timestamp;

/// A time as Go prints one.
pub fn time(at: Timestamp) -> String {
    let at = jiff::Timestamp::from_second(at.as_secs()).unwrap_or_default();
    format!("{at} +0000 UTC").replacen('T', " ", 1).replacen('Z', "", 1)
}
