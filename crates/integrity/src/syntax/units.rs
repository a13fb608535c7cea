//! The items of test code, each with what it asserts.

use super::{facts::Facts, tokens::Token};
use crate::{
    languages::{Language, Outline, PlantedFailure, Role, Source},
    paths::stem,
};

/// A test, a helper or a piece of set-up.
#[derive(Clone, Debug)]
pub struct Unit {
    pub role: Role,
    pub language: &'static dyn Language,
    pub path: String,
    /// The classes, modules or `describe` blocks around it.
    pub scope: Vec<String>,
    pub name: String,
    pub text: String,
    pub facts: Facts,
    pub failure: Option<PlantedFailure>,
    /// Other files cannot use it.
    pub is_local: bool,
}

/// Unless `is_test_file`, only the tests that are embedded in product code count.
pub fn units(source: &Source, is_test_file: bool) -> Vec<Unit> {
    let mut outline = Outline::default();
    source.language.outline(&source.root, is_test_file, &mut outline);
    let mut units = Vec::new();
    for item in outline.items {
        let mut facts = Facts::of(source, &item.nodes);
        if item.role == Role::Test {
            facts.tokens.retain(|token| !matches!(token, Token::Word(word) if *word == item.name));
        }
        if let Some(output) = item.output {
            facts.tokens.push(Token::Literal(format!("\"{}", output.split_whitespace().collect::<String>())));
        }
        facts.tokens.extend(item.uses.into_iter().map(Token::Word));
        let is_program = item.role == Role::Test && item.name.is_empty();
        units.push(Unit {
            role: item.role,
            language: source.language,
            path: source.path.clone(),
            scope: item.scope,
            name: if is_program { stem(&source.path).to_owned() } else { item.name },
            text: item.nodes.iter().map(|node| node.text()).collect::<Vec<_>>().join("\n"),
            facts,
            failure: item.failure,
            is_local: item.is_local,
        });
    }
    units
}
