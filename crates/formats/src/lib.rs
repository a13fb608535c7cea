//! Readers and writers of contracts, plans, rubrics and test reports, with no I/O.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

pub mod error;
pub mod template;
