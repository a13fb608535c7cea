//! Carries out the steps of a run.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

mod admission;
mod briefing;
mod commit_message;
mod drive;
mod foundation;
mod generator;
mod governor;
mod intervention;
pub mod landing;
mod notify;
pub mod planner;
mod progress;
pub mod queue;
pub mod receipt;
mod recorder;
mod reporting;
mod run;
mod steering;
pub mod tidy;

pub use self::{
    admission::{Admission, RunRequest, admit, admit_into, carried_counters},
    foundation::{Foundation, lay_foundation},
    governor::Governor,
    intervention::{ChosenGenerator, steer},
    progress::Progress,
    reporting::{digest, extras, page_extras, write as write_report},
    run::{Run, announce_outcome},
};
