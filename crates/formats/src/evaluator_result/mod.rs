//! Reads, composes, reports and writes results in the shape of Spec Kit's evaluator contract.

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
