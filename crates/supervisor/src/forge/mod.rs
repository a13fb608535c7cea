//! The one module that speaks to a forge. Another forge is a file that implements [`Forge`], and a line in
//! `project::open`.

mod api;
mod github;
mod project;

pub(crate) use self::{
    api::{Forge, NewPull},
    project::{Project, open},
};
