//! Turns what the checks found into findings and questions. Nothing is decided here.

mod basics;
mod expectations;
mod overview;
mod proof;
mod runs;
mod source;

pub use self::{
    expectations::expectations,
    overview::{TestFiles, overview},
    proof::proof,
    runs::{already_green, canary, new_tests, replayed, rewritten},
    source::{added, cut_off, removed},
};
