//! Mutants: small changes to the changed code, which tests that hold it should notice.

mod functions;
mod lines;
mod mutant;
#[cfg(test)]
mod tests;
mod trial;

pub use self::{
    functions::{Function, changed_functions},
    mutant::Mutant,
    trial::{Fate, Trial, Tried},
};
