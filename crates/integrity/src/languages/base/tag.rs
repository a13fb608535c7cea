//! The captures that a language's query file can put on a node.
//!
//! The checks see only these tags, and never a grammar's own node kinds. A capture whose name begins with `_`
//! serves a predicate, and tags nothing.

macro_rules! tags {
    ($($(#[$doc:meta])* $tag:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Tag {
            $($(#[$doc])* $tag,)*
        }

        impl Tag {
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$tag),)*
                    _ => None,
                }
            }
        }
    };
}

tags! {
    Comment = "comment",
    /// A statement that is only a string, such as a docstring.
    Docs = "docs",
    Import = "import",
    /// Something that does not change what a test means, such as a type annotation or an assertion's message.
    Ignored = "ignored",
    /// A node that is left out of the tree, so that its children become its parent's.
    Wrapper = "wrapper",

    String = "string",
    /// Strings that are written side by side to make one.
    Concatenation = "concatenation",
    Number = "number",
    True = "true",
    False = "false",
    Null = "null",
    /// A list, array or tuple that is written out.
    List = "list",
    /// A list of values that is not written in square brackets, and that reads as if it were.
    Array = "array",
    /// A list that can hold a key and its value, as in `[key, value]`.
    Tuple = "tuple",
    /// A map that is written out, or the cases of a switch.
    Table = "table",
    /// A key and its value in a map.
    Entry = "entry",

    /// Any name, including those of fields and types.
    Identifier = "identifier",
    /// A name that can stand for a variable.
    Variable = "variable",
    /// The name that its parent declares, for a function, type, field or constant.
    Name = "name",

    Function = "function",
    /// The parameters of its parent, a function.
    Parameters = "parameters",
    /// Parameters that can shadow a name which a test relies on.
    Binding = "binding",
    /// The body of its parent, a function.
    Body = "body",
    Return = "return",
    Block = "block",
    /// A node that only groups the statements of a block.
    Statements = "statements",
    Parenthesized = "parenthesized",

    /// What its parent calls. It may span several children, as a receiver and a method do.
    Callee = "callee",
    Arguments = "arguments",
    /// The left side of its parent, an assignment or a variable's declaration.
    Target = "target",
    /// The right side of the same.
    Value = "value",
    /// An assignment that also reads its target, as `a += 1` does.
    Update = "update",

    /// A statement that can keep the code inside it from running: a branch, a loop or a handler.
    Guard = "guard",
    /// What its parent tests.
    Condition = "condition",
    /// What its parent does or gives when the condition holds.
    Consequence = "consequence",
    /// A statement that its parent runs before the condition.
    Initializer = "initializer",
    /// One case of a switch or match. Its first part is the label, and its last is the result.
    Case = "case",
    /// Several values in one label, as in `1 | 2`.
    Alternatives = "alternatives",
    /// A range in a label.
    Range = "range",
    Or = "or",
    And = "and",
    /// An operator or a call that tests two values for equality.
    Equality = "equality",
    /// A test of whether a collection holds a value.
    Membership = "membership",
    /// A call that puts one text in the place of another.
    Replacement = "replacement",
    /// Code that raises or makes an error.
    Error = "error",

    /// A test, for a language whose outline is that of `members.rs`.
    Test = "test",
    /// Set-up that is declared like a helper, for the same.
    Setup = "setup",
    /// Something that only groups the declarations in it.
    Namespace = "namespace",
    /// A mark or a statement that skips a test, or lets it fail.
    Skip = "skip",
    Assertion = "assertion",
    /// A statement that fails the test, and so makes an assertion of the `if` around it.
    Failure = "failure",
    /// A comment or attribute that silences a linter, a type checker or a coverage tool.
    Suppression = "suppression",
    /// Code that says it has not been written yet.
    Stub = "stub",
    /// A statement that does nothing.
    Empty = "empty",
    /// A declaration whose functions are meant to be empty.
    Abstract = "abstract",
    /// A statement that is often left over from debugging.
    Debug = "debug",
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tags(u128);

impl Tags {
    pub fn insert(&mut self, tag: Tag) {
        self.0 |= 1 << tag as u8;
    }

    pub fn contains(self, tag: Tag) -> bool {
        self.0 & (1 << tag as u8) != 0
    }
}
