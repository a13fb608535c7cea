//! Defines the events of a journal. Stored journals must stay readable, so add fields with defaults and rename
//! nothing.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    assessment::{Baseline, Checked, Snapshot},
    finding::Finding,
    id::CommitId,
    intervention::{Message, Overruling, Revision},
    review::Review,
    run::{Landing, Outcome, RunSpec},
    span::Span,
    turn::{AgentInfo, Role, Turn},
    usage::Usage,
    verdict::StopReason,
};

/// Version 2 added [`Event::Concluded`].
pub const JOURNAL_VERSION: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub at: Timestamp,
    /// The supervisor was suspended for this much of the time since the previous record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suspended_ms: Option<u64>,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Started(Box<RunSpec>),
    /// Set-up worked and the programs are there.
    Prepared {},
    Baselined(Baseline),
    TurnStarted {
        cycle: u32,
    },
    /// This is recorded at once, so that a turn that dies with the supervisor can be continued.
    SessionOpened {
        id: String,
    },
    /// This records what the call under way has used so far, so that it still counts against the budget after a
    /// crash.
    Used {
        role: Role,
        usage: Usage,
    },
    Waiting {
        until: Timestamp,
        reason: String,
    },
    /// The user cut the wait short.
    Woken {},
    TurnEnded {
        cycle: u32,
        turn: Box<Turn>,
    },
    SnapshotTaken(Snapshot),
    Checked(Checked),
    Reviewed(Review),
    /// Something outside the loop's own rules ends the run.
    Halted {
        reason: StopReason,
        findings: Vec<Finding>,
    },
    Finished(Outcome),
    /// The receipt and the report of the outcome are written, and the notifiers have been told.
    Concluded {},
    Resumed(Resumption),
    Steered(Message),
    /// If `accepted` is set, no objection is left, and the work was delivered on `branch`.
    Overruled {
        overrulings: Vec<Overruling>,
        accepted: bool,
        branch: Option<String>,
    },
    Landed(Landing),
    /// The first turn starts with this commit's files, not the base's.
    Seeded {
        commit: CommitId,
    },
}

/// Holds what the user decided when resuming.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resumption {
    pub add_cycles: u32,
    /// These are added to the contract's own, and the latest commit is checked again.
    pub may_change_tests: Vec<String>,
    /// An answer or feedback gives the generator another turn.
    pub message: Option<String>,
    pub generator: Option<AgentInfo>,
    /// The worktree, as the user has edited it, is the next attempt. It spends no cycle.
    pub edits: bool,
    /// These new limits are for the whole run, and include what is already spent.
    pub max_time: Option<Span>,
    pub max_cost: Option<f64>,
    pub max_tokens: Option<u64>,
    pub handover: Option<Box<crate::handover::Handover>>,
    /// The latest commit is judged again, by this contract.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<Box<Revision>>,
    /// These findings kept the latest commit from its review. It is accepted if the review now passes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrulings: Vec<Overruling>,
}
