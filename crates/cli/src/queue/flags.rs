//! Defines the flags that shape a queue.

use jiff::{Timestamp, ZonedDateTime, civil};
use vouchsafe_core::queue::QueueLimits;
use vouchsafe_supervisor::{queue_options::QueueOptions, request_builder::BudgetLimits};

use crate::terminal;

const MAX_JOBS: i64 = 256;

#[derive(clap::Args, Clone, Default, PartialEq)]
pub struct QueueFlags {
    /// How many tasks run at once [default: 1]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_JOBS), help_heading = "Queue")]
    jobs: Option<u32>,
    /// How many tasks run their checks at once [default: half the cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_JOBS), help_heading = "Queue")]
    check_jobs: Option<u32>,
    /// End all work at this time, such as 07:00 or "2030-01-31 07:00"
    #[arg(long, value_name = "TIME", value_parser = |text: &str| deadline(text, &ZonedDateTime::now()), help_heading = "Queue")]
    until: Option<Timestamp>,
    /// Go on in the background, so that the terminal can be closed
    #[arg(long, conflicts_with = "events", help_heading = "Queue")]
    pub detach: bool,
}

impl QueueFlags {
    /// Returns whether any flag is given that a run alone could not honour.
    pub fn needs_queue(&self) -> bool {
        self.jobs.is_some() || self.check_jobs.is_some() || self.until.is_some()
    }

    pub fn options(&self, budget: BudgetLimits) -> QueueOptions {
        QueueOptions { jobs: self.jobs, check_jobs: self.check_jobs, until: self.until, budget }
    }
}

pub fn describe(limits: &QueueLimits) -> String {
    let parts = [
        Some(format!("{} at once, {} checking", limits.jobs, limits.check_jobs.min(limits.jobs))),
        Some(limits.until.map_or("no deadline".into(), |until| format!("until {}", terminal::clock(until)))),
        limits.max_cost.map(|cost| format!("${cost:.2} in all")),
        limits.max_tokens.map(|tokens| format!("{tokens} tokens in all")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// A time of day means the next time that the clock shows it.
fn deadline(text: &str, now: &ZonedDateTime) -> Result<Timestamp, &'static str> {
    let text = text.trim();
    let local =
        |moment: civil::DateTime| Some(moment.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp());
    let next = |time: civil::Time| {
        let today = now.datetime().with().time(time).build().ok()?;
        local(if today > now.datetime() { today } else { today.tomorrow().ok()? })
    };
    let moment = (text.parse().ok())
        .or_else(|| local(text.parse().ok()?))
        .or_else(|| next(time_of_day(text)?))
        .ok_or("write it like 07:00, 7am or \"2030-01-31 07:00\"; --max-time takes a length of time")?;
    if moment > now.timestamp() { Ok(moment) } else { Err("that time has passed") }
}

fn time_of_day(text: &str) -> Option<civil::Time> {
    let text = text.to_lowercase().replace(' ', "");
    let half =
        [("am", 0), ("pm", 12)].into_iter().find_map(|(word, hours)| Some((text.strip_suffix(word)?, hours)));
    let parts = half.map_or(text.as_str(), |(digits, _)| digits).split(':');
    let numbers: Vec<u8> = parts.map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let hour = match (half, numbers.len()) {
        (Some((_, hours)), 1..=3) if (1..=12).contains(&numbers[0]) => numbers[0] % 12 + hours,
        (None, 2..=3) => numbers[0],
        _ => return None,
    };
    let part = |index: usize| numbers.get(index).copied().unwrap_or(0);
    format!("{hour:02}:{:02}:{:02}", part(1), part(2)).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_day_is_its_next_occurrence() {
        let zone = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        // The clocks go forward in this night.
        let evening = "2030-03-30T17:00:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(zone);
        for (text, expected) in [
            ("07:00", "2030-03-31T05:00:00Z"),
            ("7 AM", "2030-03-31T05:00:00Z"),
            ("12am", "2030-03-30T23:00:00Z"),
            ("9:30pm", "2030-03-30T20:30:00Z"),
            ("2030-04-01 07:00", "2030-04-01T05:00:00Z"),
            ("2030-04-01T07:00:00Z", "2030-04-01T07:00:00Z"),
        ] {
            assert_eq!(deadline(text, &evening).unwrap().to_string(), expected, "{text}");
        }
        for text in ["", "7", "25:00", "13pm", "8h", "2029-01-01 07:00"] {
            assert!(deadline(text, &evening).is_err(), "{text}");
        }
    }
}
