//! One Agent trait, and an adapter for each kind of agent.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

#[expect(dead_code)]
mod adapter;
mod agent;
mod catalog;
mod command;
mod driver;
mod ends;
mod fault;
mod program;
mod repetition;
#[expect(dead_code)]
mod watch;

pub use agent::{Agent, Allowance, Observer, RowSpec, TurnRequest};
pub use catalog::{OpenError, choose, family_of, open};
pub use driver::retry_now;
