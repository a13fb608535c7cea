//! Layer 1 for running applications: services, scenarios, and the evidence that browser tests leave.

pub mod captures;
mod naming;
pub mod outage;
pub mod scenarios;
