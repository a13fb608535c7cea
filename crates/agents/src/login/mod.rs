//! The user's logins: which one pays, and how an agent uses it without being able to damage it.
//!
//! A subscription's refresh token works only once, so whoever spends it and fails to save the new one logs the user
//! out. An agent therefore gets a copy of the login with no refresh token (`loan`). The real login is renewed only by
//! the agent's own program, under a lock, in a process that outlives us (`renewal`). We never write it.

pub(crate) mod account;
pub(crate) mod claude;
pub(crate) mod codex;
mod console_profile;
pub(crate) mod gemini;
pub(crate) mod loan;
pub(crate) mod opencode;
pub(crate) mod renewal;
pub(crate) mod saved;
