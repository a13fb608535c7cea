//! What every language is described with. Nothing here knows a particular language.

pub mod language;
pub mod members;
pub mod mutation;
pub mod node;
pub mod outline;
pub mod place;
pub mod region;
pub mod source;
pub mod tag;
pub mod words;
