//! The rules, tried on repositories in memory with a toy test runner.

mod classify;
mod proof;
mod replay;
mod source;
mod toy;
