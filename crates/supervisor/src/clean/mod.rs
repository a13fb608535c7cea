//! Frees what vouchsafe wrote. It touches only the store, `refs/vouchsafe/*`, and delivered branches that nobody moved.

mod item;
mod request;
mod runs;
mod shared;

pub use self::{
    item::{CleanRequest, Item, Removal},
    request::{CleanReport, clean},
};
