//! Carries out the steps of a run.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

mod admission;
mod briefing;
mod commit_message;
mod drive;
mod foundation;
mod generator;
pub mod landing;
pub mod planner;
mod progress;
pub mod receipt;
mod recorder;
mod reporting;
mod run;
pub mod tidy;

pub use self::{
    admission::{Admission, Order, admit},
    foundation::{Foundation, lay_foundation},
    progress::Progress,
    reporting::{digest, extras, page_extras},
    run::Run,
};
