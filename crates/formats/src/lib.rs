//! Readers and writers of contracts, plans, rubrics and test reports, with no I/O.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

pub mod config;
pub mod contract;
pub mod dependencies;
pub mod detect;
pub mod diagnostics;
pub mod draft;
pub mod error;
pub mod evaluator_result;
pub mod excerpt;
pub mod import;
mod limits;
#[cfg(test)]
mod mutations;
mod outline;
pub mod reply;
pub mod rubric;
pub mod schema;
pub mod suggest;
pub mod template;
pub mod test_report;
pub mod text;
pub mod toolchains;
pub mod trace;

fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("patterns are constants, and tests use each")
}
