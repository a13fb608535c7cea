//! Shows a queue's progress: one line for each result, under the task's name.

use std::{
    collections::BTreeSet,
    sync::{Mutex, PoisonError},
};

use anstyle::Style;
use jiff::ZonedDateTime;
use vouchsafe_core::{
    event::Event,
    queue::{QueueEvent, QueueState, Standing, Task, TaskEnd},
    state::RunState,
    text::one_line,
    verdict::{StopReason, Verdict},
};
use vouchsafe_host::store::Store;
use vouchsafe_supervisor::{
    extras,
    queue::{QueueProgress, describe},
};

use crate::{
    output::Output,
    terminal::{self, BAD, GOOD, PLAIN, QUIET, WARNING},
};

pub struct Lines<'a> {
    store: &'a Store,
    output: &'a Output,
    /// The tasks whose JSON has been printed.
    shown: Mutex<BTreeSet<String>>,
}

impl<'a> Lines<'a> {
    pub fn new(store: &'a Store, output: &'a Output) -> Self {
        Self { store, output, shown: Mutex::default() }
    }

    /// Shows the runs that ended before a `resume`, or that a pause left unfinished.
    pub fn show_remaining_results(&self, state: &QueueState) {
        state.spec.tasks.iter().for_each(|task| self.show_result(state, &task.name));
    }

    fn show_result(&self, queue: &QueueState, task: &str) {
        let Some(id) = queue.tasks[task].run.as_ref().filter(|_| self.output.json || self.output.events)
        else {
            return;
        };
        if !self.shown.lock().unwrap_or_else(PoisonError::into_inner).insert(task.to_owned()) {
            return;
        }
        let folder = self.store.run(id);
        let Ok(mut run) = folder.state() else { return };
        if let Some(TaskEnd::Unaccepted { outcome }) = &queue.tasks[task].end {
            run.outcome = Some(outcome.clone());
        }
        let extras = extras(self.store, &folder, &run);
        if self.output.events {
            terminal::json(&vouchsafe_report::finished_event(&run, &extras));
        }
        if self.output.json {
            terminal::json(&in_queue(vouchsafe_report::json(&run, &extras), queue, task));
        }
    }
}

/// Adds to a run's object where it stands in its queue.
pub fn in_queue(mut object: serde_json::Value, queue: &QueueState, task: &str) -> serde_json::Value {
    object["queue"] = queue.spec.id.as_str().into();
    object["task"] = task.into();
    object["skipped"] = matches!(queue.tasks[task].end, Some(TaskEnd::Skipped { .. })).into();
    object
}

fn line(style: Style, subject: &str, text: &str) {
    let time = ZonedDateTime::now().strftime("%H:%M:%S").to_string();
    terminal::say(style, &format!("{time}  {}: {}", one_line(subject, 100), one_line(text, 400)));
}

impl QueueProgress for Lines<'_> {
    fn recorded(&self, state: &QueueState, event: &QueueEvent) {
        match event {
            QueueEvent::RunOpened { task, run } => line(PLAIN, task, &format!("run {run}")),
            QueueEvent::TasksAdded { tasks } => {
                for task in tasks.iter().filter(|task| state.spec.tasks.contains(task)) {
                    self.shown.lock().unwrap_or_else(PoisonError::into_inner).remove(&task.name);
                    line(PLAIN, &task.name, "added");
                }
            }
            QueueEvent::TaskEnded { task, end } => {
                let (word, why) = describe(state, &Standing::Ended(end));
                let ended = state.tasks.values().filter(|task| task.end.is_some()).count();
                let why = why.map(|why| format!(": {why}")).unwrap_or_default();
                let style = if end.is_accepted() { GOOD } else { BAD };
                line(style, task, &format!("{word} [{ended}/{}]{why}", state.tasks.len()));
                self.show_result(state, task);
            }
            QueueEvent::Paused(pause) => {
                let until = pause.until.map_or("you resume the queue".into(), terminal::clock);
                let whom = pause
                    .provider
                    .as_ref()
                    .map_or("every task".into(), |provider| format!("tasks that use {provider}"));
                line(WARNING, "paused", &format!("{whom}, until {until}: {}", pause.reason));
            }
            QueueEvent::Halted { reason: StopReason::User } => line(WARNING, "queue", "stopping"),
            QueueEvent::Halted { .. } => line(WARNING, "queue", "stopping, as its budget is spent"),
            _ => {}
        }
    }

    fn task_recorded(&self, task: &Task, state: &RunState, event: &Event) {
        self.output.event(state, event);
        match event {
            Event::Started(spec) if spec.is_combination() => line(
                WARNING,
                &task.name,
                &format!("its dependencies conflict, so run {} combines them", spec.id),
            ),
            Event::TurnStarted { cycle } => {
                line(QUIET, &task.name, &format!("cycle {cycle} of {}", state.cycles_allowed()))
            }
            Event::Checked(_) | Event::Reviewed(_) => {
                let Some((cycle, case)) = state.cases().next_back().filter(|(_, case)| !case.awaits_review())
                else {
                    return;
                };
                let verdict = case.judge().verdict;
                let why = state
                    .objections()
                    .first()
                    .map(|finding| format!(": {}", finding.message))
                    .unwrap_or_default();
                let style = if verdict == Verdict::Pass { PLAIN } else { WARNING };
                line(style, &task.name, &format!("cycle {}: {verdict}{why}", cycle.number));
            }
            Event::Halted { findings, .. } => {
                findings.iter().take(1).for_each(|finding| line(WARNING, &task.name, &finding.message))
            }
            _ => {}
        }
    }

    fn warning(&self, text: &str) {
        line(WARNING, "note", text);
    }
}
