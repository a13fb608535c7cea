//! Formats that CI systems read.

mod annotations;
mod finding;
mod junit;
mod sarif;

pub use self::{annotations::annotations, junit::junit, sarif::sarif};
