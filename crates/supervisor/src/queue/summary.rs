//! How a queue stands, in words.

use std::{path::Path, time::Duration};

use jiff::Timestamp;
use serde_json::json;
use vouchsafe_core::{
    notify::Occasion,
    queue::{QueueState, Standing, Task, TaskEnd},
    settings::Settings,
    span::Span,
    text::{count, one_line},
    verdict::StopReason,
};
use vouchsafe_host::{files, secrets::Secrets, site::secrets_of, store::Store};
use vouchsafe_report::{CutShort, Digest, NextStep, Unstarted, doubled_budget};

use super::handle::Queue;
use crate::{notify::Notification, progress::QueueProgress};

/// A word for where a task stands, and the reason if the word does not give it.
pub fn describe(state: &QueueState, standing: &Standing) -> (String, Option<String>) {
    let (word, why) = match standing {
        Standing::Running => ("running", None),
        Standing::Ready | Standing::After(_) if state.finished => ("not started", interruption(state)),
        Standing::Ready => ("queued", None),
        Standing::After(name) => ("queued", Some(format!("after {name}"))),
        Standing::HeldBack(name) => {
            ("held back", Some(format!("it depends on {name}, which was not accepted")))
        }
        Standing::Paused(pause) => ("paused", Some(pause.reason.clone())),
        Standing::Ended(TaskEnd::Accepted { .. }) => ("accepted", None),
        Standing::Ended(TaskEnd::Skipped { run: None, .. }) => ("skipped", Some("marked as done".into())),
        Standing::Ended(TaskEnd::Skipped { .. }) => {
            ("skipped", Some("accepted before, and unchanged".into()))
        }
        Standing::Ended(TaskEnd::Unaccepted { outcome }) => {
            return (outcome.verdict.map_or("stopped".into(), |verdict| verdict.to_string()), None);
        }
        Standing::Ended(TaskEnd::Blocked { reason }) => ("BLOCKED", Some(reason.clone())),
        Standing::Ended(TaskEnd::Fault { reason }) => ("fault", Some(reason.clone())),
    };
    (word.into(), why)
}

/// Why the queue ended with work left, if it did.
fn interruption(state: &QueueState) -> Option<String> {
    match state.halt {
        Some(StopReason::Time) => Some("the queue's time ran out".into()),
        Some(StopReason::Cost) => Some(format!("the queue's budget is spent ({})", state.usage())),
        Some(_) => Some("you stopped the queue".into()),
        None => state.standings(Timestamp::now()).into_iter().find_map(|(_, standing)| match standing {
            Standing::Paused(pause) if pause.until.is_none() => {
                Some(format!("the queue is paused: {}", pause.reason))
            }
            Standing::Ready if state.finished => Some("tasks waited for work that has passed since".into()),
            _ => None,
        }),
    }
}

/// Returns a line such as "5 tasks: 3 accepted, 1 BLOCKED, 1 held back", and how to go on if the queue ended early.
pub fn headline(state: &QueueState) -> String {
    let mut tally: Vec<(String, usize)> = Vec::new();
    for (_, standing) in state.standings(Timestamp::now()) {
        let (word, _) = describe(state, &standing);
        match tally.iter_mut().find(|(known, _)| *known == word) {
            Some((_, number)) => *number += 1,
            None => tally.push((word, 1)),
        }
    }
    let parts: Vec<_> = tally.iter().map(|(word, number)| format!("{number} {word}")).collect();
    let resume_command = interruption(state).filter(|_| state.finished).map(|why| {
        format!("\nIt ended early, as {}.\nTo go on: {}", one_line(&why, 600), resume_command(state))
    });
    format!(
        "{}: {}{}",
        count(state.tasks.len(), "task"),
        parts.join(", "),
        resume_command.unwrap_or_default()
    )
}

fn resume_command(state: &QueueState) -> String {
    let (limits, mut command) = (&state.limits, format!("vouchsafe resume {}", state.spec.id));
    match (state.halt, limits.until) {
        (Some(StopReason::Time), Some(until)) => {
            let minutes = until.duration_since(state.started_at).as_mins().unsigned_abs() + 1;
            command += &format!(" --max-time {}", Span(Duration::from_secs(minutes * 60)));
        }
        (Some(StopReason::Cost), _) => {
            command += &format!(" {}", doubled_budget(limits.max_cost, limits.max_tokens, state.usage()));
        }
        _ => {}
    }
    command
}

