//! The queue on several machines. Temporal decides who works on what; git carries all the data.
//!
//! Only [`temporal`] needs the SDK, so every build can read and steer a fleet's runs.
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

mod assignment;
mod checkpoint;
mod claiming;
mod earlier_runs;
mod handover;
mod job;
mod leaks;
mod lease;
mod manifest;
mod messages;
mod mirror;
mod portable_request;
mod published_run;
mod publisher;
mod records;
mod submission;

#[cfg(feature = "temporal")]
pub mod temporal;
#[cfg(not(feature = "temporal"))]
#[path = "absent.rs"]
pub mod temporal;

pub use self::{
    assignment::{Assignment, Dispatch, Ending, Plan},
    claiming::JobResult,
    handover::handover,
    job::{Job, WorkerUi},
    mirror::SyncReport,
    portable_request::PortableRequest,
    records::Fleet,
    submission::Submission,
};
