//! A person can take a task's run further after the queue has given up on it. If it then passes, its dependants are
//! free.

use jiff::Timestamp;
use vouchsafe_core::{
    id::RunId,
    queue::{QueueEvent, QueueState, Standing, TaskEnd},
};
use vouchsafe_host::{
    error::Result,
    store::{QueueFolder, Store},
};

/// Returns what the queue has yet to learn from the runs whose journals have grown `since`.
pub(super) fn events(store: &Store, state: &QueueState, since: Timestamp) -> Vec<QueueEvent> {
    let accepted = |id: &Option<RunId>| {
        let run = Some(store.run(id.as_ref()?)).filter(|run| run.last_activity() >= Some(since))?;
        TaskEnd::of(&run.state().ok()?).filter(TaskEnd::is_accepted)
    };
    let mut events = Vec::new();
    for (name, task) in &state.tasks {
        let Some(end) = task.end.as_ref().filter(|end| !end.is_accepted()) else { continue };
        if let Some(end) = accepted(&task.run) {
            events.push(QueueEvent::TaskEnded { task: name.clone(), end });
        } else if matches!(end, TaskEnd::Blocked { .. }) && accepted(&task.combination).is_some() {
            events.push(QueueEvent::TaskReopened { task: name.clone() });
        }
    }
    events
}

/// Returns the queue's state with those passes, which the journal of a queue that is not running cannot have.
pub fn current_state(store: &Store, queue: &QueueFolder) -> Result<QueueState> {
    let mut state = queue.state()?;
    for event in events(store, &state, Timestamp::MIN) {
        state.apply(state.updated_at, &event);
    }
    Ok(state)
}

/// Returns the queue of `run`, if that is not running, and its tasks that can start now but could not before.
pub fn freed_by(store: &Store, run: &RunId) -> Option<(RunId, Vec<String>)> {
    let has_run = |queue: &QueueFolder| queue.state().is_ok_and(|state| state.runs().any(|id| id == run));
    let queue = store.all_queues().into_iter().rfind(has_run).filter(|queue| !queue.is_driven())?;
    let ready = |state: &QueueState| -> Vec<String> {
        let standings = state.standings(Timestamp::now()).into_iter();
        standings
            .filter(|(_, standing)| *standing == Standing::Ready)
            .map(|(task, _)| task.name.clone())
            .collect()
    };
    let (before, mut freed) = (ready(&queue.state().ok()?), ready(&current_state(store, &queue).ok()?));
    freed.retain(|name| !before.contains(name));
    (!freed.is_empty()).then_some((queue.id, freed))
}