/// Says what to do about a task that has no result.
fn next_step(state: &QueueState, task: &Task, standing: &Standing, is_driven: bool) -> NextStep {
    let step = |purpose: String, command: String| NextStep { purpose, command };
    let cause = match standing {
        Standing::HeldBack(name) => *name,
        _ => task.name.as_str(),
    };
    let known = &state.tasks[cause];
    match (&known.end, &known.run, &known.combination) {
        (Some(TaskEnd::Unaccepted { .. }), Some(run), _) => {
            step(format!("Settle {cause} first"), format!("vouchsafe report {run}"))
        }
        (Some(TaskEnd::Blocked { .. }), None, Some(run)) => {
            step("Settle the conflict first".into(), format!("vouchsafe report {run}"))
        }
        _ if is_driven => {
            step("Follow the queue".into(), format!("vouchsafe status {} --watch", state.spec.id))
        }
        (Some(_), ..) => step("Try again, once that is fixed".into(), resume_command(state)),
        (None, ..) => step("Go on with the queue".into(), resume_command(state)),
    }
}

/// The digest covers the queue's own work, so the tasks that it skipped are left out.
pub fn digest(store: &Store, state: &QueueState) -> Digest {
    let own = state.tasks.values().filter(|task| !matches!(task.end, Some(TaskEnd::Skipped { .. })));
    let folders: Vec<_> =
        own.flat_map(|task| &task.run).chain(state.combinations.keys()).map(|run| store.run(run)).collect();
    let mut digest = crate::digest(store, &folders);
    add_to_digest(&mut digest, state, false);
    digest
}

/// Adds what no run tells: the tasks that have none, and why the queue left work undone.
pub fn add_to_digest(digest: &mut Digest, state: &QueueState, is_driven: bool) {
    for (task, standing) in state.standings(Timestamp::now()) {
        let has_run = digest.runs.iter().any(|(run, _)| {
            let is_later = run.started_at > state.updated_at
                && task.path.is_some()
                && run.spec.contract_path == task.path;
            is_later || state.tasks[&task.name].run.as_ref() == Some(&run.spec.id)
        });
        let is_in_digest = match standing {
            Standing::Ended(
                TaskEnd::Skipped { .. } | TaskEnd::Accepted { .. } | TaskEnd::Unaccepted { .. },
            ) => true,
            Standing::Ended(TaskEnd::Fault { .. }) => false,
            _ => has_run,
        };
        if !is_in_digest {
            let (word, why) = describe(state, &standing);
            let reason = why.iter().fold(word, |word, why| format!("{word}: {why}"));
            digest.unstarted.push(Unstarted {
                task: task.name.clone(),
                reason,
                next: next_step(state, task, &standing, is_driven),
            });
        }
    }
    let why = match state.finished {
        true => interruption(state).map(|why| format!("The queue ended early, as {why}.")),
        false => (!is_driven).then(|| "The queue has not finished, and it is not running.".into()),
    };
    digest.cut_short = why.map(|why| CutShort { why, command: resume_command(state) });
}

pub(super) fn conclude(queue: &Queue, progress: &dyn QueueProgress) -> String {
    let state = queue.state();
    let (digest, page, headline) =
        (digest(&queue.store, &state), queue.folder.digest_page(), headline(&state));
    let mut parts = Vec::new();
    if !digest.runs.is_empty() || !digest.unstarted.is_empty() {
        parts.push(digest.text());
        match files::write(&page, digest.html()) {
            Ok(()) => parts.push(format!("The evidence for each run: {}\n", page.display())),
            Err(error) => progress.warning(&error.to_string()),
        }
    }
    let secrets = secrets_of(queue.repo.root(), &queue.frozen);
    let page = page.exists().then_some(&*page);
    announce_end(&state, page, &queue.frozen.settings, &secrets)
        .iter()
        .for_each(|failure| progress.warning(failure));
    parts.push(format!("queue {}, {}", state.spec.id, secrets.redact(&headline)));
    parts.join("\n")
}

/// Tells the notifiers, unless the user ended the queue. Returns a warning for each that failed.
pub fn announce_end(
    state: &QueueState,
    page: Option<&Path>,
    settings: &Settings,
    secrets: &Secrets,
) -> Vec<String> {
    if state.halt == Some(StopReason::User) {
        return Vec::new();
    }
    let headline = headline(state);
    let notification = Notification {
        occasion: Occasion::QueueEnd,
        title: format!("Queue ended: {}", headline.lines().next().unwrap_or_default()),
        text: format!(
            "{headline}\nSpent: {}\nTo see it all: vouchsafe status {}",
            state.usage(),
            state.spec.id
        ),
        facts: json!({"queue": state.spec.id, "digest": page.map(Path::to_string_lossy)}),
        wait: None,
    };
    notification.send(&settings.notify, secrets)
}
