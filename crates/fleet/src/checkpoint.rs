//! Follows a run, and notes how much of its journal another worker could go on from.

use std::{
    path::PathBuf,
    sync::{Mutex, PoisonError},
};

use vouchsafe_core::{
    event::Event,
    id::CommitId,
    queue::Outage,
    state::RunState,
    turn::{AgentEvent, Role},
    usage::Usage,
};
use vouchsafe_supervisor::Progress;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Checkpoint {
    /// The journal's length, in bytes.
    pub length: u64,
    pub usage: Usage,
    pub cycle: u32,
    pub snapshot: Option<CommitId>,
    /// Edits may have been made since that snapshot.
    pub in_turn: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Checkpoints {
    /// The latest step of a run that is going on.
    pub step: Checkpoint,
    /// The latest point from which the run can be handed back. It may include a halt, but no verdict.
    pub hand_back: Checkpoint,
    /// The journal as it is.
    pub last: Checkpoint,
}

/// What a point of the journal can be used for. Each kind includes the uses of those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum CheckpointKind {
    Nothing,
    HandBack,
    Step,
}

pub(crate) struct Tracker<'a> {
    journal: PathBuf,
    checkpoints: Mutex<Checkpoints>,
    /// The usage includes that of the call under way.
    used: &'a Mutex<Usage>,
    shown: &'a dyn Progress,
}

impl<'a> Tracker<'a> {
    pub fn new(journal: PathBuf, state: &RunState, used: &'a Mutex<Usage>, shown: &'a dyn Progress) -> Self {
        let tracker = Self { journal, checkpoints: Mutex::default(), used, shown };
        tracker.note(state, CheckpointKind::Step);
        tracker
    }

    pub fn checkpoints(&self) -> Checkpoints {
        self.checkpoints.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn note(&self, state: &RunState, kind: CheckpointKind) {
        let Ok(meta) = self.journal.metadata() else { return };
        let snapshot = state.cycles.last().and_then(|cycle| cycle.snapshot.as_ref());
        let now = Checkpoint {
            length: meta.len(),
            usage: state.usage(),
            cycle: state.cycle_number(),
            snapshot: snapshot.map(|snapshot| snapshot.commit.clone()),
            in_turn: state.turn_unfinished,
        };
        let mut checkpoints = self.checkpoints.lock().unwrap_or_else(PoisonError::into_inner);
        // Between the end of a turn and its snapshot, the work exists only in this machine's worktree.
        if kind >= CheckpointKind::HandBack
            && state.outcome.is_none()
            && (state.cycles.is_empty() || snapshot.is_some())
        {
            checkpoints.hand_back = now.clone();
            if kind == CheckpointKind::Step && state.halt.is_none() {
                checkpoints.step = now.clone();
            }
        }
        self.count(now.usage);
        checkpoints.last = now;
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
        let kind = match event {
            Event::Prepared {} | Event::SessionOpened { .. } | Event::Used { .. } => CheckpointKind::HandBack,
            // The next worker must review again, and so must not find this one's failure in the journal.
            Event::Reviewed(review) if Outage::among(&review.findings).is_some() => CheckpointKind::Nothing,
            _ => CheckpointKind::Step,
        };
        self.note(state, kind);
        self.shown.recorded(state, event);
    }

    fn doing(&self, what: &str) {
        self.shown.doing(what);
    }

    fn agent(&self, role: Role, event: &AgentEvent) {
        self.shown.agent(role, event);
    }
}
