//! The one module that starts processes.
#![allow(clippy::disallowed_methods)]

pub mod background;
mod child;
mod detached;
mod direct;
pub mod open_files;
pub mod orphans;
pub mod reaper;
mod run;
mod shell;
mod spec;

pub(crate) use self::direct::{Captured, Dialogue, Limits, Unanswered, capture};
pub use self::{
    child::{Child, MAX_LINE_BYTES, Output, Stream, Streams},
    detached::Detached,
    run::{gather, replace_with, run},
    spec::{Env, Spec, find_program},
};
