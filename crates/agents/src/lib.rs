//! One Agent trait, and an adapter for each kind of agent.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

mod acp;
mod adapter;
mod agent;
mod catalog;
mod claude;
mod codex;
mod command;
mod driver;
mod ends;
mod fault;
mod http;
mod json;
mod lodging;
#[cfg(test)]
mod mutation;
mod openai;
mod presets;
mod program;
mod relay;
mod repetition;
mod retries;
mod sessions;
mod set_aside;
#[cfg(test)]
mod stream_tests;
mod watch;

pub use agent::{Agent, Allowance, Observer, RowSpec, TurnRequest};
pub use catalog::{OpenError, choose, family_of, open, version};
pub use driver::retry_now;
pub use http::http_client;
pub use presets::Preset;
pub use relay::open_as;
