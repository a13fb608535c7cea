//! A queue as it was submitted, and the two things that follow from that: its workflow's input, and its journal.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use vouchsafe_core::{
    id::RunId,
    queue::{QUEUE_VERSION, QueueEvent, QueueRecord, QueueSpec, QueueState, QueueStep, Task},
};

use crate::{
    Dispatch, Plan,
    assignment::without_text,
    records::{Claim, Mark},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub spec: QueueSpec,
    pub submitted_at: Timestamp,
    pub dispatch: Dispatch,
    /// The id that each task's run has, or would have.
    pub runs: BTreeMap<String, RunId>,
    /// What earlier runs have settled or used.
    pub opening: Vec<QueueEvent>,
}

impl Manifest {
    pub fn opening_state(&self) -> QueueState {
        let mut state = QueueState::new(self.spec.clone(), self.submitted_at);
        self.opening.iter().for_each(|event| state.apply(self.submitted_at, event));
        state
    }

    pub fn plan(&self) -> Plan {
        let id = |task: &String| self.runs.get(task).map(RunId::to_string).unwrap_or_default();
        let tasks = self.spec.tasks.iter().map(|task| Task {
            name: id(&task.name),
            depends_on: task.depends_on.iter().map(id).collect(),
            ..Task::default()
        });
        let known = self.opening_state().tasks;
        let used = known.iter().filter(|(_, task)| task.usage != Default::default());
        Plan {
            spec: QueueSpec { tasks: tasks.collect(), ..self.spec.clone() },
            settled: known
                .iter()
                .filter_map(|(name, task)| Some((id(name), without_text(task.end.clone()?))))
                .collect(),
            used: used.map(|(name, task)| (id(name), task.usage)).collect(),
            dispatch: self.dispatch.clone(),
        }
    }

    /// Returns the journal that a local queue would have by now, and its state. `claims` is keyed by task.
    pub fn journal(
        &self,
        claims: &BTreeMap<String, Claim>,
        halt: Option<Mark>,
        has_ended: bool,
    ) -> (Vec<QueueRecord>, QueueState) {
        let mut events = Vec::new();
        for (task, claim) in claims {
            let (has_begun, task) = (!claim.refs.is_empty(), || task.clone());
            let is_running = claim.is_held || (has_begun && claim.attempt > 0 && !has_ended);
            let run = self.runs.get(&task()).filter(|_| has_begun).cloned();
            let own = [
                is_running.then(|| QueueEvent::TaskStarted { task: task() }),
                run.map(|run| QueueEvent::RunOpened { task: task(), run }),
                has_begun.then(|| QueueEvent::Used { task: task(), usage: claim.usage }),
                claim.end.clone().map(|end| QueueEvent::TaskEnded { task: task(), end }),
            ];
            events.extend(own.into_iter().flatten().map(|event| (claim.at, event)));
        }
        events.extend(halt.and_then(|halt| Some((halt.at, QueueEvent::Halted { reason: halt.reason? }))));
        events.sort_by_key(|(at, _)| *at);

        let mut state = self.opening_state();
        events.iter().for_each(|(at, event)| state.apply(*at, event));
        // A queue that is stopped while no worker is up has finished too, though its workflow cannot know yet.
        if has_ended || state.next_step(state.updated_at) == QueueStep::Finish {
            events.push((state.updated_at, QueueEvent::Finished {}));
            state.apply(state.updated_at, &QueueEvent::Finished {});
        }
        let opening =
            [QueueEvent::Started(Box::new(self.spec.clone()))].into_iter().chain(self.opening.clone());
        let all = opening.map(|event| (self.submitted_at, event)).chain(events);
        (all.map(|(at, event)| QueueRecord { version: QUEUE_VERSION, at, event }).collect(), state)
    }
}
