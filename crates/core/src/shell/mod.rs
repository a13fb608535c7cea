//! Shell command lines: the one reader of them, and what a check's line is taken to mean.

mod blind;
mod chains;
mod cursor;
mod pipes;
mod reader;

pub use self::{
    blind::blind_call,
    chains::tolerating,
    pipes::{cut_by_head, with_pipe_statuses},
    reader::{Call, Then, calls, is_assignment},
};
