//! The journal's vocabulary. Stored journals must stay readable: add fields with defaults, rename nothing.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    assessment::{Baseline, Checked, Snapshot},
    finding::Finding,
    review::Review,
    run::{Landing, Outcome, RunSpec},
    turn::Turn,
    verdict::StopReason,
};

pub const JOURNAL_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub at: Timestamp,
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
    /// Recorded at once, so that a turn that dies with the supervisor can be continued.
    SessionOpened {
        id: String,
    },
    Waiting {
        until: Timestamp,
        reason: String,
    },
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
    Resumed(Resumption),
    Landed(Landing),
    /// The first turn starts with this commit's files, not the base's.
    Seeded {
        commit: crate::id::Oid,
    },
}

/// What the user decided when resuming.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resumption {
    pub add_cycles: u32,
    /// Added to the contract's. The latest commit is checked again.
    pub may_change_tests: Vec<String>,
}
