//! Results in the shape of Spec Kit's evaluator contract: reading, composing, reporting, and writing our own.

pub mod compose;
pub mod export;
mod model;
mod reading;
pub mod registry;
pub mod report;
#[cfg(test)]
mod tests;

pub use self::{
    model::*,
    reading::{read, read_for, word},
};
