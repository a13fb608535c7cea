//! Contracts, findings, verdicts, journal events and the next step, with no I/O.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

pub mod agent_ref;
pub mod assessment;
pub mod case;
pub mod command;
pub mod contract;
pub mod encoding;
pub mod event;
pub mod fault;
pub mod finding;
pub mod forge;
pub mod free_text;
pub mod frozen;
pub mod graph;
pub mod grouping;
pub mod handover;
pub mod hook;
pub mod id;
pub mod intervention;
pub mod inventory;
pub mod notify;
mod pattern;
pub mod plugin;
pub mod proof;
pub mod queue;
pub mod receipt;
pub mod recipes;
pub mod review;
pub mod row;
pub mod rubric;
pub mod rule;
pub mod run;
pub mod scope;
pub mod settings;
pub mod shell;
pub mod span;
pub mod state;
pub mod step;
#[cfg(test)]
mod step_tests;
pub mod subject;
pub mod text;
pub mod toolchain;
pub mod tree;
pub mod turn;
pub mod usage;
pub mod verdict;
pub mod web;
