//! What a piece of test code asserts, and what else it does.

use vouchsafe_core::{pattern, text::one_line};

use super::tokens::{self, InterfaceChange, Token};
use crate::languages::{Node, Source, Tag, Words};

/// A longer result keeps its name, so that resolving cannot blow up.
const MAX_RESOLVED_TOKENS: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub tokens: Vec<Token>,
    pub assertions: Vec<Assertion>,
    /// The variable of each assignment, declaration and parameter.
    pub bound: Vec<String>,
    /// How many ways it has to leave early, to swallow a failure or to replace what is tested.
    pub escapes: usize,
    /// Its skip marks, without their layout. They are no part of `tokens`, so that to take one off loses nothing.
    pub skips: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Assertion {
    pub tokens: Vec<Token>,
    /// The same, with each variable that only names a result replaced by that result, and one spelling of equality.
    pub resolved: Vec<Token>,
    /// How many branches, loops and handlers lie around it.
    pub guards: usize,
    pub text: String,
}

/// How much an assertion pins down, whatever library it is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    Equality,
    Raises,
    Other,
}

impl Assertion {
    /// Whether `new` says the same, after a change of interface.
    pub fn is_kept_in(&self, new: &Self, change: &InterfaceChange) -> bool {
        change.explains(&self.tokens, &new.tokens) || change.explains(&self.resolved, &new.resolved)
    }

    pub fn strength(&self, words: &Words) -> Strength {
        let is_failing_if = matches!(self.tokens.first(), Some(Token::Word(word)) if word == "if");
        let has_word = |test: &dyn Fn(&str) -> bool| tokens::words(&self.tokens).any(test);
        let has_sign = |signs: &[&str]| {
            tokens::each(&self.tokens)
                .any(|token| matches!(token, Token::Sign(sign) if signs.contains(&sign.as_str())))
        };
        let (same, loosened) = if is_failing_if { (["!=", "!=="], "&&") } else { (["==", "==="], "||") };
        if has_word(&|word| words.raises.matches(word)) {
            Strength::Raises
        } else if has_sign(&[loosened]) || has_word(&|word| words.weakeners.matches(word)) {
            Strength::Other
        } else if has_sign(&same) || has_word(&|word| words.equalities.matches(word)) {
            Strength::Equality
        } else {
            Strength::Other
        }
    }
}

impl Facts {
    pub fn of(source: &Source, nodes: &[&Node]) -> Self {
        let mut facts = Self::default();
        for node in nodes {
            facts.tokens.extend(tokens::tokens(source, node));
            facts.visit(source, node, 0);
            facts.add_skips(node);
        }
        facts.escapes +=
            tokens::words(&facts.tokens).filter(|word| source.words().escapes.matches(word)).count();
        nodes.iter().flat_map(|node| node.walk()).for_each(|node| facts.resolve(source, node));
        facts
    }

    fn add_skips(&mut self, node: &Node) {
        if node.is_skip() {
            self.skips.push(node.text().replace(|c: char| c.is_whitespace() || "'\",;".contains(c), ""));
        } else {
            node.children.iter().for_each(|child| self.add_skips(child));
        }
    }

    /// If `node` gives a result a name that nothing but assertions use, they get the result in its place.
    fn resolve(&mut self, source: &Source, node: &Node) {
        let (Some(target), Some(value)) = (node.assigned(), node.child(Tag::Value)) else { return };
        // The target is a name alone, or a name and a placeholder as in `got, _`.
        let (name, other) = target.text().split_once(", ").unwrap_or((target.text(), "_"));
        let is_plain = pattern!(r"^\$?\w+$").is_match(name)
            && (other == "_" || source.words().placeholders.matches(other));
        if !is_plain || self.bound.iter().filter(|bound| *bound == name).count() != 1 {
            return;
        }
        let uses = |tokens: &[Token]| tokens::words(tokens).filter(|word| *word == name).count();
        let in_assertions: usize = self.assertions.iter().map(|assertion| uses(&assertion.tokens)).sum();
        let value = tokens::tokens(source, value);
        if uses(&self.tokens) <= in_assertions + 1 && tokens::each(&value).count() <= MAX_RESOLVED_TOKENS {
            for assertion in self.assertions.iter_mut().filter(|assertion| uses(&assertion.tokens) > 0) {
                assertion.resolved = tokens::substitute(&assertion.resolved, name, &value);
            }
        }
    }

    fn visit(&mut self, source: &Source, node: &Node, guards: usize) {
        if let Some(tokens) = assertion(source, node) {
            let (resolved, text) = (plain_form(source, node, &tokens), one_line(node.text(), 200));
            self.assertions.push(Assertion { tokens, resolved, guards, text });
            if node.callee().is_some() {
                return;
            }
        }
        let binding = if node.has(Tag::Binding) { Some(node) } else { node.assigned() };
        let names = binding.into_iter().flat_map(Node::variables);
        self.bound.extend(names.filter(|name| !source.words().placeholders.matches(name)).map(str::to_owned));
        if node.has(Tag::Return) && node.parts().next().is_none() {
            self.escapes += 1;
        }
        let guards = guards + usize::from(node.has(Tag::Guard) || node.is_function());
        for child in node.children.iter().filter(|child| !child.children.is_empty()) {
            self.visit(source, child, guards);
        }
    }
}

fn plain_form(source: &Source, node: &Node, tokens: &[Token]) -> Vec<Token> {
    let word = |word: &str| vec![Token::Word(word.to_owned())];
    match (tokens, node.child(Tag::Condition)) {
        (_, Some(condition)) => [word("if"), tokens::tokens(source, condition)].concat(),
        ([.., Token::Word(name), Token::Group('(', sides)], _)
            if sides.len() == 2 && source.words().plain_equality.matches(name) =>
        {
            [word("assert"), sides[0].clone(), vec![Token::Sign("==".into())], sides[1].clone()].concat()
        }
        _ => tokens.to_vec(),
    }
}

/// The tokens of `node` if it asserts something. For an `if` that fails the test, they are those of its heading.
fn assertion(source: &Source, node: &Node) -> Option<Vec<Token>> {
    if node.has(Tag::Assertion) {
        return Some(tokens::tokens(source, node));
    }
    let consequence = node.child(Tag::Consequence)?;
    if !consequence.body_statements().iter().any(|statement| statement.has(Tag::Failure)) {
        return None;
    }
    let heading = [node.child(Tag::Initializer), node.child(Tag::Condition)].into_iter().flatten();
    Some(
        std::iter::once(Token::Word("if".into()))
            .chain(heading.flat_map(|part| tokens::tokens(source, part)))
            .collect(),
    )
}
