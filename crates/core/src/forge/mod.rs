//! Issues and pull requests, in the same terms for every forge, and what `follow` does next.

mod facts;
mod issue;
mod origin;
mod record;
mod references;
mod repository;
mod step;
#[cfg(test)]
mod step_tests;

pub use self::{
    facts::{Author, CheckState, CiCheck, Comment, Observed, Pull, PullState, RepairState},
    issue::{Action, Issue},
    origin::{Origin, Proposal, Source},
    record::{PULL_REQUEST_VERSION, PullRequest, Repair, RepairEnd, RepairTask, Rerun, RerunState, Standing},
    references::{is_inert, without_references},
    repository::{IssueName, Repository},
    step::{Notice, Step, next_step},
};
