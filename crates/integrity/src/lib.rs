//! Test integrity: shows that nothing but the fix turned the tests green.
//!
//! It does no I/O but through the two traits in [`ports`]. Each check returns plain data, which `wording` turns
//! into findings. Internal to vouchsafe: the binary and its files are the interface, not this API.

mod answer_files;
mod canary;
mod check;
mod classify;
mod context;
mod expectations;
mod files;
mod harness;
mod languages;
mod mixed_files;
mod mutants;
mod new_tests;
mod overview;
mod paths;
pub mod ports;
mod product_code;
mod proof;
mod removed;
mod renames;
mod renaming;
mod replay;
mod rewritten;
mod runs;
mod suites;
mod suspicions;
mod syntax;
mod test_side;
#[cfg(test)]
mod tests;
mod tools;
mod waiver;
mod wording;

pub use self::{
    check::{Observed, already_green, base_tests, check, test_files},
    context::{Input, Project},
    wording::TestFiles,
};
