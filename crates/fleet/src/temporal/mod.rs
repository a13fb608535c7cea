//! Only this module speaks to Temporal, and only this one is asynchronous.

mod activities;
mod server;
mod worker;
mod workflow;

pub use self::{server::Server, worker::serve};
