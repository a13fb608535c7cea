//! The fleet, against a real Temporal server on loopback. `.ci/fleet.sh` runs these.

mod budgets;
mod commands;
mod failures;
mod outages;
mod secrecy;
mod setup;
