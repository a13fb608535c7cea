//! The one module that speaks to Temporal, and the one that is asynchronous.

mod activities;
mod server;
mod worker;
mod workflow;

pub use self::{server::Server, worker::serve};
