//! Layer 1 for running applications: services, scenarios, and the evidence that browser tests leave.

mod age;
pub mod captures;
mod naming;
pub mod scenarios;
pub mod services;
