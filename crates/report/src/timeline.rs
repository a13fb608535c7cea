//! What a run was doing when.

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde::Serialize;
use serde_json::{Value, json};
use vouchsafe_core::event::{Event, Record};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Activity {
    Generating,
    Checking,
    Reviewing,
    Waiting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Phase {
    pub activity: Activity,
    pub from: Timestamp,
    pub to: Timestamp,
}

/// The time between each two records, named by what was going on. Time without a supervisor is left out.
pub fn phases(records: &[Record]) -> Vec<Phase> {
    let mut phases: Vec<Phase> = Vec::new();
    let (mut in_turn, mut waiting_until) = (false, None);
    let is_outside_work = |record: &&Record| {
        matches!(
            record.event,
            Event::Steered(_) | Event::Overruled { .. } | Event::Landed(_) | Event::Concluded {}
        )
    };
    let records = records.iter().filter(|record| !is_outside_work(record));
    for (before, after) in records.clone().zip(records.skip(1)) {
        match before.event {
            Event::TurnStarted { .. } => in_turn = true,
            Event::TurnEnded { .. } | Event::Resumed(_) => (in_turn, waiting_until) = (false, None),
            Event::Waiting { until, .. } => waiting_until = Some(until),
            Event::Woken {} => waiting_until = None,
            _ => {}
        }
        let activity = match (&before.event, &after.event) {
            (Event::Finished(_), _) | (_, Event::Resumed(_)) => continue,
            _ if in_turn => Activity::Generating,
            (_, Event::Reviewed(_)) => Activity::Reviewing,
            _ => Activity::Checking,
        };
        let woke = waiting_until.map_or(before.at, |until: Timestamp| until.min(after.at).max(before.at));
        for (activity, from, to) in [(Activity::Waiting, before.at, woke), (activity, woke, after.at)] {
            match phases.last_mut() {
                _ if to <= from => {}
                Some(last) if last.activity == activity && last.to == from => last.to = to,
                _ => phases.push(Phase { activity, from, to }),
            }
        }
    }
    phases
}

/// The time from the first start to the last end, as positions from 0 to 1.
pub struct Axis {
    pub from: Timestamp,
    pub to: Timestamp,
}

impl Axis {
    fn length(&self) -> SignedDuration {
        self.to.duration_since(self.from).max(SignedDuration::from_millis(1))
    }

    pub fn position(&self, at: Timestamp) -> f64 {
        at.duration_since(self.from).div_duration_f64(self.length()).clamp(0.0, 1.0)
    }

    pub fn at(&self, position: f64) -> Timestamp {
        self.from.checked_add(self.length().mul_f64(position)).unwrap_or(self.to)
    }

    /// The clock at a position, as exact as the axis's length calls for.
    pub fn clock(&self, position: f64, zone: &TimeZone) -> String {
        let format = match self.length().as_mins() {
            ..10 => "%H:%M:%S",
            10..1440 => "%H:%M",
            _ => "%-d %b %H:%M",
        };
        self.at(position).to_zoned_datetime(zone.clone()).strftime(format).to_string()
    }

    pub fn bar(&self, phase: &Phase) -> Value {
        let (left, right) = (self.position(phase.from) * 100.0, self.position(phase.to) * 100.0);
        json!({"activity": phase.activity, "left": format!("{left:.2}"), "width": format!("{:.2}", right - left)})
    }
}
