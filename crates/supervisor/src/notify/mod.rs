//! Tells the user what happened while they were away. A notifier that fails never fails a run.

mod delivery;

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};
use vouchsafe_core::{
    notify::{Notifier, Occasion},
    state::RunState,
    text::one_line,
    verdict::{StopReason, Verdict},
};
use vouchsafe_host::secrets::Secrets;
use vouchsafe_report::Extras;

const TITLE_CHARS: usize = 160;

pub(crate) struct Notification {
    pub occasion: Occasion,
    pub title: String,
    pub text: String,
    /// An object with more fields, for programs.
    pub facts: Value,
    pub wait: Option<Duration>,
}

impl Notification {
    /// `None` when the user ended the run, and so knows.
    pub fn of_outcome(state: &RunState, extras: &Extras) -> Option<Self> {
        let outcome = state.outcome.as_ref().filter(|outcome| outcome.stop_reason != StopReason::User)?;
        let occasion =
            if outcome.verdict == Some(Verdict::Pass) { Occasion::Pass } else { Occasion::Escalation };
        let summary = vouchsafe_report::summary(state, extras);
        let (title, text) = summary.split_once('\n')?;
        let result = vouchsafe_report::json(state, extras);
        // Findings quote output and code, which should not leave the machine unasked.
        let shared = ["verdict", "stop_reason", "cycles", "commit", "branch", "report"];
        let facts = shared.iter().map(|key| (key.to_string(), result[key].clone())).collect();
        let text = text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
        Some(Self::of_run(state, occasion, title.to_owned(), text, Value::Object(facts)))
    }

    pub fn of_fault(state: &RunState, fault: &str) -> Self {
        let text =
            format!("{fault}\nThe work is kept. Once that is fixed: vouchsafe resume {}", state.spec.id);
        Self::of_run(
            state,
            Occasion::Escalation,
            format!("INTERRUPTED: {}", state.spec.contract.title),
            text,
            json!({}),
        )
    }

    pub fn of_wait(state: &RunState, until: Timestamp, reason: &str) -> Self {
        let clock = until.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%a %H:%M %Z").to_string();
        let text = format!("Until {clock}: {reason}\nTo try again now: vouchsafe resume {}", state.spec.id);
        let title = format!("WAITING: {}", state.spec.contract.title);
        let wait = until.duration_since(Timestamp::now()).try_into().unwrap_or_default();
        Self { wait: Some(wait), ..Self::of_run(state, Occasion::Wait, title, text, json!({"until": until})) }
    }

    fn of_run(state: &RunState, occasion: Occasion, title: String, text: String, mut facts: Value) -> Self {
        facts["run"] = json!(state.spec.id);
        Self { occasion, title, text, facts, wait: None }
    }

    /// Returns a warning for each notifier that failed.
    pub fn send(&self, notifiers: &BTreeMap<String, Notifier>, secrets: &Secrets) -> Vec<String> {
        let mut body = self.facts.clone();
        body["schema_version"] = 1.into();
        body["event"] = json!(self.occasion);
        body["title"] = one_line(&secrets.redact(&self.title), TITLE_CHARS).into();
        body["text"] = secrets.redact(&self.text).into();
        let wants = |notifier: &Notifier| {
            notifier.on.contains(&self.occasion) && self.wait.is_none_or(|wait| wait >= notifier.long_wait.0)
        };
        let failures =
            notifiers.iter().filter(|(_, notifier)| wants(notifier)).filter_map(|(name, notifier)| {
                let why = delivery::deliver(notifier, &body).err()?;
                Some(format!("the notifier `{name}` failed: {}", one_line(&secrets.redact(&why), 300)))
            });
        failures.collect()
    }
}
