//! One Agent trait, and an adapter for each kind of agent.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

mod agent;

pub use agent::{Agent, Allowance, Observer, RowSpec, TurnRequest};
