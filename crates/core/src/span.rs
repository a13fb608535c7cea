//! Reads and writes lengths of time as people write them.

use std::{fmt, str::FromStr, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A span is a positive length of time, written like `90s`, `45m` or `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub Duration);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a length of time up to a year; write it like \"90s\", \"45m\" or \"1h30m\"")]
pub struct SpanError(String);

impl Span {
    pub const fn minutes(minutes: u64) -> Self {
        Self(Duration::from_secs(minutes * 60))
    }
}

impl FromStr for Span {
    type Err = SpanError;

    fn from_str(text: &str) -> Result<Self, SpanError> {
        const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);
        let span: Option<jiff::Span> = text.trim().to_lowercase().parse().ok();
        span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok())
            .and_then(|signed| Duration::try_from(signed).ok())
            .filter(|duration| (Duration::from_millis(1)..=YEAR).contains(duration))
            .map(Self)
            .ok_or_else(|| SpanError(text.to_owned()))
    }
}

impl TryFrom<String> for Span {
    type Error = SpanError;

    fn try_from(text: String) -> Result<Self, SpanError> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs();
        [
            (seconds / 3600, "h"),
            (seconds / 60 % 60, "m"),
            (seconds % 60, "s"),
            (self.0.subsec_millis().into(), "ms"),
        ]
        .into_iter()
        .filter(|(amount, _)| *amount > 0)
        .try_for_each(|(amount, unit)| write!(f, "{amount}{unit}"))
    }
}

/// Rounds a measured time for reading, as in `0.4s`, `2m05s` or `1h02m`.
pub fn elapsed(millis: u64) -> String {
    match millis / 1000 {
        0..60 => format!("{:.1}s", millis as f64 / 1000.0),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_it_writes() {
        for (text, written) in [("90s", "1m30s"), ("45 Minutes", "45m"), ("1d", "24h"), ("1500ms", "1s500ms")]
        {
            let span: Span = text.parse().unwrap();
            assert_eq!(span.to_string(), written);
            assert_eq!(written.parse::<Span>().unwrap(), span);
        }
    }

    #[test]
    fn refuses_what_is_not_a_positive_time() {
        for text in ["", "45", "0s", "-1m", "soon", "900d"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
