//! In layer 4, an evaluator reviews the work in a fresh context. Code checks its evidence, and turns its rows into
//! a verdict.

mod answers;
mod artifact;
mod bind;
mod brief;
mod browser;
pub mod calibration;
mod choice;
mod citation;
mod commit;
mod conclusion;
mod defects;
mod file_review;
mod independence;
mod inputs;
mod items;
mod kept;
pub mod library;
mod panel;
mod reproducer;
mod run_review;
mod session;
pub mod standards;

pub use self::{
    bind::{amend, bind, bind_rubrics},
    file_review::{FileReview, Files, without_keys},
    run_review::{Submission, obstacle, review},
};
