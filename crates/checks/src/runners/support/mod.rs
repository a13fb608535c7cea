//! What the runners are made of. Nothing here knows which runners there are.

pub mod arguments;
pub mod jvm;
pub mod node;
pub mod probes;
pub mod python;
pub mod report_file;
pub mod reports;
pub mod ruby;
pub mod runner;
pub mod rust;
