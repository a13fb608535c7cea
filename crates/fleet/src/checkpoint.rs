//! Follows a run, and notes how much of its journal another worker could go on from.

use std::{
    path::PathBuf,
    sync::{Mutex, PoisonError},
};

use vouchsafe_core::{
    event::Event,
    id::Oid,
    state::RunState,
    turn::{AgentEvent, FaultKind, Role, TurnEnd},
    usage::Usage,
};
use vouchsafe_supervisor::Progress;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Checkpoint {
    /// Of the journal, in bytes.
    pub length: u64,
    pub usage: Usage,
    pub cycle: u32,
    pub snapshot: Option<Oid>,
    /// Edits may have been made since that snapshot.
    pub in_turn: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Checkpoints {
    /// The latest step of a run that is going on.
    pub step: Checkpoint,
    /// The latest from which the run can be handed back. It may include a halt, but no verdict.
    pub parting: Checkpoint,
    /// The journal as it is.
    pub last: Checkpoint,
    /// What is wrong with the generator, if it will not mend by itself.
    pub lasting_fault: Option<String>,
}

pub(crate) struct Tracker<'a> {
    journal: PathBuf,
    noted: Mutex<Checkpoints>,
    /// With what the call under way has used so far.
    used: &'a Mutex<Usage>,
    shown: &'a dyn Progress,
}

impl<'a> Tracker<'a> {
    pub fn new(journal: PathBuf, state: &RunState, used: &'a Mutex<Usage>, shown: &'a dyn Progress) -> Self {
        let tracker = Self { journal, noted: Mutex::default(), used, shown };
        tracker.note(state, true);
        tracker
    }

    pub fn checkpoints(&self) -> Checkpoints {
        self.noted.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn note(&self, state: &RunState, is_step: bool) {
        let Ok(meta) = self.journal.metadata() else { return };
        let snapshot = state.cycles.last().and_then(|cycle| cycle.snapshot.as_ref());
        let now = Checkpoint {
            length: meta.len(),
            usage: state.usage(),
            cycle: state.cycle_number(),
            snapshot: snapshot.map(|snapshot| snapshot.commit.clone()),
            in_turn: state.turn_unfinished,
        };
        let mut noted = self.noted.lock().unwrap_or_else(PoisonError::into_inner);
        // Between the end of a turn and its snapshot, the work exists only in this machine's worktree.
        if state.outcome.is_none() && (state.cycles.is_empty() || snapshot.is_some()) {
            noted.parting = now.clone();
            if is_step && state.halt.is_none() {
                noted.step = now.clone();
            }
        }
        self.count(now.usage);
        noted.last = now;
    }

    fn count(&self, usage: Usage) {
        let mut used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        if usage.tokens() >= used.tokens() {
            *used = usage;
        }
    }
}

impl Progress for Tracker<'_> {
    // The journal's lock is held during this call, so its length and `state` agree.
    fn recorded(&self, state: &RunState, event: &Event) {
        self.note(state, !matches!(event, Event::Prepared {} | Event::SessionOpened { .. }));
        if let Event::TurnEnded { turn, .. } = event
            && let TurnEnd::Fault { fault } = &turn.end
            && fault.kind == FaultKind::Lasting
            // A provider that served the call and then refused may object to this task alone, as to its size.
            && turn.usage.tokens() == 0
        {
            self.noted.lock().unwrap_or_else(PoisonError::into_inner).lasting_fault =
                Some(fault.detail.clone());
        }
        self.shown.recorded(state, event);
    }

    fn doing(&self, what: &str) {
        self.shown.doing(what);
    }

    fn agent(&self, role: Role, event: &AgentEvent) {
        if let AgentEvent::Usage { usage } = event {
            self.count(self.checkpoints().last.usage + *usage);
        }
        self.shown.agent(role, event);
    }
}
