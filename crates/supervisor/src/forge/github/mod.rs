//! GitHub, through its `gh` program.

mod endpoints;
mod gh;
mod objects;

pub(super) use self::{endpoints::GitHub, gh::find_gh};
