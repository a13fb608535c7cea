//! Adds a folder's new and edited contracts to the queue that is running that folder.

use std::path::Path;

use vouchsafe_core::{
    frozen::FrozenInputs,
    id::RunId,
    queue::{GraphError, QueueState, Task},
};
use vouchsafe_host::{
    cancel::POLL,
    store::{FleetCopy, QueueFolder, Request},
};

use super::task_list::{StoredRequest, TaskList};
use crate::{
    context::Context,
    failure::{Failure, Result},
};

pub struct Added {
    pub queue: RunId,
    /// These tasks are new, or go by their edited contracts now.
    pub tasks: Vec<String>,
    /// These were edited too, but are running or accepted.
    pub left_alone: Vec<String>,
    /// The queue's tasks start from an older commit than the one that is checked out.
    pub has_older_base: bool,
}

/// Returns `None` if no queue is running one of the tasks' folders, or if that queue ended before it took them.
pub fn add_to_live_queue(context: &Context, task_list: &TaskList) -> Result<Option<Added>> {
    fn folder(task: &Task) -> Option<&Path> {
        Path::new(task.path.as_ref()?).parent()
    }
    let is_of_these_folders = |task: &Task| {
        folder(task).is_some() && task_list.tasks.iter().any(|(own, _)| folder(own) == folder(task))
    };
    let live = context
        .live_queues()
        .into_iter()
        .rfind(|(_, state)| state.spec.tasks.iter().any(is_of_these_folders));
    let Some((queue, state)) = live else { return Ok(None) };
    if queue.is_elsewhere() {
        return Err(Failure::input(
            format!(
                "the fleet is running that folder as queue {}, and its tasks were fixed at submission",
                queue.id
            ),
            "run the new contracts by their files, or the folder once that queue has ended",
        ));
    }
    let sent = freeze_changes(&queue, &state, task_list)?;
    let refuse = |error: GraphError| Failure::input(error.to_string(), error.hint());
    state.tasks_with(&sent).map_err(refuse)?;
    let pending = queue.inbox().post(Request::Add { tasks: sent.clone() })?;
    let cancel = context.cancel_on_signals()?;
    while pending.is_waiting() && queue.is_driven() {
        cancel.sleep(POLL).inspect_err(|_| pending.discard())?;
    }
    if pending.is_waiting() {
        pending.discard();
        return Ok(None);
    }
    let state = queue.state()?;
    let is_taken = |task: &Task| state.spec.tasks.iter().any(|known| known.order == task.order);
    let (taken, left): (Vec<_>, Vec<_>) = sent.into_iter().partition(is_taken);
    let names = |tasks: Vec<Task>| tasks.into_iter().map(|task| task.name).collect();
    let has_older_base = task_list.tasks.iter().any(|(_, request)| request.base != state.spec.base);
    Ok(Some(Added { queue: queue.id, tasks: names(taken), left_alone: names(left), has_older_base }))
}

/// Returns the tasks that the queue lacks, or has with another contract, and stores their requests.
fn freeze_changes(queue: &QueueFolder, state: &QueueState, task_list: &TaskList) -> Result<Vec<Task>> {
    let mut changed = Vec::new();
    for (task, request) in &task_list.tasks {
        let mut known = state.spec.tasks.iter();
        if let Some(known) = known.find(|known| known.name == task.name || known.path == task.path) {
            let is_there = |path: &String| state.spec.repository.join(path).exists();
            if known.name != task.name
                || (known.path != task.path && known.path.as_ref().is_some_and(is_there))
            {
                let (path, known_path) =
                    (task.path.clone().unwrap_or_default(), known.path.clone().unwrap_or_default());
                return Err(Failure::input(
                    format!(
                        "{path} is named `{}`, and queue {} has {known_path} as `{}`",
                        task.name, queue.id, known.name
                    ),
                    "give each contract an `id` of its own, and keep it while its queue is running",
                ));
            }
            let FrozenInputs { contract, held_out, .. } = queue.order::<StoredRequest>(&known.order)?.frozen;
            if (&contract, &held_out) == (&request.frozen.contract, &request.frozen.held_out) {
                continue;
            }
        }
        changed.push(Task { order: queue.freeze(&StoredRequest::of(request.clone()))?, ..task.clone() });
    }
    Ok(changed)
}
