//! What the runners are made of. Nothing here knows which runners there are.

pub mod arguments;
pub mod node;
pub mod probes;
pub mod python;
pub mod reports;
pub mod runner;
pub mod rust;
