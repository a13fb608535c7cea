//! This crate is the application: it starts, drives, resumes, verifies, lands and cleans. It prints nothing.
//!
//! It is internal to vouchsafe. The binary and its files are the interface, and this API is not.

pub mod assets;
mod attempts;
mod briefing;
pub mod clean;
mod commit_message;
pub mod config;
pub mod context;
pub mod contract_files;
pub mod control;
pub mod detach;
pub mod detection;
pub mod diff;
mod drive;
mod driver;
pub mod failure;
pub mod follow;
mod forge;
mod generator;
mod grants;
mod head_start;
pub mod hook;
mod intervention;
pub mod issues;
pub mod landing;
mod names;
mod new_run;
mod notify;
pub mod planner;
mod progress;
mod proposing;
pub mod queue;
pub mod queue_options;
pub mod reach;
pub mod receipt;
mod recorder;
mod recovery;
pub mod remember;
mod reporting;
pub mod request_builder;
pub mod resume;
pub mod revision;
pub mod rework;
mod run;
mod run_files;
mod scheduler;
mod sharing;
mod shown_work;
pub mod start;
mod status;
mod steering;
pub mod target;
mod task_base;
pub mod verify;

pub use self::{
    attempts::publish_checked_attempts,
    new_run::{NewRun, RunRequest, carried_counters, create_run, create_run_in},
    progress::{Progress, Silent},
    reporting::{digest, extras, page_extras, write as write_report},
    run::{Run, announce_outcome},
    scheduler::Scheduler,
    status::Status,
    task_base::{TaskBase, build_base},
};
pub use vouchsafe_checks::invariant::secrets::adds_secret;
