//! The rules, tried on repositories in memory with a toy test runner.

mod classify;
mod replay;
mod source;
mod toy;
