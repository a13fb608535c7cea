//! Where runs live, outside every repository.
//!
//! ```text
//! runs/<run>/            journal.jsonl, bar.json and its revisions, report.md, logs/, attempts/
//! queues/<queue>/        journal.jsonl, orders/, output.log, digest.html
//! pull-requests/<run>/   record.json, follow.log
//! work/<run>/            the worktrees, and our git directories for them; see `Store::at_default`
//! repositories/<key>/    which runs a repository has, the latest of each contract, and piped contracts
//! caches/<key>/<role>/   the package caches of sandboxed sites
//! locks/                 slots, ports, pools and exclusive resources
//! ```

mod chain;
mod contracts;
pub mod in_use;
mod inbox;
mod journal;
mod layout;
mod location;
mod lock;
mod moves;
mod placement;
mod pull_requests;
mod queue_folder;
mod run_folder;

pub use self::{
    contracts::ContractIdentity,
    inbox::{Inbox, PendingRequest, Request},
    journal::Journal,
    layout::{Store, read_run_list},
    lock::Lock,
    placement::{FleetCopy, Placement},
    pull_requests::PullRequestFolder,
    queue_folder::{QueueFolder, QueueJournal},
    run_folder::RunFolder,
};
