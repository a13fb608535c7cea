//! The languages whose source is read. Each has one Rust file and one query file, and a line in [`ALL`].

mod base;
mod cpp;
mod csharp;
mod go;
mod java;
mod javascript;
mod php;
mod python;
mod ruby;
mod rust;
#[cfg(test)]
mod tests;

use self::base::language::Grammar;
pub use self::base::{
    language::{Arguments, Language, SetupScope},
    node::{MAX_DEPTH, Node, is_flag},
    outline::{Outline, PlantedFailure, Role},
    place::{KnownTests, Place, Suspicion},
    region::{Region, RegionKind},
    source::Source,
    tag::Tag,
    words::{Words, identifiers},
};

const ALL: &[&dyn Language] = &[
    &cpp::Cpp,
    &csharp::CSharp,
    &go::Go,
    &java::Java,
    &javascript::JavaScript,
    &php::Php,
    &python::Python,
    &ruby::Ruby,
    &rust::Rust,
];

/// A larger file is not parsed.
pub const MAX_SOURCE_BYTES: usize = 1 << 20;

fn grammar_of(path: &str) -> Option<(&'static dyn Language, &'static Grammar)> {
    let (_, extension) = path.rsplit_once('.')?;
    let mut all =
        ALL.iter().flat_map(|language| language.grammars().iter().map(|grammar| (*language, grammar)));
    all.find(|(_, grammar)| grammar.extensions.contains(&extension))
}

pub fn of(path: &str) -> Option<&'static dyn Language> {
    grammar_of(path).map(|(language, _)| language)
}

/// It gives `None` for a file in another language, and for one that is too large.
pub fn parse(path: &str, text: &str) -> Option<Source> {
    let (language, grammar) = grammar_of(path)?;
    if text.len() > MAX_SOURCE_BYTES {
        return None;
    }
    Some(Source::new(path, language, grammar.parse(text)?))
}
