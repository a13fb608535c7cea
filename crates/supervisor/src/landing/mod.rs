//! Lands accepted work: combines it with a branch as it now is, checks the result, and only then moves the branch.

mod accepted;
mod checker;
mod commits;
mod dependencies;
mod description;
mod destination;
mod merge;
mod outcome;
mod pull_request;
mod repair;
mod request;
mod send_back;
mod spoilers;
mod stack;

pub(crate) use self::{destination::clean_up_unless_running, repair::commit_repair, request::propose_passed};
pub use self::{
    outcome::{LandOutcome, NotTried, Refusal, RunName},
    request::{LandReport, LandRequest, awaits_proposal, land, proposal},
    send_back::send_back,
};
