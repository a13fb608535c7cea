//! The few words that a mutant needs from a language. Its operators and literals are found by their tags.

use super::{node::Node, tag::Tag};

#[derive(Clone, Copy)]
pub struct Mutation {
    /// What negates a condition in parentheses.
    pub not: &'static str,
    /// A statement that does nothing.
    pub nothing: &'static str,
    /// A statement that returns `$`. The code after it must still build, with its imports and variables in use.
    pub early_return: &'static str,
}

impl Mutation {
    pub const LIKE_C: Self = Self { not: "!", nothing: ";", early_return: "if (true) return $;" };
}

impl Node {
    /// Whether this function has a `return` with a value, or an expression for its body.
    pub(in crate::languages) fn returns_a_value(&self) -> bool {
        let mut own = self.walk_where(|node| !node.is_function());
        self.expression_body().is_some()
            || own.any(|node| node.has(Tag::Return) && node.parts().next().is_some())
    }
}
