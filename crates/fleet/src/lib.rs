//! The queue on several machines. Temporal decides who works on what; git carries all the data.
//!
//! Only [`temporal`] needs the SDK, so every build can read and steer a fleet's runs.
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

mod assignment;
mod checkpoint;
mod handover;
mod holding;
mod keeper;
mod leaks;
mod mail;
mod manifest;
mod mirror;
mod precedents;
mod publisher;
mod records;
mod shift;
mod submission;
mod ticket;

#[cfg(feature = "temporal")]
pub mod temporal;
#[cfg(not(feature = "temporal"))]
#[path = "absent.rs"]
pub mod temporal;

pub use self::{
    assignment::{Assignment, Ending, Plan},
    handover::handover,
    manifest::Dispatch,
    mirror::News,
    records::Fleet,
    shift::{Crew, Parting, Shift},
    submission::Submission,
    ticket::Ticket,
};
