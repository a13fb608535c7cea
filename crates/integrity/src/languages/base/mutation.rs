//! What a language has to say so that its code can be mutated.

use super::{node::Node, tag::Tag};

pub struct Mutation {
    /// What negates a condition in parentheses.
    pub not: &'static str,
    /// A statement that does nothing.
    pub nothing: &'static str,
    /// A statement that returns `$`. The code after it must still build, with its imports and variables in use.
    pub early_return: &'static str,
    /// A constant that a function in the file at this path can return. It is empty if it returns nothing.
    ///
    /// Where any type will do, it is the empty string: a test of truth catches it, and a test that only asks for
    /// some result does not.
    pub constant: fn(function: &Node, path: &str) -> String,
}

impl Mutation {
    /// The words that most languages share with C.
    pub const fn like_c(constant: fn(&Node, &str) -> String) -> Self {
        Self { not: "!", nothing: ";", early_return: "if (true) return $;", constant }
    }
}

impl Node {
    /// Whether this function has a `return` with a value, or an expression for its body.
    pub(in crate::languages) fn returns_a_value(&self) -> bool {
        let mut own = self.walk_where(|node| !node.is_function());
        self.child(Tag::Body).is_some_and(|body| !body.has(Tag::Block))
            || own.any(|node| node.has(Tag::Return) && node.parts().next().is_some())
    }
}
