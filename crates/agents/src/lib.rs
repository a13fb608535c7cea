//! One Agent trait, and an adapter for each kind of agent.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

mod access;
mod acp;
mod adapter;
mod agent;
mod agent_home;
mod budget;
mod catalog;
mod choice;
mod claude;
mod codex;
mod command;
mod driver;
mod ends;
mod fault;
mod http;
mod identity;
mod json;
mod keys;
mod login;
#[cfg(test)]
mod mutation;
mod open_error;
mod openai;
mod ping;
mod presets;
mod program;
mod readiness;
mod relay;
mod repetition;
mod retries;
mod sessions;
mod set_aside;
#[cfg(test)]
mod stream_tests;
mod watch;

pub use agent::{Agent, Observer, RowSpec, TurnRequest};
pub use budget::{Allowance, Budget};
pub use catalog::{family_of, open, withheld_from};
pub use choice::{Disclosure, candidates, choose, evaluators, no_agent};
pub use driver::retry_now;
pub use http::http_client;
pub use identity::identity;
pub use open_error::OpenError;
pub use ping::Ping;
pub use presets::Preset;
pub use readiness::{Readiness, check, check_generators};
pub use relay::open_as;
