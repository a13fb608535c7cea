//! What became of each run that `land` was given.

use vouchsafe_core::{
    contract::Criterion,
    finding::Finding,
    id::{CommitId, RunId},
    state::RunState,
};
use vouchsafe_host::error::HostError;

#[derive(Clone, Debug)]
pub struct RunName {
    pub id: RunId,
    /// `None` when the run cannot be read.
    pub title: Option<String>,
    /// A person accepted it against its verdict.
    pub is_overruled: bool,
}

impl RunName {
    pub(super) fn of(state: &RunState) -> Self {
        let spec = &state.spec;
        Self {
            id: spec.id.clone(),
            title: Some(spec.contract.title.clone()),
            is_overruled: state.is_overruled(),
        }
    }
}

#[derive(Clone, Debug)]
pub enum LandOutcome {
    Landed(CommitId),
    AlreadyThere,
    /// Holds the pull request's address.
    Proposed(String),
    Refused(Refusal),
}

/// Why `--passed` left out a run that has not landed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotTried {
    NotAccepted,
    /// A later run of the very same task was accepted too.
    Replaced,
    /// Deleting its branch is how the user turns work down.
    BranchDeleted,
    /// It landed, and the user has since taken it off that branch.
    Undone,
}

#[derive(Clone, Debug, Default)]
pub struct Refusal {
    pub reason: String,
    pub hint: Option<String>,
    pub findings: Vec<Finding>,
    /// Whether a generator could fix it.
    pub is_fixable: bool,
    /// The criteria of other contracts that it broke.
    pub(super) broken: Vec<Criterion>,
}

impl Refusal {
    pub(super) fn new(reason: impl Into<String>, hint: Option<String>) -> Self {
        Self { reason: reason.into(), hint, ..Self::default() }
    }

    /// Turns an error into the refusal of one run. A stop or a full disk concerns them all, and stays an error.
    pub(super) fn of_error(error: HostError) -> Result<Self, HostError> {
        match error {
            HostError::Refused { message, hint } => Ok(Self::new(message, Some(hint))),
            HostError::Cancelled => Err(error),
            _ if error.is_lack_of_room() => Err(error),
            _ => Ok(Self::new(error.to_string(), None)),
        }
    }
}
