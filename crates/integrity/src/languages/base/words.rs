//! The words that a language and its test libraries use.

use std::sync::OnceLock;

use regex::Regex;
use vouchsafe_core::pattern;

/// A regular expression that is compiled when it is first used.
#[derive(Debug)]
pub struct Pattern {
    source: Option<&'static str>,
    is_whole: bool,
    compiled: OnceLock<Regex>,
}

impl Pattern {
    /// It must match a whole word.
    pub const fn word(source: &'static str) -> Self {
        Self { source: Some(source), is_whole: true, compiled: OnceLock::new() }
    }

    /// It may match anywhere in a text.
    pub const fn text(source: &'static str) -> Self {
        Self { source: Some(source), is_whole: false, compiled: OnceLock::new() }
    }

    /// The language has no such thing.
    pub const fn none() -> Self {
        Self { source: None, is_whole: true, compiled: OnceLock::new() }
    }

    pub fn exists(&self) -> bool {
        self.source.is_some()
    }

    pub fn matches(&self, text: &str) -> bool {
        let Some(source) = self.source else { return false };
        let compile = || {
            let source = if self.is_whole { format!("^(?:{source})$") } else { source.to_owned() };
            Regex::new(&source).expect("a valid pattern")
        };
        self.compiled.get_or_init(compile).is_match(text)
    }
}

/// Each field is required, so that a language cannot be half described.
#[derive(Debug)]
pub struct Words {
    /// The words of its assertion libraries, such as `assertEqual` or `toBe`.
    pub assertions: Pattern,
    /// Those among them that compare for equality.
    pub equalities: Pattern,
    /// Those among them that expect an error.
    pub raises: Pattern,
    /// A function of two arguments that means the same as `assert a == b`.
    pub plain_equality: Pattern,
    /// Other functions to which one more argument could loosen a check, such as `approx` or `round`.
    pub looseners: Pattern,
    /// Words that make an equality say less, such as `or`.
    pub weakeners: Pattern,
    /// Logical operators that are spelled as words.
    pub logic: Pattern,
    /// Ways to leave early, to swallow a failure or to replace what is tested.
    pub escapes: Pattern,
    /// Functions that take only a part of a collection.
    pub narrowers: Pattern,
    /// Words before a bracket whose contents are no input to the product, such as `parametrize` or `in`.
    pub frames: Pattern,
    /// Functions that only build a value, such as `vec` or `dict`.
    pub builders: Pattern,
    /// Words that a test can gain or lose by changing its shape, such as `self` or the name of a plain type.
    pub incidental: Pattern,
    /// Variables that hold nothing of interest, such as `_` or `self`.
    pub placeholders: Pattern,

    /// Keywords and signs that do not change what a test means, such as `;` or `await`.
    pub noise: Pattern,
    /// Signs of the same kind that stand before a value, such as `&`.
    pub noise_before: Pattern,
    /// Signs of the same kind that stand after a value, such as `?`.
    pub noise_after: Pattern,
    /// Methods that change how a value is held, and not the value, such as `clone`.
    pub adapters: Pattern,
    /// The sign between a module and its member. It is empty where a module cannot be told from a value.
    pub module_sign: &'static str,

    /// Text that shows that a file which is named like a test holds tests.
    pub declares_tests: Pattern,
    /// Text that a product file has if it embeds tests.
    pub embedded_tests: Pattern,
    /// Text that a product file has if its documentation holds tests.
    pub doc_tests: Pattern,
    /// Text that makes a helper in a test file act on the runner or the assertion library.
    pub hooks: Pattern,
    /// Text that shows that a script starts a test runner.
    pub starts_runner: Pattern,
    /// The names, without their extension, of files that are loaded when their folder is imported.
    pub entry_files: Pattern,
    /// The names of files that only build or maintain a project.
    pub tooling_files: Pattern,

    /// Text that takes a value's size or type, as `len(` does.
    pub measures: Pattern,
    /// The start of an expression that only turns a value into text.
    pub formats: Pattern,
    /// Text that takes the next item from a sequence.
    pub steps: Pattern,
}

impl Words {
    /// Whether one more argument to this function could loosen a check.
    pub fn is_checker(&self, word: &str) -> bool {
        self.is_assertion_word(word) || self.looseners.matches(word)
    }

    /// An `if` that fails the test is an assertion in every language.
    pub fn is_assertion_word(&self, word: &str) -> bool {
        word == "if" || self.assertions.matches(word)
    }
}

/// The identifiers in any text.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r"[\p{L}_$][\w$]*").find_iter(text).map(|word| word.as_str())
}
